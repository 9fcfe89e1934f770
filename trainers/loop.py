"""The one training loop. It plans epochs, lets a backend compute them, validates, and decides who stops."""

import time
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import ONE_BLAS_THREAD
from tercet.trainers.contract import Job, Rates, State
from tercet.trainers.frameworks import load_backend
from tercet.trainers.member import Member, Progress, StackKind
from tercet.trainers.plans import Planner, noise_pool
from tercet.trainers.shape import forward
from tercet.trainers.stopping import advance

# A plan grows until it takes this long, so that logging and Ctrl-C stay prompt, or holds this many numbers.
PLAN_SECONDS = 0.2
PLAN_CELLS = 2**22
THREADED_WEIGHTS = 1000  # below this, BLAS's threads only wait for each other


class Stack:
    """Trains members of one kind together. Call `step` while it is `running`; setting an `ending` stops a member."""

    def __init__(self, kind: StackKind, members: Sequence[Member], progress: Sequence[Progress]) -> None:
        self._kind = kind
        self._seated = [(member, state) for member, state in zip(members, progress, strict=True) if not state.ending]
        tables = list(dict.fromkeys(member.data for member, _ in self._seated))
        self._offsets = dict(zip(tables, np.cumsum([0, *(len(table.y) for table in tables)]).tolist(), strict=False))
        self._planner = self._new_planner()
        x, y = (_join([getattr(table, name) for table in tables]) for name in "xy")
        drops = any(member.dropout for member, _ in self._seated)
        noise = noise_pool(self._planner.batch_size * sum(kind.shape.hidden)) if drops else None
        job = Job(kind.shape, kind.loss, kind.rule, kind.beta2, x, y, noise)
        self._engine = load_backend(kind.backend).create_engine(job, kind.device)
        self._load()
        work = len(self._seated) * self._planner.n_steps * (self._planner.batch_size * kind.shape.n_weights + 5000)
        self._n_epochs = int(np.clip(2e7 / work, 1, 256))

    @property
    def running(self) -> bool:
        return any(not state.ending for _, state in self._seated)

    def step(self) -> None:
        """Train every running member for one or more epochs."""
        # Networks and Newton's steps have threads of their own, and BLAS's would go on spinning on the same cores.
        shape = self._kind.shape
        threaded = shape.is_linear and not self._kind.steered and shape.n_weights >= THREADED_WEIGHTS
        with nullcontext() if threaded else ONE_BLAS_THREAD:
            self._step()

    def _step(self) -> None:
        running = [seat for seat in self._seated if not seat[1].ending]
        if 2 * len(running) <= len(self._seated):
            self.synchronise()
            self._seated = running
            self._planner = self._new_planner()
            self._load()
        started = time.perf_counter()
        n_epochs = min(self._n_epochs, self._longest_plan())
        counts = [0 if state.ending else min(n_epochs, member.epochs - state.epoch) for member, state in self._seated]
        steering = [
            member.steer(state.weights) if member.steer and not state.ending else None for member, state in self._seated
        ]
        plan, batch_weights = self._planner.plan([state.epoch for _, state in self._seated], counts, steering)
        trace = self._engine.run(plan)
        with np.errstate(all="ignore"):  # a diverging member overflows, and `advance` notices
            train_losses = np.where(batch_weights > 0, trace.losses * batch_weights, 0).sum(axis=2)
            candidates = {k: self._candidates(k, trace.weights[:count, k]) for k, count in enumerate(counts) if count}
            outputs = self._valid_outputs(candidates)
            for k, weights in candidates.items():
                member, state = self._seated[k]
                if not state.epoch:
                    state.first_loss = float(trace.losses[0, k, 0])
                columns = {"train_loss": train_losses[: len(weights), k], "lr": plan.rates[: len(weights), k, 0]}
                if k in outputs:
                    columns |= self._valid_scores(member, outputs[k])
                arrived = bool((steered := steering[k]) and steered.arrived)
                advance(member, state, columns, trace.weights[: len(weights), k], weights, arrived)
        if time.perf_counter() - started < PLAN_SECONDS / 2:
            self._n_epochs = 2 * n_epochs

    def synchronise(self) -> None:
        """Bring the optimizer's state from the device into the members' progress, as a checkpoint needs."""
        fetched = self._engine.state()
        for k, (_, state) in enumerate(self._seated):
            state.first_moment, state.second_moment = fetched.first_moment[k], fetched.second_moment[k]
            state.steps = int(fetched.steps[k])

    def _new_planner(self) -> Planner:
        members = [member for member, _ in self._seated]
        return Planner(self._kind, members, [self._offsets[member.data] for member in members])

    def _load(self) -> None:
        members, states = zip(*self._seated, strict=True)
        penalty = None
        if any(member.penalty is not None for member in members):
            penalty = np.array([0 * member.start if member.penalty is None else member.penalty for member in members])
        constants = ([getattr(member, name) for member in members] for name in ("momentum", "decay", "dropout", "clip"))
        momentum, decay, dropout, clip = (np.array(values, dtype=np.float64) for values in constants)
        arrays = ([getattr(state, name) for state in states] for name in ("weights", "first_moment", "second_moment"))
        weights, first, second = (np.array(values, dtype=self._kind.dtype) for values in arrays)
        steps = np.array([state.steps for state in states], dtype=np.int64)
        self._engine.load(Rates(momentum, decay, dropout, clip, penalty), State(weights, first, second, steps))

    def _longest_plan(self) -> int:
        shape = self._kind.shape
        n_valid = max(len(member.valid) for member, _ in self._seated)
        if self._kind.steered or (n_valid and not shape.is_linear) or any(member.average for member, _ in self._seated):
            return 1
        n_rows = self._planner.n_steps * self._planner.batch_size if self._planner.n_steps > 1 else 0
        return max(1, PLAN_CELLS // (len(self._seated) * (shape.n_weights + n_rows + n_valid * shape.d_out)))

    def _candidates(self, k: int, weights: Array) -> Array:
        """The weights that each epoch would give the model."""
        member, state = self._seated[k]
        if not member.average:
            return weights
        kept_share = min(member.average, state.epoch / (state.epoch + 3))  # the first epochs are soon outgrown
        averaged: Array = weights + kept_share * (state.averaged - weights)
        return averaged

    def _valid_outputs(self, candidates: dict[int, Array]) -> dict[int, Array]:
        """(epochs, rows, d_out) for each member that has validation rows."""
        members = {k: member for k in candidates if len((member := self._seated[k][0]).valid)}
        if not members or self._kind.shape.is_linear:
            # Thousands of epochs of a linear model are one product on the host.
            return {k: forward(self._kind.shape, candidates[k], m.data.x[m.valid]) for k, m in members.items()}
        n_rows = max(len(member.valid) for member in members.values())
        rows = [np.resize(member.valid + self._offsets[member.data], n_rows) for member in members.values()]
        outputs = self._engine.outputs(np.concatenate([candidates[k] for k in members]), np.array(rows, np.int32))
        return {k: own[None, : len(member.valid)] for (k, member), own in zip(members.items(), outputs, strict=True)}

    def _valid_scores(self, member: Member, outputs: Array) -> dict[str, Array]:
        outputs = outputs.astype(np.float64)
        weight = None if member.data.weight is None else member.data.weight[member.valid]
        losses = self._kind.loss.values(outputs, member.data.y[member.valid])
        scores = {"valid_loss": np.average(losses, axis=1, weights=weight)}
        if member.more_metrics:
            by_epoch = [member.more_metrics(of_epoch) for of_epoch in outputs]
            scores |= {f"valid_{name}": np.array([metrics[name] for metrics in by_epoch]) for name in by_epoch[0]}
        return scores


def _join(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
