"""Many trials in one folder. Each table is read once, and trials of one shape train as one stack."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tercet.config.settings import Config, Values
from tercet.config.text import escaped
from tercet.config.validation import MAX_TRIALS, validate
from tercet.data_modules.dataset import Dataset
from tercet.errors import StorageError, TercetError
from tercet.runs.names import BoardName, board_name, trial_label
from tercet.runs.record import Record
from tercet.runs.scheduler import Watcher
from tercet.runs.single import Listener, prepare_to_continue, train_records, unchanged_data
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import Trial
from tercet.runs.validation_rows import usual_valid_size
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.config_file import write_config
from tercet.storage.failures import keep_traceback, message_of
from tercet.storage.folder import (
    FORMAT,
    PLAN,
    RESULT,
    is_as_written,
    read_json,
    read_result,
    reading,
    write_json,
    writing,
)
from tercet.storage.moved_data import DATA_PATHS, moved_paths
from tercet.sweeps.pruning import Pruner
from tercet.sweeps.ranking import comparison_key, log_ranks, rank_trials, summarise_trial, write_trials

DONE = ("finished", "diverged", "pruned")
# Trials are prepared and trained in batches of at most this many, with at most this many cells in their datasets.
BATCH_TRIALS = 256
BATCH_CELLS = 2**27


@dataclass
class SweepPlan:
    """Every trial's config, as its differences from the base, so that a resume composes nothing again."""

    kind: str  # sweep or search
    base: Values
    points: list[Values] = field(default_factory=list)  # each trial's varied keys, as the user named them
    changes: list[Values] = field(default_factory=list)
    removed: list[list[str]] = field(default_factory=list)
    search: dict[str, Any] = field(default_factory=dict)  # what a search needs to propose more

    def add(self, point: Values, config: Config) -> None:
        values = config.values
        self.points.append(point)
        self.changes.append({key: value for key, value in values.items() if (key, value) not in self.base.items()})
        self.removed.append([key for key in self.base if key not in values])

    def config(self, number: int) -> Config:
        values = self.base | self.changes[number]
        return validate({key: value for key, value in values.items() if key not in self.removed[number]})

    def board_name(self, folder: Path, number: int) -> BoardName:
        return board_name(folder / str(number), trial_label(self.points[number]))

    def set_for_all(self, values: Values) -> None:
        """Also for the trials that a search has yet to propose."""
        self.base |= values
        self.changes = [{key: value for key, value in changed.items() if key not in values} for changed in self.changes]
        fixed = self.search.get("fixed", {})
        fixed |= {key: escaped(values[key]) for key in fixed.keys() & values.keys()}

    def follow_moved_data(self, folder: Path) -> None:
        moves: dict[str, str] = {}
        tried = set()
        for number, values in enumerate([self.base | changed for changed in self.changes] or [self.base]):
            if (paths := tuple(map(values.get, DATA_PATHS))) not in tried:
                tried.add(paths)
                moves |= {values[key]: path for key, path in moved_paths(values, folder / str(number)).items()}
        for values in (self.base, *self.changes, self.search.get("fixed", {})):
            values |= {key: moves[values[key]] for key in DATA_PATHS if values.get(key) in moves}

    def save(self, folder: Path) -> None:
        write_json(folder / PLAN, {"format": FORMAT, **vars(self)})

    @staticmethod
    def load(folder: Path) -> "SweepPlan":
        content = read_json(folder / PLAN)
        if not is_as_written(folder / PLAN):
            raise StorageError(f"{folder / PLAN} is damaged: its checksum is wrong.")
        return SweepPlan(**{name: content[name] for name in SweepPlan.__dataclass_fields__})


class Executor:
    """Where the work is done. This one hands nothing to other machines; a cluster does."""

    is_remote = False

    def count_workers(self) -> int:
        return 1

    def create_trial(self, config: Config, dataset: Dataset, checkpoint: Checkpoint | None) -> Trial:
        """That of a single run."""
        return Trial(config, self.spread(dataset, config), checkpoint)

    def spread(self, dataset: Dataset, config: Config) -> Dataset:
        """The dataset, with its passes over the table handed to the workers if that pays."""
        return dataset

    def dispatch(self, sweep: "SweepRunner", numbers: Sequence[int], pruner: Pruner | None) -> Sequence[int]:
        """Has the workers train those trials that they can, and gives back the rest."""
        return numbers


