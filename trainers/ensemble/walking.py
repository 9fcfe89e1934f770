"""Walks rows down the trees of a `Forest`, in compiled code."""

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import kernel

TILE_ROWS = 64  # that step together, so that the processor need not wait for any one of them


@kernel
def add_leaves(
    x: Array,
    roots: Array,
    depths: Array,
    places: Array,
    columns: Array,
    thresholds: Array,
    children: Array,
    values: Array,
    sums: Array,
) -> None:
    nodes = np.empty(TILE_ROWS, np.uint32)
    for first in range(0, len(x), TILE_ROWS):
        tile = x[first : first + TILE_ROWS]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for i in range(len(tile)):
                    node = nodes[i]
                    nodes[i] = children[np.uint32(2 * node + (tile[i, columns[node]] > thresholds[node]))]
            for i in range(len(tile)):
                sums[places[tree], first + i] += values[nodes[i]]
