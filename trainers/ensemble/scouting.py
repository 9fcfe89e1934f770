"""A quick look at a table with a few boosted trees, which are then thrown away.

Networks are slow to ignore a useless column and to find a sharp threshold, and trees do both at once. So an ensemble's
members are told which columns the trees gained from, and where they cut.
"""

from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled, kernel

N_TREES = 40
DEPTH = 4
RATE = 0.3
MIN_LEAF_ROWS = 8
# The best of many cuts gains about this many noise variances by chance alone.
CHANCE_GAIN = 12.0


@dataclass(frozen=True)
class Cuts:
    """Each distinct cut `x[:, column] > threshold`, with its gain beyond chance."""

    columns: Array
    thresholds: Array
    gains: Array


def find_cuts(x: Array, targets: Array, weight: Array) -> Cuts:
    """`targets` are (rows, outputs). Each tree fits the output with the most left to explain."""
    columns = np.ascontiguousarray(x.T, dtype=np.float32)
    order = np.argsort(columns, axis=1, kind="stable").astype(np.int32)
    ordered = np.take_along_axis(columns, order, axis=1)
    weight = weight / weight.mean()
    residuals = np.ascontiguousarray((targets - np.average(targets, axis=0, weights=weight)).T)
    found = np.zeros((N_TREES, 2**DEPTH, 3))
    for cuts in found:
        own = residuals[np.argmax(residuals**2 @ weight)]
        _grow(columns, order, ordered, own, weight, cuts)
        cuts[:, 2] -= CHANCE_GAIN * np.average(own**2, weights=weight)
    kept = found[found[..., 2] > 0]
    distinct, which = np.unique(kept[:, :2], axis=0, return_inverse=True)
    return Cuts(distinct[:, 0].astype(np.intp), distinct[:, 1], np.bincount(which.ravel(), kept[:, 2], len(distinct)))


@kernel
def _grow(columns: Array, order: Array, ordered: Array, residuals: Array, weight: Array, cuts: Array) -> None:
    """One tree, level by level. Node i has children 2i and 2i + 1, and `cuts[i]` gets (column, threshold, gain)."""
    n_nodes = 2 * len(cuts)
    node = np.ones(len(residuals), np.int32)
    total, left = np.zeros((n_nodes, 3)), np.zeros((n_nodes, 3))  # weighted residuals, weights, rows
    last = np.zeros(n_nodes)
    for depth in range(DEPTH + 1):
        total[:] = 0
        for row in range(len(node)):
            _add(total, node[row], residuals[row], weight[row])
        for column in range(len(columns) if depth < DEPTH else 0):
            left[:] = 0
            for place in range(len(node)):
                row, value = order[column, place], ordered[column, place]
                at = node[row]
                if value > last[at] and MIN_LEAF_ROWS <= left[at, 2] <= total[at, 2] - MIN_LEAF_ROWS:
                    excess = left[at, 0] * total[at, 1] - total[at, 0] * left[at, 1]
                    spread = total[at, 1] * left[at, 1] * (total[at, 1] - left[at, 1])
                    if spread > 0 and excess * excess > cuts[at, 2] * spread:
                        cuts[at, 0], cuts[at, 1], cuts[at, 2] = column, (value + last[at]) / 2, excess * excess / spread
                last[at] = value
                _add(left, at, residuals[row], weight[row])
        for row in range(len(node)):
            at = node[row]
            if depth < DEPTH:
                node[row] = 2 * at + (columns[int(cuts[at, 0]), row] > cuts[at, 1] and cuts[at, 2] > 0)
            else:
                residuals[row] -= RATE * total[at, 0] / total[at, 1]


@compiled
def _add(sums: Array, node: int, residual: float, weight: float) -> None:
    sums[node, 0] += weight * residual
    sums[node, 1] += weight
    sums[node, 2] += 1
