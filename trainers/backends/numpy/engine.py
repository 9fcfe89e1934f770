"""Networks on the CPU: members share the cores, each in compiled code on one of them. A lone member takes two."""

import math
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.handover import close, create_handover
from tercet.trainers.backends.numpy.kernels import Data, Epoch, MemberArrays, Workspace, assist, predict, train_epoch
from tercet.trainers.backends.numpy.losses import number_loss
from tercet.trainers.backends.numpy.network import TILE_ROWS, describe, scratch_size
from tercet.trainers.backends.numpy.threads import Threads
from tercet.trainers.contract import Job, Plan, Rates, State, Trace

CACHE_LINE = 64
ROWS_PER_TASK = 4 * TILE_ROWS
# A lone member's batches are halved between two cores from this many rows and multiplications,
HALVED_ROWS, HALVED_WORK = 128, 2**22
# and the second core is woken for an epoch of this many multiplications.
ASSISTED_WORK = 2**25


class NetworkEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._dtype, self._n_weights = job, job.x.dtype, job.shape.n_weights
        self._network = describe(job.shape)
        self.load_rows(job.x, job.y)
        self._threads = Threads()
        self._workspaces = [
            Workspace(self._aligned(*scratch_size(job.shape)), self._vector(0), self._vector(0))
            for _ in range(max(2, self._threads.count))
        ]
        self._handover = create_handover()

    def load_rows(self, x: Array, y: Array) -> None:
        noise = _frozen(() if self._job.noise is None else self._job.noise, np.int16)
        self._data = Data(_frozen(x, self._dtype), _frozen(y, self._dtype), noise, number_loss(self._job.loss))

    def load(self, rates: Rates, state: State) -> None:
        self._steps = state.steps.copy()
        self._members = [
            MemberArrays(
                weights=self._vector(state.weights[k]),
                first=self._vector(state.first_moment[k]),
                second=self._vector(state.second_moment[k]),
                penalty=_frozen(() if rates.penalty is None else rates.penalty[k], self._dtype),
                is_adam=self._job.rule == "adam",
                momentum=float(rates.momentum[k]),
                beta2=float(self._job.beta2),
                decay=float(rates.decay[k]),
                clip=float(rates.clip[k]),
                dropout=float(rates.dropout[k]),
            )
            for k in range(len(state.steps))
        ]

    def state(self) -> State:
        weights, first, second = np.stack([member[:3] for member in self._members], axis=1)
        return State(weights, first, second, self._steps.copy())

    def run(self, plan: Plan) -> Trace:
        n_epochs, n_members = plan.n_steps.shape
        rows, row_weights = _frozen(plan.rows, np.int32), _frozen(plan.row_weights, self._dtype)
        rates, noise_starts = _frozen(plan.rates, np.float64), _frozen(plan.noise_starts, np.int64)
        losses = np.zeros(rates.shape, self._dtype)
        weights = np.empty((n_epochs, n_members, self._n_weights), self._dtype)
        # Halving changes the rounding, so it must not depend on the cores that there are.
        batch_size = rows.shape[-1]
        is_large = batch_size >= HALVED_ROWS and batch_size * self._n_weights >= HALVED_WORK
        halved = n_members == 1 and self._job.began_alone and is_large

        def train(thread: int, k: int) -> None:
            for index, n_steps in enumerate(plan.n_steps[:, k].tolist()):
                batches = rows[index % len(rows), k], row_weights[index % len(rows), k], noise_starts[index, k]
                epoch = Epoch(*batches, rates[index, k, :n_steps], int(self._steps[k]), 1 + halved)
                self._train_epoch(self._members[k], epoch, self._workspaces[thread], losses[index, k])
                self._steps[k] += n_steps
                weights[index, k] = self._members[k].weights

        self._threads.map(train, range(n_members))
        return Trace(losses, weights)

    def outputs(self, weights: Array, rows: Array) -> Array:
        models = [self._vector(model) for model in weights]
        rows = _frozen(rows, np.int32)
        outputs = np.empty((*rows.shape, self._job.shape.d_out), self._dtype)

        def evaluate(thread: int, task: tuple[int, slice]) -> None:
            predict(
                self._network, self._data, models[task[0]], rows[task], outputs[task], self._workspaces[thread].scratch
            )

        pieces = [slice(start, start + ROWS_PER_TASK) for start in range(0, rows.shape[1], ROWS_PER_TASK)]
        self._threads.map(evaluate, [(model, piece) for model in range(len(models)) for piece in pieces])
        return outputs

    def _train_epoch(self, member: MemberArrays, epoch: Epoch, workspace: Workspace, losses: Array) -> None:
        task, other = (self._network, self._data, member, epoch), self._workspaces[1]
        if epoch.n_parts == 1 or self._threads.count == 1 or epoch.rows.size * self._n_weights < ASSISTED_WORK:
            train_epoch(*task, workspace, other, self._handover, losses)
            return
        assisting = self._threads.pool.submit(assist, *task, other, self._handover)
        try:
            train_epoch(*task, workspace, other, self._handover, losses)
        finally:
            if not assisting.cancel():
                close(self._handover)
                assisting.result()

    def _vector(self, values: Array | float) -> Array:
        vector = self._aligned(self._n_weights)[: self._n_weights]
        vector[:] = values
        return vector

    def _aligned(self, *size: int) -> Array:
        """Zeros whose last axis is lengthened so that each row starts a cache line, as vector instructions like."""
        per_line = CACHE_LINE // self._dtype.itemsize
        size = (*size[:-1], size[-1] + -size[-1] % per_line)
        memory = np.zeros(math.prod(size) + per_line, self._dtype)
        start = -memory.ctypes.data % CACHE_LINE // self._dtype.itemsize
        return memory[start : start - per_line].reshape(size)


def _frozen(values: Any, dtype: Any) -> Array:
    """A contiguous read-only view. numba would compile a kernel again for any other kind of array."""
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view
