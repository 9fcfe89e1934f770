"""Finds out whether a model without a penalty has an optimum.

It has none if weights can grow for ever and only gain: where a line separates some class from others, or, under a log
link, some rows whose targets are all zero from the rest.
"""

import math
from itertools import count

import numpy as np

from tercet.data_modules.disk_array import Inputs, in_blocks
from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.table import Array
from tercet.trainers.linear.matrices import eigen_directions
from tercet.trainers.linear.path import Path
from tercet.trainers.linear.problem import MAX_DENSE_WEIGHTS, Problem

# With more rows for each column in every class, a separation is the truth about the table rather than luck.
LUCKY_ROWS = 20


def is_separable(path: Path) -> bool:
    """`path` is that of the model without a penalty."""
    problem = path.problem
    shape, rows = problem.shape, problem.rows
    if not problem.loss.for_classes:
        return problem.loss.link == "log" and shape.intercept and _one_column_separates(rows.x, rows.y > 0, [True])
    counts = np.bincount(rows.y.astype(np.intp), minlength=max(shape.d_out, 2))
    if shape.intercept and _one_column_separates(rows.x, rows.y, np.flatnonzero(counts).tolist()):
        return True
    if counts.min() > LUCKY_ROWS * shape.d_in:
        return False
    if separates_completely(path):
        return True
    curvatures = problem.loss.second_derivatives(rows.outputs(shape, path.optimum), rows.y)
    if curvatures.min() > problem.saturation:
        return False
    # A far outlier is saturated too, but the other rows still hold every weight in place.
    return shape.n_weights > MAX_DENSE_WEIGHTS or _rank(problem, path.optimum) < _rank(problem, 0 * path.optimum)


def separates_completely(path: Path) -> bool:
    """Follows the path until its loss is so low that every row's class must be right, or else to its end."""
    all_right = math.log(2) * path.problem.rows.row_weights.min() if path.problem.loss.for_classes else -math.inf
    last = next(iterate for iterate in map(path.iterate, count()) if iterate.is_last or iterate.loss < all_right)
    return bool(last.loss < all_right)


def _rank(problem: Problem, weights: Array) -> int:
    hessian = problem.hessian(weights, problem.rows, problem.loss.second_derivatives, problem.saturation)
    return int(np.count_nonzero(eigen_directions(hessian, problem.rows.x.dtype)[0]))


def _one_column_separates(x: Inputs, y: Array, classes: list[int]) -> bool:
    """Such as a level that never comes with some class: all of that class lie at one end of the column."""
    first_rows = x[np.array([np.argmax(y == label) for label in classes])]
    # Only columns that are constant within some class are in doubt, and the first few rows clear most.
    doubtful = np.ones(first_rows.shape, dtype=bool)
    for span in spans(len(y), block_rows(4 * x.shape[1])):
        for place in np.flatnonzero(doubtful.any(axis=1)):
            doubtful[place] &= (x[span][y[span] == classes[place]] == first_rows[place]).all(axis=0)
    if not doubtful.any():
        return False
    extremes = np.array([(block.min(axis=0), block.max(axis=0)) for _, block in in_blocks(x)])
    low, high = extremes.min(axis=(0, 1)), extremes.max(axis=(0, 1))
    return bool((doubtful & (low < high) & ((first_rows == low) | (first_rows == high))).any())
