"""Finds out whether a classifier without a penalty has an optimum. If a line separates some class, it has none."""

import numpy as np

from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.trainers.linear.newton import Newton
from tercet.trainers.losses import Loss
from tercet.trainers.shape import Shape

# With more rows for each column in every class, a separation is the truth about the table rather than luck.
LUCKY_ROWS = 20
# Towards an optimum, Newton's steps shrink. Where there is none, each moves some logit by about 1.
SETTLED = 0.1
MAX_STEPS = 40


def is_separable(loss: Loss, shape: Shape, rows: Rows, row_weights: Array) -> bool:
    counts = np.bincount(rows.y.astype(np.intp), minlength=max(shape.d_out, 2))
    if shape.intercept and _one_column_separates(rows, np.flatnonzero(counts)):
        return True
    if counts.min() > LUCKY_ROWS * shape.d_in:
        return False
    weights, no_penalty = np.zeros(shape.n_weights), np.zeros(shape.n_weights)
    newton = Newton(loss, shape, rows, row_weights, no_penalty)
    for _ in range(MAX_STEPS):
        step = newton.step(weights)
        if step.largest_change() < SETTLED:
            return False
        if step.arrived:
            break
        weights = weights - step.rate * step.direction
    return True


def _one_column_separates(rows: Rows, classes: Array) -> bool:
    """Such as a level that never comes with some class: all of that class lie at one end of the column."""
    size = block_rows(4 * rows.x.shape[1])
    first_rows = rows.x[[np.argmax(rows.y == label) for label in classes]]
    # Only columns that are constant within some class are in doubt, and the first few rows clear most.
    doubtful = np.ones(first_rows.shape, dtype=bool)
    for start in range(0, len(rows.y), size):
        x, y = rows.x[start : start + size], rows.y[start : start + size]
        for place in np.flatnonzero(doubtful.any(axis=1)):
            doubtful[place] &= (x[y == classes[place]] == first_rows[place]).all(axis=0)
    for column in np.flatnonzero(doubtful.any(axis=0)):
        low, high = rows.x[:, column].min(), rows.x[:, column].max()
        if low < high and np.isin(first_rows[doubtful[:, column], column], (low, high)).any():
            return True
    return False
