"""Hands plans to the compiled program, in pieces of a fixed size because XLA compiles again for every new one."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.tensorflow.stack import Constants, DeviceStack, Steps
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.coefficients import step_coefficients
from tercet.trainers.contract import NOISE_RANGE, Job, Plan, Rates, State, Trace

# How many row numbers and weights a piece of a plan may hold, unless one epoch has more.
PIECE_SIZE = 2**16
# How many values of a layer `outputs` may hold at a time.
BLOCK_SIZE = 2**20


class TensorFlowEngine:
    def __init__(self, job: Job, device: str) -> None:
        self._job, self._device = job, device
        self.load_rows(job.x, job.y)
        self._noise = None if job.noise is None or not job.shape.hidden else self._tensor(job.noise, np.int16)

    def load_rows(self, x: Array, y: Array) -> None:
        self._x, self._y = self._tensor(x), self._tensor(y)

    def load(self, rates: Rates, state: State) -> None:
        self._rates, self._steps = rates, state.steps.copy()
        moving = np.stack([state.weights, state.first_moment, state.second_moment])
        self._state = self._tensor(_squeezed(moving, axis=1))
        self._constants = partial(
            Constants,
            noise=self._noise,
            first_kept=self._by_member(np.ceil(rates.dropout * NOISE_RANGE)[:, None, None]),
            kept_scale=self._by_member(1 / (1 - rates.dropout)[:, None, None]),
            penalty=self._by_member(rates.penalty),
            clip=self._by_member(rates.clip if np.isfinite(rates.clip).any() else None),
        )

    def state(self) -> State:
        weights, first, second = self._state.numpy().reshape(3, len(self._steps), -1)
        return State(weights, first, second, self._steps.copy())

    def run(self, plan: Plan) -> Trace:
        n_epochs, n_members, n_slots = plan.rates.shape
        rows, row_weights = (np.broadcast_to(a, (n_epochs, *a.shape[1:])) for a in (plan.rows, plan.row_weights))
        tables = [_squeezed(a.swapaxes(1, 2), axis=2) for a in (rows, row_weights, plan.noise_starts.astype(np.int32))]
        tables.append(_squeezed(step_coefficients(self._job, self._rates, self._steps, plan), axis=3))
        n_steps = plan.n_steps.max(axis=1).astype(np.int32)
        capacity = max(1, PIECE_SIZE // (rows[0].size + n_members * self._job.shape.n_weights))
        constants, losses, weights = self._constants(self._x, self._y), [], []
        with tf.device(self._device):
            for start in range(0, n_epochs, capacity):
                piece, count = slice(start, start + capacity), min(capacity, n_epochs - start)
                steps = Steps(*(_padded(table[piece], capacity).reshape(-1, *table.shape[2:]) for table in tables))
                self._state, piece_losses, piece_weights = self._stack(n_members).train(
                    constants, self._state, steps, _padded(n_steps[piece], capacity), np.array(count, np.int32)
                )
                losses.append(piece_losses.numpy()[: count * n_slots])
                weights.append(piece_weights.numpy()[:count])
        self._steps += plan.n_steps.sum(axis=0)
        return Trace(
            np.concatenate(losses).reshape(n_epochs, n_slots, n_members).swapaxes(1, 2),
            np.concatenate(weights).reshape(n_epochs, n_members, -1),
        )

    def outputs(self, weights: Array, rows: Array) -> Array:
        outputs = np.empty((*rows.shape, self._job.shape.d_out), self._job.x.dtype)
        block = max(64, BLOCK_SIZE // (len(weights) * max(self._job.shape.widths)))
        with tf.device(self._device):
            predict, models = self._stack(len(weights)).predict, self._by_member(weights)
            for start in range(0, rows.shape[1], block):
                chosen = _squeezed(rows[:, start : start + block], axis=0).astype(np.int32)
                outputs[:, start : start + block] = predict(models, self._x, chosen)
        return outputs

    def _stack(self, n_members: int) -> DeviceStack:
        job, members = self._job, () if n_members == 1 else (n_members,)
        return _shared_stack(self._device, job.shape, job.loss, job.rule, job.x.dtype.name, members)

    def _tensor(self, array: Array, dtype: Any = None) -> tf.Tensor:
        with tf.device(self._device):
            return tf.identity(np.asarray(array, dtype or self._job.x.dtype))

    def _by_member(self, array: Array | None) -> tf.Tensor | None:
        return None if array is None else self._tensor(_squeezed(array, axis=0))


@lru_cache(maxsize=16)
def _shared_stack(device: str, *kind: Any) -> DeviceStack:
    """Compiling takes longer than a small run, so a search's batches and repeated calls share their programs."""
    return DeviceStack(*kind)


def _squeezed(array: Array, axis: int) -> Array:
    """Without its member axis, if there is only one member."""
    return array.squeeze(axis) if array.shape[axis] == 1 else array


def _padded(array: Array, length: int) -> Array:
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
