"""Turns a sweep's trials into tasks, gives each worker one at a time, and files what comes back."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Future

from tercet.config.settings import Config
from tercet.data_modules.dataset import Dataset, Tables
from tercet.data_modules.table import Table
from tercet.errors import TercetError
from tercet.runs.result import describe
from tercet.runs.scheduler import MAX_MEMBERS
from tercet.runs.signals import deferring_signals
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import Trial
from tercet.storage.checkpoint import Checkpoint
from tercet.sweeps.cluster.held import SentTables
from tercet.sweeps.cluster.members import SpreadTrial
from tercet.sweeps.cluster.passes import Passes
from tercet.sweeps.cluster.task import Task, pack, unpack
from tercet.sweeps.cluster.workers import MAX_LOSSES, POLL_SECONDS, LostWorkerError, Workers, result_of
from tercet.sweeps.pruning import Pruner
from tercet.sweeps.sweep import Executor, SweepRunner, preview_trial, with_validation
from tercet.trainers.fits import is_least_squares

# Least squares on more cells than this trains here, from summaries, so that no worker needs the whole table.
MAX_COPIED_CELLS = 2**27
WORKER_CHECK_SECONDS = 1.0
# Trials that differ only in these can be members of one stack.
PER_MEMBER = ("optimizer.", "model.dropout", "model.l2", "seed")


@dataclass(frozen=True)
class _Stack:
    configs: dict[int, Config]  # by the trial's number
    n_losses: int = 0


class Cluster(Executor):
    is_remote = True

    def __init__(self, workers: Workers, single_run: bool) -> None:
        self.workers, self._single_run = workers, single_run
        self._tables = SentTables(workers)
        self._passes: dict[Any, Passes] = {}
        # What is computed from a dataset is cached by its identity, so each is spread only once.
        self._spread: WeakKeyDictionary[Dataset, Dataset] = WeakKeyDictionary()

    def count_workers(self) -> int:
        return len(self.workers.addresses())

    def create_trial(self, config: Config, dataset: Dataset, checkpoint: Checkpoint | None) -> Trial:
        if config.settings.can_spread_members and not is_least_squares(dataset, config.settings):
            return SpreadTrial(config, dataset, checkpoint, self.workers, self._tables)
        return super().create_trial(config, dataset, checkpoint)

    def spread(self, dataset: Dataset, config: Config) -> Dataset:
        """If the dataset trains here from summaries, the workers compute those."""
        if not (self._is_for_summaries(dataset.tables.main) and is_least_squares(dataset, config.settings)):
            return dataset
        key = (TableCache.table_key(config), config.settings.data.test_path, dataset.inputs)
        passes = self._passes.setdefault(key, Passes(self.workers, dataset.tables, dataset.inputs))
        return self._spread.setdefault(dataset, replace(dataset, spread=passes.scan))

    def dispatch(self, sweep: SweepRunner, numbers: Sequence[int], pruner: Pruner | None) -> list[int]:
        configs = {number: sweep.plan.config(number) for number in numbers}
        by_table = sorted(configs.items(), key=lambda item: repr(item[1].settings.data))
        configs = {number: config for number, config in by_table if self._is_for_workers(config, sweep.cache)}
        addresses, next_worker_check = self.workers.addresses(), 0.0
        waiting = deque(_stacks(configs, len(addresses)))
        running: dict[str, tuple[_Stack, Future]] = {}
        _announce(sweep, waiting)
        with deferring_signals() as interrupted:
            while (waiting or running) and not interrupted.is_set():
                if time.monotonic() > next_worker_check:
                    addresses = self.workers.addresses(busy=running)
                    next_worker_check = time.monotonic() + WORKER_CHECK_SECONDS
                for address in addresses:
                    if waiting and address not in running:
                        try:
                            running[address] = waiting[0], self._start(address, waiting[0], sweep, pruner)
                            waiting.popleft()
                        except LostWorkerError:
                            next_worker_check = 0.0
                time.sleep(POLL_SECONDS)
                for address in [address for address, (_, task) in running.items() if task.done()]:
                    stack, task = running.pop(address)
                    try:
                        _receive(sweep, pruner, task)
                    except LostWorkerError:
                        waiting.extendleft(_after_loss(sweep, stack))
                        next_worker_check = 0.0
        return [number for number in numbers if number not in configs]

    def _is_for_summaries(self, table: Table) -> bool:
        return self._single_run or table.n_rows * len(table.types) > MAX_COPIED_CELLS

    def _is_for_workers(self, config: Config, cache: TableCache) -> bool:
        if config.settings.model.start_from:
            return False  # that run is on this machine's disk
        try:
            cache.test_table(config)
            return not (
                self._is_for_summaries(cache.table(config))
                and is_least_squares(cache.dataset(with_validation(config, cache)), config.settings)
            )
        except TercetError:
            return False  # it fails here as it would without a cluster

    def _start(self, address: str, stack: _Stack, sweep: SweepRunner, pruner: Pruner | None) -> Future:
        cache, config = sweep.cache, next(iter(stack.configs.values()))
        outlines, chunks = self._tables.send(address, config, Tables(cache.table(config), cache.test_table(config)))
        task = Task(
            {number: {**trial.values, "cluster": None} for number, trial in stack.configs.items()},
            {number: sweep.plan.board_name(sweep.folder, number) for number in stack.configs},
            {number: pack(sweep.folder / str(number)) for number in stack.configs},
            outlines,
            cache.fingerprint(config),
            pruner.copy_for_worker() if pruner else None,
        )
        return self.workers.start(address, task, chunks)


def _stacks(configs: dict[int, Config], n_workers: int) -> Iterator[_Stack]:
    """Trials that can train together, in pieces small enough that every worker gets one."""
    alike: dict[str, list[int]] = {}
    for number, config in configs.items():
        shared = [(key, value) for key, value in config.values.items() if not key.startswith(PER_MEMBER)]
        alike.setdefault(repr(shared), []).append(number)
    for numbers in alike.values():
        room = MAX_MEMBERS["network" if configs[numbers[0]].settings.model.hidden else "linear"]
        n_pieces = math.ceil(max(len(numbers) / room, len(numbers) * n_workers / len(configs)))
        for piece in np.array_split(numbers, min(n_pieces, len(numbers))):
            yield _Stack({number: configs[number] for number in piece.tolist()})


def _announce(sweep: SweepRunner, stacks: Sequence[_Stack]) -> None:
    for stack in stacks:
        if not sweep.announced:
            with suppress(TercetError):
                sweep.announce(
                    describe(preview_trial(next(iter(stack.configs.values())), sweep.cache, sweep.executor), "running")
                )


def _receive(sweep: SweepRunner, pruner: Pruner | None, task: Future) -> None:
    folders, scores = result_of(task)
    for number, files in folders.items():
        unpack(files, sweep.folder / str(int(number)))
    sweep.recall(list(folders))
    sweep.listener.returned(len(folders))
    if pruner:
        pruner.merge(scores)


def _after_loss(sweep: SweepRunner, stack: _Stack) -> list[_Stack]:
    if stack.n_losses + 1 < MAX_LOSSES:
        return [replace(stack, n_losses=stack.n_losses + 1)]
    for number, config in stack.configs.items():
        sweep.record_failure(
            number, config, TercetError(f"{MAX_LOSSES} workers died on its stack, perhaps for lack of memory.")
        )
    sweep.listener.returned(len(stack.configs))
    return []
