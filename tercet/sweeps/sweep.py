"""Many trials in one folder. Each table is read once, and trials of one shape train as one stack."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tercet.config.settings import Config, Values
from tercet.config.validation import MAX_TRIALS, validate
from tercet.data_modules.dataset import Dataset
from tercet.errors import StorageError, TercetError
from tercet.runs.names import BoardName, board_name, trial_label
from tercet.runs.record import Record
from tercet.runs.scheduler import Watcher
from tercet.runs.single import Listener, train_records, unchanged_data
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import Trial
from tercet.runs.validation_rows import usual_valid_size
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.config_file import write_config
from tercet.storage.folder import FORMAT, PLAN, RESULT, read_json, read_result, reading, to_json, write_file, writing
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
        self.changes.append({key: of for key, of in values.items() if key not in self.base or self.base[key] != of})
        self.removed.append([key for key in self.base if key not in values])

    def config(self, number: int) -> Config:
        values = self.base | self.changes[number]
        return validate({key: value for key, value in values.items() if key not in self.removed[number]})

    def board_name(self, folder: Path, number: int) -> BoardName:
        return board_name(folder / str(number), trial_label(self.points[number]))

    def save(self, folder: Path) -> None:
        write_file(folder / PLAN, to_json({"format": FORMAT, **vars(self), "sha256": self._digest()}))

    @staticmethod
    def load(folder: Path) -> "SweepPlan":
        content = read_json(folder / PLAN)
        with reading(folder / PLAN):
            plan = SweepPlan(**{name: content[name] for name in SweepPlan.__dataclass_fields__})
            if content["sha256"] != plan._digest():
                raise ValueError("its checksum is wrong")
        return plan

    def _digest(self) -> str:
        return hashlib.sha256(to_json(vars(self)).encode()).hexdigest()


class Pruner(Watcher, ABC):
    """Stops poor trials early. On a cluster's worker a copy does that, and its reports are merged afterwards."""

    reports: list[Any]

    @abstractmethod
    def copy_for_worker(self, numbers: Sequence[int]) -> Callable[[], "Pruner"]:
        """A function that a worker calls to get a pruner of those trials, which knows what this one knows now."""

    @abstractmethod
    def merge(self, reports: Sequence[Any]) -> None:
        """Takes over the scores that a worker's copy has seen."""


class Executor:
    """Where the work is done. This one hands nothing to other machines; a cluster does."""

    is_remote = False

    def count_workers(self) -> int:
        return 1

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
            with suppress(StorageError), reading(folder := self.folder / str(number)):
                self.rows[number] = summarise_trial(read_result(folder))

    def check_data(self) -> None:
        """Refuses to go on if the data has changed since any trial began."""
        for number in {
            row["fingerprint"]: number for number, row in self.rows.items() if "fingerprint" in row
        }.values():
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

    def record_failure(self, number: int, config: Config, message: str) -> None:
        folder, result = self.folder / str(number), {"format": FORMAT, "kind": "run", "status": "failed"}
        with writing(folder):
            folder.mkdir(exist_ok=True)
        write_config(config, folder)
        write_file(folder / RESULT, to_json(result | {"error": message}))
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
        write_file(self.folder / RESULT, to_json(result | {"seconds": {"total": time.perf_counter() - self._started}}))

    def _batches(self, numbers: Sequence[int]) -> Iterator[dict[int, Record]]:
        configs = {number: self.plan.config(number) for number in numbers}
        records: dict[int, Record] = {}
        datasets = set()
        for number in sorted(numbers, key=lambda number: repr(configs[number].settings.data)):
            if record := self._record(number, configs[number]):
                records[number] = record
                datasets.add(record.trial.dataset)
            if len(records) == BATCH_TRIALS or (
                len(datasets) > 1 and sum(len(of.y) * len(of.inputs) for of in datasets) > BATCH_CELLS
            ):
                yield records
                records, datasets = {}, set()
        yield records

    def _record(self, number: int, config: Config) -> Record | None:
        """None for a trial that cannot begin. That is recorded, and the rest go on."""
        folder, started = self.folder / str(number), time.perf_counter()
        try:
            config = with_validation(config, self.cache)
            dataset = self.executor.spread(self.cache.dataset(config), config)
            trial = Trial(config, dataset, Checkpoint.load(folder), number=number)
        except StorageError:
            raise
        except TercetError as error:
            self.record_failure(number, config, str(error))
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
    """A mistake that all trials share is the user's to hear at once, before a folder is made."""
    errors = []
    for config in configs[:: -(-len(configs) // 8)]:
        try:
            preview_trial(config, cache, executor)
            return
        except TercetError as error:
            errors.append(error)
    if len(configs) <= len(errors) or len({str(error) for error in errors}) == 1:
        raise errors[0]
