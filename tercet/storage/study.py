"""A search's Optuna journal, for Optuna's own tools. tercet writes it from the trials, and never reads it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial

from tercet.process import GLOBAL_SETTINGS
from tercet.storage.folder import writing

STUDY = "study.jsonl"


class Journal:
    """It starts empty, also in a resume."""

    def __init__(self, folder: Path) -> None:
        self._file = file = folder / STUDY
        with writing(file), quiet_optuna():
            for stale in (file, file.with_name(f"{STUDY}.lock")):  # a kill leaves Optuna's lock behind
                stale.unlink(missing_ok=True)
            backend = JournalFileBackend(str(file), JournalFileOpenLock(str(file)))  # Windows may refuse the usual link
            self._study = optuna.create_study(storage=JournalStorage(backend), study_name="tercet")

    def add(self, trials: Sequence[FrozenTrial]) -> None:
        with writing(self._file):
            self._study.add_trials(trials)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    with GLOBAL_SETTINGS, warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield
        finally:
            optuna.logging.set_verbosity(verbosity)
