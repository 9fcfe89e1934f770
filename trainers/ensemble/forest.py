"""Boosted trees as arrays. Predicting with them does not need the library that grew them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads

ROWS_AT_ONCE = 4096
MAX_NODES = 256  # of a tree: the walk counts them in a byte
COST_OF_LEVEL = 20  # of a tree, in multiplications


@dataclass(frozen=True, eq=False)
class Forest:
    """Each member is a sum of trees. A row goes to a node's second child if its column lies above the threshold.

    A tree's nodes are its cuts, each after its parent, and then its leaves. A leaf is its own child.
    """

    start: Array  # (members, d_out): the outputs before any tree
    # For each tree:
    roots: Array
    depths: Array
    places: Array  # member · d_out + output
    # For each node:
    columns: Array
    thresholds: Array  # float32, as the rows were in training
    children: Array  # (nodes, 2)
    values: Array  # of leaves

    def __post_init__(self) -> None:
        # Compiled code does not check its indices.
        n_nodes, n_trees = len(self.columns), len(self.roots)
        sizes = (len(self.thresholds), len(self.values), *self.children.shape, len(self.depths), len(self.places))
        limits = ((self.roots, n_nodes), (self.children, n_nodes), (self.places, self.start.size))
        if sizes != (n_nodes, n_nodes, n_nodes, 2, n_trees, n_trees) or not all(
            indices.dtype == np.uint32 and (indices < limit).all() for indices, limit in limits
        ):
            raise ValueError("its trees do not fit together")

    @property
    def n_members(self) -> int:
        return len(self.start)

    @property
    def cost(self) -> float:
        return COST_OF_LEVEL * float(self.depths.sum())

    def select(self, members: Array) -> "Forest":
        d_out = self.start.shape[1]
        member, output = np.divmod(self.places, d_out)
        trees = np.isin(member, members)
        places = (np.searchsorted(members, member[trees]) * d_out + output[trees]).astype(np.uint32)
        return replace(
            self, start=self.start[members], roots=self.roots[trees], depths=self.depths[trees], places=places
        )

    @cached_property
    def _bins(self) -> tuple[dict[int, Array], Array, Array]:
        """The thresholds of each column in order; and for each node, the places of its column and its threshold."""
        used, columns, counts = np.unique(self.columns, return_inverse=True, return_counts=True)
        edges, limits = {}, np.zeros(len(columns), np.intp)
        for column, nodes in zip(used.tolist(), np.split(np.argsort(columns), counts.cumsum()), strict=False):
            edges[column], limits[nodes] = np.unique(self.thresholds[nodes], return_inverse=True)
        return edges, columns, limits.astype(np.min_scalar_type(limits.max(initial=0) + 1))

    def outputs(self, x: Array) -> Array:
        from tercet.trainers.ensemble.walking import add_leaves  # brings numba

        if self.columns.dtype != np.uint32 or self.columns.max(initial=0) >= x.shape[1]:
            raise ValueError("its trees read other columns than it has")
        edges, columns, limits = self._bins
        values = np.pad(self.values, (0, MAX_NODES))  # so that even a damaged tree reads nothing beyond them

        def predict_piece(piece: Array) -> Array:
            sums, bins = (
                np.repeat(self.start.reshape(-1, 1), len(piece), axis=1),
                np.empty((len(edges), len(piece)), limits.dtype),
            )
            for row, (column, thresholds) in zip(bins, edges.items(), strict=True):
                row[:] = np.searchsorted(thresholds, piece[:, column].astype(np.float32))
            add_leaves(bins, self.roots, self.places, columns, limits, self.children, values, sums)
            return sums

        sums = np.hstack(list(in_threads(predict_piece, np.array_split(x, -(-len(x) // ROWS_AT_ONCE)))))
        return sums.reshape(*self.start.shape, len(x)).transpose(0, 2, 1)


def join_forests(forests: Sequence[Forest]) -> Forest:
    """One with the members of all."""

    def joined(name: str, sizes: Sequence[int] | None = None) -> Array:
        """Indices are moved on by the sizes of the forests before."""
        arrays = [getattr(forest, name) for forest in forests]
        if sizes:
            arrays = [array + sum(sizes[:number]) for number, array in enumerate(arrays)]
        return np.concatenate(arrays)

    n_nodes, n_outputs = [len(forest.columns) for forest in forests], [forest.start.size for forest in forests]
    trees = joined("roots", n_nodes), joined("depths"), joined("places", n_outputs)
    nodes = joined("columns"), joined("thresholds"), joined("children", n_nodes), joined("values")
    return Forest(joined("start"), *trees, *nodes)
