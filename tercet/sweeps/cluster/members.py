"""Spreads the members of one run over the workers, for a round of a few epochs at a time.

After each round their progress comes back. The run's own loop then logs, saves and stops them as it would alone.
"""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from distributed import Future

from tercet.config.settings import Config
from tercet.data_modules.dataset import Dataset
from tercet.errors import ConfigError
from tercet.runs.record import HISTOGRAM_GROWTH
from tercet.runs.trial import PendingMember, Trial
from tercet.storage.checkpoint import Checkpoint
from tercet.sweeps.cluster.held import SentTables
from tercet.sweeps.cluster.replica import PORTION, Portion, Replica, Round, train_round
from tercet.sweeps.cluster.workers import MAX_LOSSES, POLL_SECONDS, TOO_MANY_LOSSES, LostWorkerError, Workers, result_of

ROUND_SECONDS = 2.0
ROUNDS_IN_BUDGET = 20  # at least, under trainer.max_seconds


class SpreadTrial(Trial):
    """Its fits are prepared and scored on this machine's CPU, because the device may be one that only workers have."""

    def __init__(
        self, config: Config, dataset: Dataset, checkpoint: Checkpoint | None, workers: Workers, tables: SentTables
    ) -> None:
        super().__init__(replace(config, settings=replace(config.settings, device="cpu")), dataset, checkpoint)
        self.workers, self._sent_tables, self._tables = workers, tables, dataset.tables
        self._replicas: dict[str, Future] = {}  # by worker
        self._interrupted = threading.Event()

    def stack_elsewhere(self, pending: list[PendingMember], interrupted: threading.Event) -> "SpreadStack | None":
        if len(pending) == 1 and pending[0].member.path:
            return None  # its statistics need the same path here
        self._interrupted = interrupted
        return SpreadStack(self, pending, interrupted)

    def call_back(self) -> None:
        if not self._interrupted.is_set():  # or else the round was dropped, and there is no new epoch
            super().call_back()

    def replica_on(self, address: str) -> list[Future]:
        """The worker's replica, and then the chunks of its tables."""
        outlines, chunks = self._sent_tables.send(address, self.config, self._tables)
        if address not in self._replicas or self._replicas[address].status != "finished":
            self._replicas[address] = self.workers.send(address, Replica(dict(self.config.values), outlines))
        return [self._replicas[address], *chunks]


@dataclass(frozen=True)
class _Assignment:
    members: list[PendingMember]
    sent: list[Future]  # the arguments of `train_round`


class SpreadStack:
    """It is used like a `Stack`. A round counts only when all members have taken it."""

    def __init__(self, trial: SpreadTrial, pending: list[PendingMember], interrupted: threading.Event) -> None:
        self._trial, self._pending, self._interrupted = trial, pending, interrupted
        self._assignments: dict[str, _Assignment] = {}  # by worker
        self._planned_epochs = 1
        for entry in pending:
            entry.progress.began_alone &= len(pending) == 1

    @property
    def running(self) -> bool:
        return any(not entry.progress.ending for entry in self._pending)

    def step(self) -> None:
        running = [entry for entry in self._pending if not entry.progress.ending]
        started, epoch = time.perf_counter(), min(entry.progress.epoch for entry in running)
        trainer = self._trial.config.settings.trainer
        # A round ends where the next histogram is due. A callback is asked after every epoch.
        end = min(epoch + self._planned_epochs, math.ceil(epoch * HISTOGRAM_GROWTH))
        end = epoch + 1 if trainer.callbacks else max(end, epoch + 1)
        if not (rounds := self._train(running, end)):
            return
        for members, taken in rounds:
            self._take_over(members, taken)
        seconds = min(ROUND_SECONDS, (trainer.max_seconds or math.inf) / ROUNDS_IN_BUDGET)
        self._planned_epochs = math.ceil(seconds * (end - epoch) / (time.perf_counter() - started))

    def synchronise(self) -> None:
        """The members' progress is whole after every round."""

    def _train(self, members: list[PendingMember], end: int) -> list[tuple[list[PendingMember], Round]]:
        """Each worker's members, and their round up to epoch `end`. Empty if a signal came first."""
        rounds: list[tuple[list[PendingMember], Round]] = []
        for _ in range(MAX_LOSSES):
            tasks = []
            with suppress(LostWorkerError):
                self._assign(members)
                for address, assignment in self._assignments.items():
                    work = partial(train_round, end, [entry.progress.rate_factor for entry in assignment.members])
                    tasks.append((assignment.members, self._trial.workers.start(address, work, assignment.sent)))
            while not all(task.done() for _, task in tasks):
                if self._interrupted.wait(POLL_SECONDS):
                    return []
            for assigned, task in tasks:
                with suppress(LostWorkerError):
                    if taken := result_of(task):
                        rounds.append((assigned, taken))
                        members = [entry for entry in members if entry not in assigned]
            if not members:
                return rounds
            self._assignments = {}
        raise ConfigError(TOO_MANY_LOSSES)

    def _assign(self, members: list[PendingMember]) -> None:
        """Workers keep the members that they have, until dealing them out afresh would shorten a round."""
        addresses = self._trial.workers.addresses(busy=self._assignments)[: len(members)]
        held = [[entry for entry in kept.members if entry in members] for kept in self._assignments.values()]
        if sum(map(len, held)) == len(members) and max(map(len, held)) <= math.ceil(len(members) / len(addresses)):
            return
        self._assignments, checkpoint = {}, self._trial.checkpoint.to_bytes()
        for number, address in enumerate(addresses):
            assigned = members[number :: len(addresses)]
            places = [(entry.fit, self._trial.fits[entry.fit].members.index(entry.member)) for entry in assigned]
            sent = [self._trial.workers.send(address, Portion(places, checkpoint)), *self._trial.replica_on(address)]
            self._assignments[address] = _Assignment(assigned, sent)

    def _take_over(self, members: Sequence[PendingMember], taken: Round) -> None:
        for entry, state in zip(members, Checkpoint.from_bytes(taken.progress).progress[PORTION], strict=True):
            if not entry.progress.ending:
                # Its place in a worker's stack means nothing to a resume.
                vars(entry.progress).update(vars(replace(state, slot=0, n_slots=0, batch_size=0)))
            self._trial.fits[entry.fit].chosen["device"] = taken.device
