"""Minimises a loss of two straight pieces by Mehrotra's interior-point method (Portnoy and Koenker, 1997).

Such a loss's gradient does not shrink towards the optimum, so this method needs none from the backend.
Each residual is `parts[0] − parts[1]`, both positive. Its dual variable lies between the slopes of the two pieces,
at the distances `slacks` from them. At the optimum, `parts * slacks` is zero.
"""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.linear.matrices import pseudo_inverse, weighted_products
from tercet.trainers.linear.problem import Problem
from tercet.trainers.member import Iterate

TOLERANCE = 1e-12  # of the duality gap, as a fraction of the objective
MAX_ITERATIONS = 300
SHORT_OF_BOUNDARY = 0.9995
ZERO = 1e-7  # under an L1 penalty, a weight below this fraction of the target's size is zero
SIGNS = np.array([[1.0], [-1.0]])


def interior_point(problem: Problem, start: Array) -> Iterator[Iterate]:
    rows, n_rows, penalised = problem.rows, len(problem.rows.y), np.flatnonzero(problem.l1)
    # An L1 penalty is the absolute error of one more row for each weight.
    x = np.ones((n_rows + len(penalised), len(start)))
    x[:n_rows, : problem.shape.d_in], x[n_rows:] = rows.x, np.eye(len(start))[penalised]
    y = np.append(rows.y, np.zeros(len(penalised)))
    slopes = problem.loss.values(-SIGNS, np.zeros(2))
    costs = np.hstack([np.outer(slopes, rows.row_weights), np.tile(problem.l1[penalised], (2, 1))])

    weights, slacks, size = start, costs, np.abs(y - np.median(rows.y)).mean()
    parts = np.maximum(SIGNS * (y - x @ weights), 0) + size
    for iteration in range(1, MAX_ITERATIONS + 1):
        residuals = y - x @ weights
        loss = float(np.vdot(costs[:, :n_rows], np.maximum(SIGNS * residuals[:n_rows], 0)))
        primal_error = residuals - parts[0] + parts[1]
        dual_error = (costs[0] - slacks[0]) @ x - 2 * problem.l2 * weights
        step, part_steps, slack_steps = _predict_and_correct(x, problem.l2, parts, slacks, primal_error, dual_error)
        rate = SHORT_OF_BOUNDARY * min(_longest_step(parts, part_steps), _longest_step(slacks, slack_steps))
        weights, parts, slacks = weights + rate * step, parts + rate * part_steps, slacks + rate * slack_steps
        if np.vdot(parts, slacks) <= TOLERANCE * max(loss, 1e-3 * size) or iteration == MAX_ITERATIONS:
            effects = np.abs(weights) * np.sqrt(np.einsum("nd,nd->d", x, x) / len(x))
            yield Iterate(np.where((problem.l1 > 0) & (effects < ZERO * size), 0, weights), loss, rate, is_last=True)
            return
        yield Iterate(weights, loss, rate)


def _predict_and_correct(
    x: Array, l2: Array, parts: Array, slacks: Array, primal_error: Array, dual_error: Array
) -> tuple[Array, Array, Array]:
    """The steps of the weights, the parts and the slacks."""
    row_weights, size = 1 / (parts / slacks).sum(axis=0), block_rows(4 * x.shape[1])
    spans = (slice(first, first + size) for first in range(0, len(x), size))
    products = sum(in_threads(lambda span: weighted_products(x[span], row_weights[span], False), spans))
    inverse = pseudo_inverse(products + np.diag(2 * l2), x.dtype)

    def newton_step(change: Array) -> tuple[Array, Array, Array]:
        """To first order, it adds `change` to `parts * slacks`."""
        wanted = primal_error - (SIGNS * change / slacks).sum(axis=0)
        step = inverse @ (dual_error + (row_weights * wanted) @ x)
        slack_steps = -SIGNS * (row_weights * (wanted - x @ step))
        return step, (change - parts * slack_steps) / slacks, slack_steps

    gaps = parts * slacks
    _, part_steps, slack_steps = newton_step(-gaps)
    predicted_parts = parts + _longest_step(parts, part_steps) * part_steps
    predicted_slacks = slacks + _longest_step(slacks, slack_steps) * slack_steps
    centring = (np.vdot(predicted_parts, predicted_slacks) / gaps.sum()) ** 3
    return newton_step(centring * gaps.mean() - gaps - part_steps * slack_steps)


def _longest_step(positive: Array, steps: Array) -> float:
    """Up to 1, and no further than where a value reaches zero."""
    return 1 / max(1.0, float((-steps / positive).max()))
