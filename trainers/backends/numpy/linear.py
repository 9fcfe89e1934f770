"""Linear models in plain NumPy, all members at once. It imports nothing that is slow to load.

A member's weights are a (D, d_out) matrix whose last row is the intercept.
A step of a small model costs only its number of NumPy calls, so all that can be is done for a block of T steps at once.
"""

from dataclasses import replace
from itertools import cycle

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.rules import adam, clip_factor, sgd
from tercet.trainers.coefficients import adam_coefficients
from tercet.trainers.contract import Job, Plan, Rates, State, Trace

# How many numbers a block of work may hold: enough to share the cost of a call, few enough to stay in the cache.
BLOCK_SIZE = 2**18


class LinearEngine:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._matrix = (job.shape.d_in + job.shape.intercept, job.shape.d_out)
        self._repeated: tuple[Array, Array] | None = None  # the rows that every epoch uses, and their features

    def load_rows(self, x: Array, y: Array) -> None:
        self._job, self._repeated = replace(self._job, x=x, y=y), None

    def load(self, rates: Rates, state: State) -> None:
        self._rates = rates
        self._weights, self._first, self._second = map(
            self._as_matrices, (state.weights, state.first_moment, state.second_moment)
        )
        self._steps = state.steps.copy()
        self._momentum = self._as_matrices(rates.momentum[:, None].repeat(self._job.shape.n_weights, axis=1))
        self._penalty_slope = None if rates.penalty is None else self._as_matrices(2 * rates.penalty)
        decay = np.outer(rates.decay, self._job.shape.matrix_mask())
        self._decay = self._as_matrices(decay) if decay.any() else None
        self._clip = rates.clip[:, None, None].astype(self._job.x.dtype) if np.isfinite(rates.clip).any() else None

    def state(self) -> State:
        weights, first, second = (
            part.reshape(len(part), -1).copy() for part in (self._weights, self._first, self._second)
        )
        return State(weights, first, second, self._steps.copy())

    @np.errstate(all="ignore")
    def run(self, plan: Plan) -> Trace:
        n_epochs, n_members, n_slots = plan.rates.shape
        rows, row_weights, rates = map(_by_step, (plan.rows, plan.row_weights, plan.rates))
        active = _by_step(np.arange(n_slots) < plan.n_steps[..., None])  # (E * S, K)
        repeated = self._repeated_features(rows) if len(plan.rows) == 1 and (n_epochs > 1 or n_slots == 1) else None
        d_row = self._matrix[1] + (self._matrix[0] if repeated is None else 0)
        block = max(1, BLOCK_SIZE // (rows[0].size * d_row + self._weights.size))
        losses = np.empty(rates.shape, self._job.x.dtype)
        weights: list[Array] = []
        for start in range(0, len(rates), block):
            steps = slice(start, start + block)
            if repeated is None:
                batches, x = steps, list(self._batch_features(rows[steps]))
            else:
                # One batch stands for all the steps of a block of full-batch epochs.
                slots = np.arange(start, start + min(block, len(rates) - start, block if n_slots > 1 else 1)) % n_slots
                batches, x = slots, [repeated[slot] for slot in slots]
            y = self._job.y[rows[batches]]
            outputs, visited = self._take_steps(x, y, row_weights[batches], rates[steps], active[steps])
            losses[steps] = (self._job.loss.values(outputs, y) * row_weights[batches]).sum(axis=-1)
            weights += visited[(-start - 1) % n_slots :: n_slots]
        return Trace(
            losses.reshape(n_epochs, n_slots, n_members).swapaxes(1, 2),
            np.array(weights).reshape(n_epochs, n_members, -1),
        )

    @np.errstate(all="ignore")
    def outputs(self, weights: Array, rows: Array) -> Array:
        matrices = self._as_matrices(weights)
        outputs = np.empty((*rows.shape, self._job.shape.d_out), self._job.x.dtype)
        rows = _once_if_shared(rows)
        block = max(1, BLOCK_SIZE // (len(rows) * max(1, self._matrix[0])))
        for start in range(0, rows.shape[1], block):
            outputs[:, start : start + block] = self._features(rows[:, start : start + block]) @ matrices
        return outputs

    def _take_steps(
        self, x: list[Array], y: Array, row_weights: Array, rates: Array, active: Array
    ) -> tuple[Array, list[Array]]:
        """Take T steps, going round the batches. Gives outputs (T, K, B, d_out) before and weights after each."""
        job, weights, first, second = self._job, self._weights, self._first, self._second
        counts = self._steps + active.cumsum(axis=0)
        # In column order, NumPy is many times quicker to sum over classes.
        outputs = np.empty((*rates.shape, job.shape.d_out, y.shape[-1]), job.x.dtype).mT
        # NumPy is quickest on operands of one shape.
        full_rates = np.empty((len(rates), *weights.shape), job.x.dtype)
        full_rates[...] = rates[..., None, None]
        if job.rule == "adam":
            coefficients = np.broadcast_arrays(*adam_coefficients(rates, self._rates.momentum, job.beta2, counts))
            by_step = np.stack(coefficients, axis=1, dtype=job.x.dtype)[..., None, None]
        batches = cycle(zip(x, [features.mT for features in x], y, row_weights[..., None], strict=True))
        visited = []
        for step, (output, rate, n_idle) in enumerate(zip(outputs, full_rates, (~active).sum(axis=1), strict=True)):
            features, transposed, targets, row_weight = next(batches)
            before = weights, first, second
            if features.shape[-1] == self._matrix[0]:
                np.matmul(features, weights, output)
                gradient = transposed @ (job.loss.first_derivatives(output, targets) * row_weight)
            else:
                np.add(np.matmul(features, weights[:, :-1], output), weights[:, -1:], output)
                slopes = job.loss.first_derivatives(output, targets) * row_weight
                gradient = np.concatenate([transposed @ slopes, slopes.sum(axis=1, keepdims=True)], axis=1)
            if self._penalty_slope is not None:
                gradient += self._penalty_slope * weights
            if self._clip is not None:
                gradient *= clip_factor(np.linalg.norm(gradient, axis=(1, 2), keepdims=True), self._clip)
            if self._decay is not None:
                weights = weights * (1 - rate * self._decay)
            if job.rule == "adam":
                weights, first, second = adam(weights, first, second, gradient, by_step[step])
            else:
                weights, first = sgd(weights, first, gradient, rate, self._momentum)
            if n_idle:
                weights, first, second = np.where(active[step, :, None, None], (weights, first, second), before)
            visited.append(weights)
        self._weights, self._first, self._second, self._steps = weights, first, second, counts[-1]
        return outputs, visited

    def _as_matrices(self, flat: Array) -> Array:
        return flat.reshape(len(flat), *self._matrix).astype(self._job.x.dtype)

    def _features(self, rows: Array) -> Array:
        """Each ends in a 1 for the intercept, which saves calls."""
        features = np.empty((*rows.shape, self._matrix[0]), self._job.x.dtype)
        features[..., : self._job.shape.d_in] = self._job.x.take(rows, axis=0)
        features[..., self._job.shape.d_in :] = 1
        return features

    def _batch_features(self, rows: Array) -> Array:
        """Large batches go without the 1, so that the whole table need not be copied."""
        x = self._job.x
        if rows.shape[-1] * x.shape[1] <= BLOCK_SIZE:
            return self._features(rows)
        is_whole = rows.size == len(x) and np.array_equal(rows.ravel(), np.arange(len(x)))
        return x.reshape(*rows.shape, -1) if is_whole else x.take(rows, axis=0)

    def _repeated_features(self, rows: Array) -> Array:
        if self._repeated is None or not np.array_equal(self._repeated[0], rows):
            self._repeated = rows.copy(), self._batch_features(_once_if_shared(rows))
        return self._repeated[1]


def _by_step(array: Array) -> Array:
    """(E, K, S, ...) as (E * S, K, ...)."""
    return array.swapaxes(1, 2).reshape(-1, array.shape[1], *array.shape[3:])


def _once_if_shared(rows: Array) -> Array:
    """Rows (..., K, n), with one member instead of K if all have the same."""
    return rows[..., :1, :] if (rows == rows[..., :1, :]).all() else rows
