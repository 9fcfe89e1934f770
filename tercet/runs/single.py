"""Starts or continues one run."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tercet.config.settings import Config
from tercet.data_modules.dataset import Dataset
from tercet.errors import ConfigError, DataError, DivergedError
from tercet.runs.names import board_name, run_name, saved_board_name
from tercet.runs.record import Record, Recorder
from tercet.runs.scheduler import Watcher, train_trials
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import MAIN, Trial
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.failures import keeping_traceback
from tercet.storage.folder import RESULT, claim, read_result, reading

# Gives a trial that may hand some of its work to other machines.
CreateTrial = Callable[[Config, Dataset, Checkpoint | None], Trial]


class Listener(Watcher):
    """Whoever waits for a run or a sweep. This one is told nothing."""

    def began(self, folder: Path, result: dict[str, Any], n_trials: int | None) -> None:
        """`result` describes the first trial's data. `n_trials` is None for a single run, and 0 if it is open."""

    def returned(self, n_trials: int) -> None:
        """So many trials have ended in other processes."""


def start_run(config: Config, cache: TableCache, listener: Listener, create_trial: CreateTrial) -> Path:
    """Nothing is written until the config and the data have passed every check."""
    started = time.perf_counter()
    trial = create_trial(config, cache.dataset(config), None)
    with claim(config.settings.out, run_name(config)) as folder, keeping_traceback(folder):
        facts = {"fingerprint": cache.fingerprint(config)}
        _train(Record(trial, folder, board_name(folder), facts, started), listener)
    return folder


def continue_run(
    folder: Path, config: Config, cache: TableCache, listener: Listener, create_trial: CreateTrial
) -> None:
    """The caller holds the folder's lock."""
    started = time.perf_counter()
    facts = unchanged_data(folder, config, cache)
    dataset, checkpoint = cache.dataset(config), Checkpoint.load(folder)
    check_not_shortened(folder, config, checkpoint.n_epochs(MAIN))
    if not prepare_to_continue(folder, checkpoint, config, dataset):
        return
    for state in (state for states in checkpoint.progress.values() for state in states if state.ending == "pruned"):
        state.ending = None  # resumed by itself, a pruned trial trains to its end
    trial = create_trial(config, dataset, checkpoint)
    _train(Record(trial, folder, saved_board_name(folder), facts, started), listener)


def prepare_to_continue(
    folder: Path, checkpoint: Checkpoint, config: Config, dataset: Dataset, number: int | None = None
) -> bool:
    """Brings a checkpoint up to today's format. False for a complete run of format 1, which must stay as it is."""
    if checkpoint.format == 1:
        from tercet.runs import format1

        if format1.is_complete(folder, config, checkpoint):
            return False
        format1.upgrade(folder, checkpoint, config, dataset, number)
    return True


def unchanged_data(folder: Path, config: Config, cache: TableCache) -> dict[str, Any]:
    """The facts about it that the result goes on stating."""
    earlier, fingerprint = read_result(folder), cache.fingerprint(config)
    if earlier.get("fingerprint", fingerprint) != fingerprint:
        raise DataError(f"The data has changed since {folder} began. For a new run: tercet train --from {folder}")
    with reading(folder / RESULT):
        n_read = int(earlier["rows"]["read"]) if "rows" in earlier else None
    n_rows = sum(table.n_rows for table in (cache.table(config), cache.test_table(config)) if table)
    if n_read not in (None, n_rows):
        raise DataError(
            f"{folder} began on {n_read:,} rows, and this release finds {n_rows:,} in the same file. "
            f"For a new run: tercet train --from {folder}"
        )
    return {"fingerprint": fingerprint} | ({"comparison": earlier["comparison"]} if "comparison" in earlier else {})


def check_not_shortened(folder: Path, config: Config, n_epochs_run: int) -> None:
    if (asked := config.settings.trainer.epochs) != "auto" and asked < n_epochs_run:
        raise ConfigError(f"trainer.epochs is {asked:,}, but {folder} has already run {n_epochs_run:,} epochs.")


def train_records(records: Sequence[Record], watchers: Sequence[Watcher]) -> None:
    recorder = Recorder(records)
    try:
        train_trials([record.trial for record in records], [recorder, *watchers])
    except BaseException as cause:
        recorder.abandon(cause)
        raise


def _train(record: Record, listener: Listener) -> None:
    listener.began(record.folder, record.result, None)
    train_records([record], [listener])
    if record.trial.failure:
        raise record.trial.failure
    if record.result["status"] == "diverged":
        raise DivergedError(record.result["error"])
