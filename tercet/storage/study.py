"""A search's Optuna journal."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from tercet.errors import StorageError
from tercet.storage.folder import reading, writing

STUDY = "study.jsonl"


@contextmanager
def open_study(folder: Path, pruner: optuna.pruners.BasePruner) -> Iterator[optuna.Study]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield optuna.create_study(
                storage=_storage(folder / STUDY), study_name="tercet", pruner=pruner, load_if_exists=True
            )
    finally:
        optuna.logging.set_verbosity(verbosity)


def _storage(file: Path) -> JournalStorage:
    with writing(file):
        # The folder's own lock already keeps others out, and one of Optuna's would outlive a kill.
        file.with_name(f"{STUDY}.lock").unlink(missing_ok=True)
        if file.exists():  # Optuna would append to the half line that a full disk leaves
            os.truncate(file, file.read_bytes().rfind(b"\n") + 1)
        backend = JournalFileBackend(str(file), JournalFileOpenLock(str(file)))  # Windows may refuse the usual link
    try:
        with reading(file):
            return JournalStorage(backend)
    except StorageError as error:
        raise StorageError(f"{error} Delete it, and resume writes it again from the trials.") from error
