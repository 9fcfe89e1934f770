"""The one training loop. It plans epochs, lets a backend compute them, validates, and decides who stops."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from tercet.data_modules.disk_array import DiskArray
from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.table import Array
from tercet.data_modules.threads import ONE_BLAS_THREAD
from tercet.trainers.contract import PIECE_CELLS, Job, Rates, State
from tercet.trainers.frameworks import load_backend
from tercet.trainers.halving import HalvingEngine
from tercet.trainers.member import Member, Progress, StackKind
from tercet.trainers.paging import PagingEngine, join
from tercet.trainers.plans import Planner, noise_pool
from tercet.trainers.shape import Shape, forward
from tercet.trainers.stopping import Epochs, advance

# A plan grows until it takes this long, so that logging and Ctrl-C stay prompt, or holds this many numbers.
PLAN_SECONDS = 0.2
PLAN_CELLS = 2**22
FIRST_PLAN_EPOCHS = 48  # at most; preconditioned descent arrives within them
THREADED_WEIGHTS = 1000  # below this, BLAS's threads only wait for each other


class AnyStack(Protocol):
    """What is asked of a `Stack`, and of the classes that stand in for one."""

    @property
    def running(self) -> bool: ...

    def step(self) -> None: ...

    def synchronise(self) -> None: ...


class Stack:
    """Trains members of one kind together. Call `step` while it is `running`; setting an `ending` stops a member.

    Each member has a slot. One that stops leaves its slot idle, until half are idle and the stack is rebuilt.
    """

    def __init__(self, kind: StackKind, members: Sequence[Member], progress: Sequence[Progress]) -> None:
        self._kind = kind
        running = [(member, state) for member, state in zip(members, progress, strict=True) if not state.ending]
        tables = list(dict.fromkeys(member.data for member, _ in running))
        self._offsets = dict(zip(tables, np.cumsum([0, *(len(table.y) for table in tables)]).tolist(), strict=False))
        # A full batch needs all its rows at once, wherever they lie.
        self._is_paged = bool(kind.batch_size) and any(isinstance(table.x, DiskArray) for table in tables)
        self._fill_slots(running)
        resident = slice(1) if self._is_paged else slice(None)
        x, y = join([table.x[resident] for table in tables]), join([table.y[resident] for table in tables])
        uses_dropout = any(member.dropout for member in self._members)
        noise = noise_pool(self._planner.batch_size * sum(kind.shape.hidden)) if uses_dropout else None
        for state in progress:
            state.began_alone &= len(progress) == 1
        job = Job(kind.shape, kind.loss, kind.rule, kind.beta2, x, y, noise, progress[0].began_alone)
        create = partial(load_backend(kind.backend).create_engine, job, kind.device)
        self._engine = HalvingEngine(partial(PagingEngine, create, job, tables) if self._is_paged else create)
        self._load_engine()
        work = len(self._members) * self._planner.n_steps * (self._planner.batch_size * kind.shape.n_weights + 5000)
        self._planned_epochs = int(np.clip(2e7 / work, 1, FIRST_PLAN_EPOCHS))

    @property
    def running(self) -> bool:
        return any(not state.ending for state in self._progress)

    def step(self) -> None:
        """Train every running member for one or more epochs."""
        # Networks have threads of their own, and BLAS's would go on spinning on the same cores.
        shape = self._kind.shape
        threaded = shape.is_linear and shape.n_weights >= THREADED_WEIGHTS
        with nullcontext() if threaded else ONE_BLAS_THREAD:
            self._step()
        if any(member.runs_user_code for member in self._members):
            self.synchronise()

    def synchronise(self) -> None:
        """Bring the optimizer's state from the device into the members' progress, as a checkpoint needs."""
        fetched = self._engine.state()
        for k, state in enumerate(self._progress):
            state.first_moment, state.second_moment = fetched.first_moment[k], fetched.second_moment[k]
            state.steps, state.optimizer_state = int(fetched.steps[k]), fetched.optimizer_state

    def _step(self) -> None:
        self._drop_idle_slots()
        started = time.perf_counter()
        n_epochs = min(self._planned_epochs, self._longest_plan())
        trained = self._train(n_epochs)
        with np.errstate(all="ignore"):  # a diverging member overflows, and `advance` notices
            for k, outputs in self._valid_outputs(trained).items():
                trained[k].history |= valid_scores(self._kind, self._members[k], outputs)
            for k, epochs in trained.items():  # only now, so that a user's metric that fails leaves all as they were
                advance(self._members[k], self._progress[k], epochs)
        if time.perf_counter() - started < PLAN_SECONDS / 2:
            self._planned_epochs = 2 * n_epochs

    def _train(self, n_epochs: int) -> dict[int, Epochs]:
        """The next epochs of each running member, by its slot."""
        slots = list(zip(self._members, self._progress, strict=True))
        first_epochs = [state.epoch for state in self._progress]
        counts = [0 if state.ending else min(n_epochs, member.epochs - state.epoch) for member, state in slots]
        rate_factors = np.array([state.rate_factor for state in self._progress])[:, None]
        by_plan = []
        for plan, totals in self._planner.plans(first_epochs, counts):
            plan.rates[:] *= rate_factors
            trace = self._engine.run(plan)
            by_plan.append((trace.losses, totals, plan.rates))
        step_losses, totals, rates = (np.concatenate(arrays, axis=2) for arrays in zip(*by_plan, strict=True))
        with np.errstate(all="ignore"):
            losses = np.where(totals > 0, step_losses * (totals / totals.sum(axis=2, keepdims=True)), 0).sum(axis=2)
            return {
                k: Epochs(
                    weights=trace.weights[:count, k],
                    candidates=candidate_weights(*slots[k], trace.weights[:count, k]),
                    history={"train_loss": losses[:count, k], "lr": rates[:count, k, 0]},
                    first_loss=float(step_losses[0, k, 0]),
                )
                for k, count in enumerate(counts)
                if count
            }

    def _drop_idle_slots(self) -> None:
        running = [slot for slot in zip(self._members, self._progress, strict=True) if not slot[1].ending]
        if 2 * len(running) <= len(self._members):
            self.synchronise()
            self._fill_slots(running)
            self._load_engine()

    def _fill_slots(self, running: list[tuple[Member, Progress]]) -> None:
        """Members that trained together before keep their slots, because rounding depends on the arrays' sizes."""
        places = {state.slot: (member, state) for member, state in running}
        sizes = {(state.n_slots, state.batch_size) for _, state in running}
        n_slots, batch_size = sizes.pop()
        if not sizes and n_slots < 2 * len(running) and len(places) == len(running) <= n_slots:
            member, state = running[0]
            slots = [places.get(k) or (member, replace(state, ending="epochs")) for k in range(n_slots)]
        else:
            slots, batch_size = running, 0
        self._members = [member for member, _ in slots]
        self._progress = [state for _, state in slots]
        offsets = [self._offsets[member.data] for member in self._members]
        # A user's model draws its random numbers anew for each plan, so it gets the same plans in memory as on disk.
        in_pieces = self._is_paged or any(member.runs_user_code for member in self._members)
        max_rows = PIECE_CELLS // self._kind.shape.d_in if in_pieces else PLAN_CELLS
        self._planner = Planner(self._kind, self._members, offsets, max_rows, batch_size)
        for k, state in enumerate(self._progress):
            state.slot, state.n_slots, state.batch_size = k, len(slots), self._planner.batch_size

    def _load_engine(self) -> None:
        members, progress, dtype = self._members, self._progress, self._kind.dtype
        penalty = None
        if any(member.penalty is not None for member in members):
            penalty = np.array([0 * member.start if member.penalty is None else member.penalty for member in members])
        rates = Rates(
            momentum=np.array([member.momentum for member in members], np.float64),
            decay=np.array([member.decay for member in members], np.float64),
            dropout=np.array([member.dropout for member in members], np.float64),
            clip=np.array([member.clip for member in members], np.float64),
            penalty=penalty,
        )
        start = State(
            weights=np.array([state.weights for state in progress], dtype),
            first_moment=np.array([state.first_moment for state in progress], dtype),
            second_moment=np.array([state.second_moment for state in progress], dtype),
            steps=np.array([state.steps for state in progress], np.int64),
            optimizer_state=progress[0].optimizer_state,
        )
        self._engine.load(rates, start)

    def _longest_plan(self) -> int:
        shape, members = self._kind.shape, self._members
        n_valid = max(len(member.valid) for member in members)
        watched = any(member.average or member.runs_user_code or member.schedule == "plateau" for member in members)
        if watched or self._is_paged or self._planner.splits_epochs or (n_valid and not shape.is_linear):
            return 1
        n_rows = self._planner.n_steps * self._planner.batch_size if self._planner.n_steps > 1 else 0
        fitting = max(1, PLAN_CELLS // (len(members) * (shape.n_weights + n_rows + n_valid * shape.d_out)))
        # A plan ends where a member does, so that the clock has no say in when the stack is rebuilt.
        slots = zip(members, self._progress, strict=True)
        return min(fitting, *(member.epochs - state.epoch for member, state in slots if not state.ending))

    def _valid_outputs(self, trained: dict[int, Epochs]) -> dict[int, Array]:
        """(epochs, rows, d_out) for each member that has validation rows."""
        shape = self._kind.shape
        members = {k: self._members[k] for k in trained if len(self._members[k].valid)}
        if not members or shape.is_linear:
            # Thousands of epochs of a linear model are one product on the host.
            return {k: linear_valid_outputs(shape, trained[k].candidates, m) for k, m in members.items()}
        n_rows = max(len(member.valid) for member in members.values())
        rows = np.empty((len(members), n_rows), np.int32)
        for padded, member in zip(rows, members.values(), strict=True):
            padded[:] = np.resize(member.valid + self._offsets[member.data], n_rows)
        weights = np.concatenate([trained[k].candidates for k in members])
        outputs = np.empty((*rows.shape, shape.d_out), self._kind.dtype)
        for span in spans(n_rows, -(-PIECE_CELLS // (len(members) * shape.d_in))):
            outputs[:, span] = self._engine.outputs(weights, rows[:, span])
        return {k: padded[None, : len(members[k].valid)] for k, padded in zip(members, outputs, strict=True)}


class PathStack:
    """Takes members along their paths, one epoch in each step. It is used like a `Stack`."""

    def __init__(self, kind: StackKind, members: Sequence[Member], progress: Sequence[Progress]) -> None:
        self._kind, self._members, self._progress = kind, members, progress

    @property
    def running(self) -> bool:
        return any(not state.ending for state in self._progress)

    def step(self) -> None:
        with ONE_BLAS_THREAD:
            for member, state in zip(self._members, self._progress, strict=True):
                if not state.ending:
                    advance(member, state, self._next_epoch(member, state))

    def synchronise(self) -> None:
        """The members' progress is always whole."""

    def _next_epoch(self, member: Member, state: Progress) -> Epochs:
        assert member.path
        iterate = member.path(state.epoch)
        weights = iterate.weights[None].astype(self._kind.dtype)
        candidates = candidate_weights(member, state, weights)
        history = {"train_loss": np.array([iterate.loss]), "lr": np.array([iterate.rate])}
        if len(member.valid):
            outputs = linear_valid_outputs(self._kind.shape, candidates, member)
            history |= valid_scores(self._kind, member, outputs)
        return Epochs(weights, candidates, history, iterate.loss, iterate.is_last)


def create_stack(kind: StackKind, members: Sequence[Member], progress: Sequence[Progress]) -> AnyStack:
    return (PathStack if kind.follows_path else Stack)(kind, members, progress)


def candidate_weights(member: Member, state: Progress, weights: Array) -> Array:
    """The weights that each epoch would give the model: its own, or their running average."""
    if not member.average:
        return weights
    kept = min(member.average, state.epoch / (state.epoch + 3))  # less at first, when weights still change fast
    averaged: Array = weights + kept * (state.averaged - weights)
    return averaged


def linear_valid_outputs(shape: Shape, weights: Array, member: Member) -> Array:
    """(epochs, rows, d_out), for weights (epochs, P)."""
    blocks = (member.data.x[member.valid[span]] for span in spans(len(member.valid), block_rows(shape.d_in)))
    return np.concatenate([forward(shape, weights, x) for x in blocks], axis=1)


def valid_scores(kind: StackKind, member: Member, outputs: Array) -> dict[str, Array]:
    """The history's columns for the outputs (epochs, rows, d_out) on the member's validation rows."""
    outputs = outputs.astype(np.float64)
    weight = None if member.data.weight is None else member.data.weight[member.valid]
    losses = kind.loss.values(outputs, member.data.y[member.valid])
    scores = {"valid_loss": np.average(losses, axis=1, weights=weight)}
    if member.more_metrics:
        by_epoch = [member.more_metrics(epoch_outputs) for epoch_outputs in outputs]
        scores |= {f"valid_{name}": np.array([metrics[name] for metrics in by_epoch]) for name in by_epoch[0]}
    return scores
