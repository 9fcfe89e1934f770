"""Minimises a smooth loss by L-BFGS (Liu and Nocedal, 1989), with the backend's loss and gradient.

The preconditioner is the Hessian, as far as it is cheap: that of all rows, which makes this Newton's method, that of
a sample, or only a diagonal. The exact one is computed anyway when progress is slow enough to pay for it.
With an L1 penalty, each step minimises the Hessian's quadratic plus that penalty, which is proximal Newton.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.linear.lasso import minimise_quadratic
from tercet.trainers.linear.matrices import pseudo_inverse
from tercet.trainers.linear.problem import MAX_DENSE_WEIGHTS, Problem
from tercet.trainers.member import Iterate

MEMORY = 20
MAX_ITERATIONS = 10_000
# By dtype, as fractions of the objective: what each weight may leave at the end, and the rounding error.
TOLERANCE = {"float64": 3e-18, "float32": 1e-11}
ROUNDING = {"float64": 1e-14, "float32": 1e-6}
# Once the gain in sight is below this fraction of the objective, the Hessian hardly changes any more.
SETTLED = 1e-3
MAX_STEPS_WITHOUT_GAIN = 20
SHRINK, MIN_RATE = 0.3, 1e-12
# A row that is predicted surely and wrongly has a gradient but no curvature, so Newton's step is far too long. The
# Hessian then gets a fraction of its diagonal at zero weights added, until steps succeed (Levenberg and Marquardt).
FIRST_DAMPING, LEAST_DAMPING, DAMPED_BELOW_RATE, MAX_RESCUES = 1e-2, 1e-5, 1e-4, 3
CHEAP_PRICE = 3  # a Hessian that costs no more gradients than this is computed for every step
MAX_COUPLED_WEIGHTS = 600  # with more, the Hessian leaves out how classes interact
# Slow steps may come from that gap, which no new Hessian closes. So each must promise so many times more than the last.
UNCOUPLED_BACKOFF = 4
MAX_HESSIAN_CELLS = 2**25
MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN, MAX_STRIDE, DIAGONAL_ROWS = 20_000, 40, 20, 2000
MIN_WARM_START_STRIDE, WARM_START_STEPS = 8, 3


class Preconditioner:
    """Decides how much of the Hessian to compute and when, and solves with it."""

    def __init__(self, problem: Problem) -> None:
        self._problem, shape, n_rows = problem, problem.shape, len(problem.rows.y)
        n_columns = shape.d_in + shape.intercept
        self._coupled = problem.l1.any() or shape.n_weights <= MAX_COUPLED_WEIGHTS
        size = shape.n_weights if self._coupled else n_columns
        sample_rows = max(MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * n_columns)
        self.stride = 1 if problem.l1.any() else int(np.clip(n_rows // sample_rows, 1, MAX_STRIDE))

        def price(n_used: float) -> float:
            """Of a Hessian, in gradients. The constants are rough times, in multiplications."""
            gradient = n_rows * (n_columns * (20 + shape.d_out) + 400 * shape.d_out) + 3e7
            return shape.n_weights * (n_used * (size + 40) + 8 * size**2) / gradient

        fits = size <= MAX_DENSE_WEIGHTS and size * shape.n_weights <= MAX_HESSIAN_CELLS
        self._exact_price = price(n_rows) if fits else math.inf
        self.is_cheap = price(n_rows / self.stride) <= CHEAP_PRICE
        self._gains: list[float] = []  # since the last update
        self._solve: Callable[[Array], Array] | None = None
        self.hessian, self.damping = np.empty((0, 0)), 0.0
        self.n_rescues_left = MAX_RESCUES * fits

    @property
    def is_newton(self) -> bool:
        return self.is_cheap and self.stride == 1

    def update(self, weights: Array, gain: float, rate: float) -> bool:
        """Whether it changed. `gain` is what the last step had in sight, as a fraction of the objective."""
        problem, is_first = self._problem, self._solve is None
        self._gains.append(gain)
        was_damped = self.damping > 0
        if rate < DAMPED_BELOW_RATE and self.n_rescues_left:
            self.damping, self.n_rescues_left = FIRST_DAMPING, self.n_rescues_left - 1
        elif rate == 1:
            self.damping = self.damping / 100 if self.damping > LEAST_DAMPING else 0.0
        misleads = was_damped or (rate < SHRINK**2 and self._exact_price < math.inf)
        if self.is_newton or misleads or self._steps_left() > self._exact_price or (is_first and problem.l1.any()):
            self._compute(weights, 1)
            if not self._coupled and problem.shape.d_out > 1:
                self._exact_price *= UNCOUPLED_BACKOFF
        elif self.is_cheap and gain > SETTLED:
            self._compute(weights, self.stride)
        elif is_first:
            diagonal = self._diagonal(weights)
            self._solve = lambda gradient: gradient / diagonal
        else:
            return False
        self._gains.clear()
        return True

    def __call__(self, gradient: Array) -> Array:
        assert self._solve
        d_out = self._problem.shape.d_out
        return without_common_part(self._solve(without_common_part(gradient, d_out)), d_out)

    def _diagonal(self, weights: Array) -> Array:
        rows = self._problem.rows
        return self._problem.hessian_diagonal(weights, rows.select(np.s_[:: len(rows.y) // DIAGONAL_ROWS or 1]))

    def _steps_left(self) -> float:
        """At the pace of the last four."""
        if len(self._gains) < 5:
            return 0.0
        pace = math.log(self._gains[-5] / self._gains[-1]) / 4
        return math.log(self._gains[-1] / _tolerance(self._problem)) / max(pace, 0.01)

    def _compute(self, weights: Array, stride: int) -> None:
        problem, rows = self._problem, self._problem.rows.select(np.s_[::stride])
        if self.damping:
            problem = replace(problem, l2=problem.l2 + self.damping / 2 * self._diagonal(0 * weights))
        if self._coupled:
            self.hessian = problem.hessian(weights, rows, problem.step_curvature)
        blocks = [self.hessian] if self._coupled else problem.hessian_by_output(weights, rows)
        # What is flat in a sample may not be so in all rows.
        floor = math.inf if stride == 1 else 1 / len(rows.y)
        inverses = np.array([pseudo_inverse(block, rows.x.dtype, floor) for block in blocks])
        self._solve = lambda gradient: np.einsum("kij,jk->ik", inverses, gradient.reshape(-1, len(inverses))).ravel()


def method_name(problem: Problem) -> str:
    return "proximal Newton" if problem.l1.any() else "Newton" if Preconditioner(problem).is_newton else "L-BFGS"


def quasi_newton(problem: Problem, start: Array) -> Iterator[Iterate]:
    dtype, is_lasso = problem.rows.x.dtype.name, problem.l1.any()
    weights = start if is_lasso else without_common_part(start, problem.shape.d_out)
    preconditioner, pairs = Preconditioner(problem), deque[tuple[Array, Array]](maxlen=MEMORY)
    sample_value_at_zero = math.inf
    if preconditioner.is_cheap and preconditioner.stride >= MIN_WARM_START_STRIDE and not start.any():
        weights, sample_value_at_zero = _fit_to_sample(problem, preconditioner.stride)
    loss, value, gradient = problem.evaluate(weights)
    # Enormous outputs have no curvature to follow. A warm start has them if its sample lacked a far outlier.
    doubtful = start.any() or not value < sample_value_at_zero
    if doubtful and not value <= (at_zero := problem.evaluate(0 * weights))[1]:
        yield Iterate(weights := 0 * weights, loss, 1.0)
        loss, value, gradient = at_zero
    least_unit, gain, rate, n_without_gain = 1e-6 * value or 1.0, 1.0, 1.0, 0
    for iteration in range(1, MAX_ITERATIONS + 1):
        if preconditioner.update(weights, gain, rate):
            pairs.clear()
        if is_lasso:
            hessian = preconditioner.hessian
            step = minimise_quadratic(hessian, hessian @ weights - gradient, problem.l1, weights) - weights
            descent = step @ hessian @ step
        else:
            step = -_two_loops(gradient, pairs, preconditioner)
            descent = -gradient @ step
        unit = max(value, least_unit)
        gain, last_gain, rounding = descent / unit, gain, ROUNDING[dtype] * unit
        # What this step leaves is about its gain, shrunk once more as it last shrank.
        if gain * np.clip(gain / last_gain, 1e-5, 1) <= _tolerance(problem) and not preconditioner.damping:
            yield Iterate(weights + step, loss, 1.0, is_last=True)
            return

        rate = 1.0
        while not (after := problem.evaluate(weights + rate * step))[1] <= value - 1e-4 * rate * descent + rounding:
            if (rate := rate * SHRINK) < MIN_RATE:
                after, rate = (loss, value, gradient), 0.0
                break
        n_without_gain = n_without_gain + 1 if after[1] > value - rounding else 0
        is_stuck = not (rate or preconditioner.n_rescues_left)
        is_last = is_stuck or n_without_gain == MAX_STEPS_WITHOUT_GAIN or iteration == MAX_ITERATIONS
        yield Iterate(weights := weights + rate * step, loss, rate, is_last)
        if is_last:
            return
        if step @ (after[2] - gradient) > 0:
            pairs.append((rate * step, after[2] - gradient))
        loss, value, gradient = after


def without_common_part(weights: Array, d_out: int) -> Array:
    """Adding the same to every class's weights changes no probability, and only adds to an L2 penalty."""
    by_class = weights.reshape(-1, d_out)
    return (by_class - by_class.mean(axis=1, keepdims=True)).ravel() if d_out > 1 else weights


