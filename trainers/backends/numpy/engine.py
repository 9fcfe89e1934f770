"""Networks on the CPU: each member is trained by compiled code on one core, and the members share the cores."""

import math
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.kernels import LOSSES, Data, Rule, predict, train_epoch
from tercet.trainers.backends.numpy.network import TILE_ROWS, describe, scratch_size
from tercet.trainers.backends.numpy.threads import Threads
from tercet.trainers.contract import Job, Plan, Rates, State, Trace

CACHE_LINE = 64
ROWS_PER_TASK = 4 * TILE_ROWS


class NetworkEngine:
    def __init__(self, job: Job) -> None:
        self._job, self._dtype, self._n_weights = job, job.x.dtype, job.shape.n_weights
        self._network = describe(job.shape)
        noise = _frozen(() if job.noise is None else job.noise, np.int16)
        self._data = Data(_frozen(job.x, self._dtype), _frozen(job.y, self._dtype), noise, LOSSES.index(job.loss))
        self._threads = Threads()
        self._scratch = self._aligned(self._threads.count, *scratch_size(job.shape))
        self._gradients = self._aligned(self._threads.count, 2, self._n_weights)

    def load(self, rates: Rates, state: State) -> None:
        n_members = len(state.steps)
        penalties = _frozen(np.empty((n_members, 0)) if rates.penalty is None else rates.penalty, self._dtype)
        self._rules = [
            Rule(self._job.rule == "adam", float(momentum), float(self._job.beta2), float(decay), float(clip), penalty)
            for momentum, decay, clip, penalty in zip(rates.momentum, rates.decay, rates.clip, penalties, strict=True)
        ]
        self._dropout = rates.dropout.astype(np.float64)
        self._state = self._aligned(n_members, 3, self._n_weights)
        self._state[..., : self._n_weights] = np.stack([state.weights, state.first_moment, state.second_moment], axis=1)
        self._steps = state.steps.copy()

    def state(self) -> State:
        weights, first, second = self._state[..., : self._n_weights].swapaxes(0, 1).copy()
        return State(weights, first, second, self._steps.copy())

    def run(self, plan: Plan) -> Trace:
        n_epochs, n_members = plan.n_steps.shape
        rows, shares = _frozen(plan.rows, np.int32), _frozen(plan.shares, self._dtype)
        rates, noise_starts = _frozen(plan.rates, np.float64), _frozen(plan.noise_starts, np.int64)
        losses = np.zeros(rates.shape, self._dtype)
        weights = np.empty((n_epochs, n_members, self._n_weights), self._dtype)

        def train(thread: int, member: int) -> None:
            for epoch, n_steps in enumerate(plan.n_steps[:, member]):
                train_epoch(
                    self._network,
                    self._data,
                    self._rules[member],
                    self._dropout[member],
                    self._state[member],
                    self._steps[member],
                    rows[epoch % len(rows), member],
                    shares[epoch % len(rows), member],
                    rates[epoch, member, :n_steps],
                    noise_starts[epoch, member],
                    losses[epoch, member],
                    self._scratch[thread],
                    self._gradients[thread],
                )
                self._steps[member] += n_steps
                weights[epoch, member] = self._state[member, 0, : self._n_weights]

        self._threads.map(train, range(n_members))
        return Trace(losses, weights)

    def outputs(self, weights: Array, rows: Array) -> Array:
        models = self._aligned(*weights.shape)
        models[:, : self._n_weights] = weights
        rows = _frozen(rows, np.int32)
        outputs = np.empty((*rows.shape, self._job.shape.d_out), self._dtype)

        def evaluate(thread: int, task: tuple[int, slice]) -> None:
            predict(self._network, self._data, models[task[0]], rows[task], outputs[task], self._scratch[thread])

        pieces = [slice(start, start + ROWS_PER_TASK) for start in range(0, rows.shape[1], ROWS_PER_TASK)]
        self._threads.map(evaluate, [(model, piece) for model in range(len(models)) for piece in pieces])
        return outputs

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
