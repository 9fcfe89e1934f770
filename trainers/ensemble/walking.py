"""Walks rows down the trees of a `Forest`, in compiled code."""

from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled, kernel


@kernel
def add_leaves(
    bins: Array, roots: Array, places: Array, columns: Array, limits: Array, children: Array, values: Array, sums: Array
) -> None:
    """Each cut in turn moves on the rows that stand at it. On vectors of bytes, that beats following each row.

    `bins` is (columns, rows). A row takes the second child if its bin lies above the cut's limit.
    """
    nodes = np.empty(bins.shape[1], np.uint8)  # counted from the root
    for tree in range(len(roots)):
        root, total = roots[tree], sums[places[tree]]
        nodes[:] = 0
        for cut in range(root, len(columns)):
            here, left, right = (
                np.uint8(cut - root),
                np.uint8(children[cut, 0] - root),
                np.uint8(children[cut, 1] - root),
            )
            if left == here:
                break
            _pass_cut(nodes, bins[columns[cut]], limits[cut], here, left, right)
        leaves = values[root:]
        for i in range(len(nodes)):
            total[i] += leaves[nodes[i]]


@compiled
def _pass_cut(nodes: Array, bins: Array, limit: Any, here: Any, left: Any, right: Any) -> None:
    for i in range(len(nodes)):
        node, below = nodes[i], right if bins[i] > limit else left
        nodes[i] = max(node, below if node == here else np.uint8(0))  # a conditional store would not be vectorised