def _fit_to_sample(problem: Problem, stride: int) -> tuple[Array, float]:
    """A rough start for a large table, and the sample's loss at zero."""
    sample = problem.on_rows(problem.rows.select(np.s_[::stride]))
    # A slight penalty restrains the levels that the sample separates by chance.
    sample = replace(sample, l2=np.maximum(sample.l2, problem.shape.matrix_mask() / len(sample.rows.y)))
    iterates = list(islice(quasi_newton(sample, np.zeros(problem.shape.n_weights)), WARM_START_STEPS))
    return iterates[-1].weights, iterates[0].loss


def _tolerance(problem: Problem) -> float:
    return TOLERANCE[problem.rows.x.dtype.name] * problem.shape.n_weights


def _two_loops(gradient: Array, pairs: deque[tuple[Array, Array]], preconditioner: Preconditioner) -> Array:
    """The gradient times the inverse Hessian that the pairs of a step and its change of the gradient imply."""
    factors = []
    for step, change in reversed(pairs):
        factors.append(step @ gradient / (step @ change))
        gradient = gradient - factors[-1] * change
    direction = preconditioner(gradient)
    if pairs and (size := pairs[-1][1] @ preconditioner(pairs[-1][1])) > 0:
        direction = direction * (pairs[-1][0] @ pairs[-1][1] / size)
    for (step, change), factor in zip(pairs, reversed(factors), strict=True):
        direction = direction + (factor - change @ direction / (step @ change)) * step
    return direction
