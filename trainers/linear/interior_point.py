"""Minimises a loss of two straight pieces by Mehrotra's interior-point method (Portnoy and Koenker, 1997).

Such a loss's gradient does not shrink towards the optimum, so this method needs none from the backend.
Each residual is `parts[0] − parts[1]`, both positive. Its dual variable lies between the slopes of the two pieces,
at the distances `slacks` from them. At the optimum, `parts * slacks` is zero.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.contract import WeightedRows
from tercet.trainers.linear.matrices import pseudo_inverse, weighted_products
from tercet.trainers.linear.problem import Problem
from tercet.trainers.member import Iterate
from tercet.trainers.shape import Shape, linear_gradient, linear_outputs

TOLERANCE = 1e-12  # of the duality gap, as a fraction of the objective
MAX_ITERATIONS = 300
SHORT_OF_BOUNDARY = 0.9995
ZERO = 1e-7  # under an L1 penalty, a weight below this fraction of the target's size is zero
SIGNS = np.array([[1.0], [-1.0]])


class _RowBlock:
    """Some rows with their variables. It keeps few numbers for each row, and reads the inputs anew for each use."""

    def __init__(self, shape: Shape, rows: WeightedRows, span: slice, slopes: Array, start: Array, size: float) -> None:
        self._shape, self._x, self._span, self._slopes = shape, rows.x, span, slopes[:, None]
        self._y, self._row_weights = rows.y[span], rows.row_weights[span]
        self._parts = np.maximum(SIGNS * self._residuals(self._x[self._span], start), 0) + size
        self._slacks = self._slopes * self._row_weights
        self.loss = 0.0  # at the weights of `linearise`
        self._change = self._dual_step = self._primal_error = np.zeros(0)

    def linearise(self, weights: Array) -> Array:
        """Its part of the Newton system for the predictor: the matrix, with the right-hand side as one more row."""
        x = self._x[self._span]
        residuals = self._residuals(x, weights)
        self.loss = float(np.vdot(self._slopes * self._row_weights, np.maximum(SIGNS * residuals, 0)))
        self._primal_error, self._change = residuals - self._parts[0] + self._parts[1], -self._parts * self._slacks
        return np.vstack([weighted_products(x, self._curvatures(), self._shape.intercept), self._right_side(x)])

    def correct(self, target_gap: float) -> Array:
        """Its part of the right-hand side for the corrector."""
        part_steps, slack_steps = self._steps()
        self._change = target_gap - self._parts * self._slacks - part_steps * slack_steps
        return self._right_side(self._x[self._span])

    def follow(self, step: Array) -> tuple[float, float]:
        """Finds its own steps from that of the weights. Gives the longest rates for the parts and for the slacks."""
        outputs = linear_outputs(self._shape, step, self._x[self._span])[:, 0]
        self._dual_step = self._curvatures() * (self._wanted() - outputs)
        part_steps, slack_steps = self._steps()
        return _longest_step(self._parts, part_steps), _longest_step(self._slacks, slack_steps)

    def gap(self) -> float:
        return float(np.vdot(self._parts, self._slacks))

    def gap_after(self, part_rate: float, slack_rate: float) -> float:
        part_steps, slack_steps = self._steps()
        return float(np.vdot(self._parts + part_rate * part_steps, self._slacks + slack_rate * slack_steps))

    def advance(self, rate: float) -> None:
        part_steps, slack_steps = self._steps()
        self._parts += rate * part_steps
        self._slacks += rate * slack_steps

    def _residuals(self, x: Array, weights: Array) -> Array:
        return np.asarray(self._y - linear_outputs(self._shape, weights, x)[:, 0])

    def _curvatures(self) -> Array:
        return np.asarray(1 / (self._parts / self._slacks).sum(axis=0))

    def _wanted(self) -> Array:
        """The step of the outputs that, to first order, adds `_change` to `parts * slacks`."""
        return np.asarray(self._primal_error - (SIGNS * self._change / self._slacks).sum(axis=0))

    def _right_side(self, x: Array) -> Array:
        duals = self._slopes[0] * self._row_weights - self._slacks[0]
        return linear_gradient(self._shape, x, (duals + self._curvatures() * self._wanted())[:, None])

    def _steps(self) -> tuple[Array, Array]:
        """Of the parts and of the slacks."""
        slack_steps = -SIGNS * self._dual_step
        return (self._change - self._parts * slack_steps) / self._slacks, slack_steps


def interior_point(problem: Problem, start: Array) -> Iterator[Iterate]:
    shape, rows, penalised = problem.shape, problem.rows, np.flatnonzero(problem.l1)
    slopes, size = problem.loss.values(-SIGNS, np.zeros(2)), np.abs(rows.y - np.median(rows.y)).mean()
    row_spans = list(spans(len(rows.y), block_rows(2 * shape.n_weights)))
    blocks = [_RowBlock(shape, rows, span, slopes, start, size) for span in row_spans]
    if len(penalised):  # an L1 penalty is the absolute error of one more row for each weight
        more = WeightedRows(np.eye(len(start))[penalised], np.zeros(len(penalised)), problem.l1[penalised])
        blocks.append(_RowBlock(Shape(len(start), intercept=False), more, slice(None), np.ones(2), start, size))

    weights, n_products = start, 2 * (len(rows.y) + len(penalised))
    for iteration in range(1, MAX_ITERATIONS + 1):
        step, rate = _predict_and_correct(blocks, problem.l2, weights, n_products)
        weights, loss = weights + rate * step, sum(block.loss for block in blocks[: len(row_spans)])
        for block in blocks:
            block.advance(rate)
        if sum(block.gap() for block in blocks) <= TOLERANCE * max(loss, 1e-3 * size) or iteration == MAX_ITERATIONS:
            if len(penalised):
                squares = sum(np.square(rows.x[span]).sum(axis=0) for span in row_spans) / len(rows.y)
                effects = np.abs(weights[penalised]) * np.sqrt(squares)[penalised]
                weights[penalised[effects < ZERO * size]] = 0
            yield Iterate(weights, loss, rate, is_last=True)
            return
        yield Iterate(weights, loss, rate)


def _predict_and_correct(blocks: list[_RowBlock], l2: Array, weights: Array, n_products: int) -> tuple[Array, float]:
    """The step of the weights and its rate. The blocks are left with their own steps."""

    def total(function: Callable[[_RowBlock], Array]) -> Array:
        return reduce(np.add, in_threads(function, blocks))

    def solve(right_side: Array) -> tuple[Array, Array]:
        step = inverse @ (right_side - 2 * l2 * weights)
        return step, np.min(list(in_threads(lambda block: block.follow(step), blocks)), axis=0)

    system = total(lambda block: block.linearise(weights))
    inverse = pseudo_inverse(system[:-1] + np.diag(2 * l2), np.float64)
    _, rates = solve(system[-1])
    gap = sum(block.gap() for block in blocks)
    centring = (sum(block.gap_after(*rates) for block in blocks) / gap) ** 3
    step, rates = solve(total(lambda block: block.correct(centring * gap / n_products)))
    return step, SHORT_OF_BOUNDARY * float(rates.min())


def _longest_step(positive: Array, steps: Array) -> float:
    """Up to 1, and no further than where a value reaches zero."""
    return 1 / max(1.0, float((-steps / positive).max()))
