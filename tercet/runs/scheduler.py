"""Trains any number of trials, as few stacks as fit."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tercet.errors import StorageError, release_locals
from tercet.machine import is_out_of_memory
from tercet.runs.signals import deferring_signals
from tercet.runs.trial import MAIN, PendingMember, Trial
from tercet.trainers.backends import choose_device
from tercet.trainers.loop import AnyStack, create_stack
from tercet.trainers.member import StackKind

# A stack holds at most so many members, weights, rows in an epoch's plan, and bytes of data.
MAX_MEMBERS = {"linear": 256, "network": 64}
MAX_WEIGHTS = 2**23
MAX_PLANNED_ROWS = 2**25
MAX_DATA_BYTES = 2**31
CHECKPOINT_SECONDS = 2.0
MAX_CHECKPOINT_SHARE = 0.02  # of the training time


class Watcher:
    """Told how training goes. This one does nothing with it."""

    def stepped(self, trials: Sequence[Trial]) -> None:
        """These trials have more epochs."""

    def paused(self, trial: Trial) -> None:
        """The trial's checkpoint is whole, and should be saved."""

    def ended(self, trial: Trial) -> None:
        """The trial finished, diverged, failed or was pruned."""


def train_trials(trials: Sequence[Trial], watchers: Sequence[Watcher] = ()) -> None:
    """When a signal ends the program, the trials under way are first paused."""
    waiting = dict.fromkeys(trials)

    def settle(trial: Trial) -> list[PendingMember]:
        """Its pending members. A trial with none has ended, and the watchers are told."""
        if trial not in waiting:
            return []
        with _failing([trial]):
            if pending := trial.pending_members():
                return pending
        del waiting[trial]
        for watcher in watchers:
            watcher.ended(trial)
        return []

    with deferring_signals() as interrupted:
        while pending := [entry for trial in list(waiting) for entry in settle(trial)]:
            for kind, stacked in _stacks(pending):
                stacked_trials = list(dict.fromkeys(entry.trial for entry in stacked))
                with _failing(stacked_trials):
                    _train_stack(kind, stacked, watchers, interrupted)
                for trial in stacked_trials:
                    settle(trial)
                    if interrupted.is_set() and trial in waiting:
                        for watcher in watchers:
                            watcher.paused(trial)
                if interrupted.is_set():
                    return


def stack_here(kind: StackKind, pending: list[PendingMember]) -> AnyStack:
    kind = _placed(kind, pending)
    return create_stack(kind, [entry.member for entry in pending], [entry.progress for entry in pending])


def _train_stack(
    kind: StackKind, pending: list[PendingMember], watchers: Sequence[Watcher], interrupted: threading.Event
) -> None:
    if all(entry.progress.ending for entry in pending):
        return
    stack = pending[0].trial.stack_elsewhere(pending, interrupted) or stack_here(kind, pending)
    clock = time.perf_counter()
    next_checkpoint = clock + CHECKPOINT_SECONDS
    while stack.running and not interrupted.is_set():
        fits: dict[Trial, dict[str, None]] = {}
        for entry in pending:
            if not entry.progress.ending:
                fits.setdefault(entry.trial, {})[entry.fit] = None
        stack.step()
        elapsed, clock = time.perf_counter() - clock, time.perf_counter()
        for trial, names in fits.items():
            trial.spend(elapsed, list(names))
            if trial.stopped_by("diverged"):
                trial.stop("pruned")
            if MAIN in names:
                trial.call_back()
        for watcher in watchers:
            watcher.stepped(list(fits))
        if clock > next_checkpoint and stack.running:
            stack.synchronise()
            for trial in dict.fromkeys(entry.trial for entry in pending):
                for watcher in watchers:
                    watcher.paused(trial)
            next_checkpoint = clock + max(CHECKPOINT_SECONDS, (time.perf_counter() - clock) / MAX_CHECKPOINT_SHARE)
    stack.synchronise()


def _placed(kind: StackKind, pending: list[PendingMember]) -> StackKind:
    """`device=auto` goes by the work of the whole stack. A resume remembers that of the members that have ended."""
    fits = [entry.trial.fits[entry.fit] for entry in pending]
    if kind.follows_path or any(fit.settings.device != "auto" for fit in fits):
        return kind
    work = max(sum(entry.member.work(kind.shape) for entry in pending), *(e.progress.stack_work for e in pending))
    kind = replace(kind, device=choose_device(kind.backend, "auto", kind.dtype, work))
    for entry, fit in zip(pending, fits, strict=True):
        entry.progress.stack_work, fit.kind, fit.chosen["device"] = work, kind, kind.device
    return kind


def _stacks(pending: list[PendingMember]) -> Iterator[tuple[StackKind, list[PendingMember]]]:
    """The members of one fit stay together, and so do those of a stack that was interrupted."""
    by_kind: dict[tuple[StackKind, int], dict[tuple[Trial, str], list[PendingMember]]] = {}
    for entry in pending:
        key = entry.trial.fits[entry.fit].kind, entry.progress.n_slots
        by_kind.setdefault(key, {}).setdefault((entry.trial, entry.fit), []).append(entry)
    # Pruning depends on the order of the stacks, so that must not depend on which trials a resume finds finished.
    for (kind, _), fits in sorted(by_kind.items(), key=lambda item: repr(item[0][0])):
        n_rows = max(len(entries[0].member.train) for entries in fits.values())
        room = min(
            MAX_MEMBERS["network" if kind.shape.hidden else "linear"],
            MAX_WEIGHTS // kind.shape.n_weights,
            MAX_PLANNED_ROWS // n_rows,
        )
        stack: list[PendingMember] = []
        sizes: dict[object, int] = {}
        for entries in fits.values():
            data = entries[0].member.data
            too_large = data not in sizes and sum(sizes.values()) + data.x.nbytes > MAX_DATA_BYTES
            if stack and (len(stack) + len(entries) > room or too_large):
                yield kind, stack
                stack, sizes = [], {}
            stack += entries
            sizes[data] = data.x.nbytes
        yield kind, stack


@contextmanager
def _failing(trials: Sequence[Trial]) -> Iterator[None]:
    """An error ends only the trials that it struck, unless it comes from the disk, which they all use."""
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        release_locals(error)
        if is_out_of_memory(error):
            gc.collect()  # the next trials need the memory now
        for trial in trials:
            trial.failure = error