class SweepRunner:
    def __init__(
        self, folder: Path, plan: SweepPlan, cache: TableCache, listener: Listener, executor: Executor
    ) -> None:
        self.folder, self.plan, self.cache, self.listener = folder, plan, cache, listener
        self.executor = executor
        cache.read_as_before(folder)
        self.rows: dict[int, dict[str, Any]] = {}  # of the trials that have a result
        self._started, self.announced = time.perf_counter(), False

    def begin(self) -> None:
        write_config(validate(self.plan.base), self.folder)
        self.plan.save(self.folder)
        self.write_result("running")

    def recall(self, numbers: Sequence[int] | None = None) -> None:
        """Reads the results that are in the folder."""
        for number in range(len(self.plan.points)) if numbers is None else numbers:
            # A trial whose result is absent or damaged goes on from its checkpoint.
            with suppress(StorageError), reading(self.folder / str(number) / RESULT):
                self.rows[number] = summarise_trial(read_result(self.folder / str(number)))

    def check_data(self) -> None:
        """Refuses to go on if the data has changed since any trial began."""
        one_trial_per_table = {row["fingerprint"]: number for number, row in self.rows.items() if "fingerprint" in row}
        for number in one_trial_per_table.values():
            unchanged_data(self.folder / str(number), self.plan.config(number), self.cache)

    def unfinished(self) -> list[int]:
        return [n for n in range(len(self.plan.points)) if self.rows.get(n, {}).get("status") not in DONE]

    def train(self, numbers: Sequence[int], pruner: Pruner | None = None) -> None:
        for records in self._batches(self.executor.dispatch(self, numbers, pruner)):
            if records and not self.announced:
                self.announce(next(iter(records.values())).result)
            try:
                train_records(list(records.values()), [self.listener, pruner or Watcher()])
            finally:
                self.rows |= {number: summarise_trial(record.result) for number, record in records.items()}

    def announce(self, first_result: dict[str, Any]) -> None:
        self.announced = True
        self.listener.began(self.folder, first_result, self.n_expected)

    def record_failure(self, number: int, config: Config, error: Exception) -> None:
        folder, result = self.folder / str(number), {"format": FORMAT, "kind": "run", "status": "failed"}
        with writing(folder):
            folder.mkdir(exist_ok=True)
        write_config(config, folder)
        write_json(folder / RESULT, result | {"error": message_of(keep_traceback(error, folder))})
        self.recall([number])

    @property
    def n_expected(self) -> int:
        n_trials = int(self.plan.search.get("trials", len(self.plan.points)))
        return n_trials - len(self.plan.points) + len(self.unfinished()) if n_trials < MAX_TRIALS else 0

    def write_result(self, status: str) -> None:
        settings = validate(self.plan.base).settings
        result = {"format": FORMAT, "kind": self.plan.kind, "status": status}
        result |= rank_trials(self.plan.points, self.rows, settings.trainer.monitor)
        write_trials(self.folder, result)
        if status != "running":
            log_ranks(self.folder, result)
        write_json(self.folder / RESULT, result | {"seconds": {"total": time.perf_counter() - self._started}})

    def _batches(self, numbers: Sequence[int]) -> Iterator[dict[int, Record]]:
        configs = {number: self.plan.config(number) for number in numbers}
        records: dict[int, Record] = {}
        datasets = set()
        for number in sorted(numbers, key=lambda number: repr(configs[number].settings.data)):
            if record := self._record(number, configs[number]):
                records[number] = record
                datasets.add(record.trial.dataset)
            if len(records) == BATCH_TRIALS or (
                len(datasets) > 1 and sum(len(dataset.y) * len(dataset.inputs) for dataset in datasets) > BATCH_CELLS
            ):
                yield records
                records, datasets = {}, set()
        yield records

    def _record(self, number: int, config: Config) -> Record | None:
        """None for a trial that stays as it is, or that cannot begin. That is recorded, and the rest go on."""
        folder, started = self.folder / str(number), time.perf_counter()
        try:
            config = with_validation(config, self.cache)
            dataset = self.executor.spread(self.cache.dataset(config), config)
            checkpoint = Checkpoint.load(folder)
            if not prepare_to_continue(folder, checkpoint, config, dataset, number):
                return None
            trial = Trial(config, dataset, checkpoint, number=number)
        except StorageError:
            raise
        except Exception as error:
            self.record_failure(number, config, error)
            return None
        fingerprint = self.cache.fingerprint(config)
        facts = {"fingerprint": fingerprint, "comparison": comparison_key(config, dataset, fingerprint)}
        return Record(trial, folder, self.plan.board_name(self.folder, number), facts, started)


def with_validation(config: Config, cache: TableCache) -> Config:
    """Trials are ranked on validation rows. The share goes into each config, so that it gives the same run alone."""
    if config.settings.data.valid_size != "auto" or config.settings.trainer.folds:
        return config
    settings, share = config.settings, usual_valid_size(cache.table(config).n_rows)
    pinned = replace(settings, data=replace(settings.data, valid_size=share))
    return Config({**config.values, "data.valid_size": share}, pinned)


def preview_trial(config: Config, cache: TableCache, executor: Executor) -> Trial:
    """Prepares a trial, to see that it can begin. A cluster's workers may have a device that is not here."""
    if executor.is_remote:
        config = validate({**config.values, "device": "cpu"})
    return Trial(pinned := with_validation(config, cache), executor.spread(cache.dataset(pinned), pinned), number=0)


def check_any_can_begin(configs: Sequence[Config], cache: TableCache, executor: Executor) -> None:
    """Raises a mistake that all trials share, before a folder is made. It tries up to eight of them."""
    errors = []
    for config in configs[:: -(-len(configs) // 8)]:
        try:
            preview_trial(config, cache, executor)
            return
        except TercetError as error:
            errors.append(error)
    if len(configs) <= len(errors) or len({str(error) for error in errors}) == 1:
        raise errors[0]
