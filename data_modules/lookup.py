"""Finds values among known ones, and marks what was found in a sparse matrix."""

from typing import Any

import numpy as np

from tercet.data_modules.table import Array


def find_sorted(known: Array, values: Array) -> Array:
    """Each value's place among the sorted `known` ones, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[places] == values, places, -1)


def indicators(rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None) -> Any:
    """A sparse matrix with the values in these cells. Without values it is a mask, which marks each cell once."""
    from scipy import sparse

    cells = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), dtype=bool) if values is None else values, cells), shape)


def one_hot(codes: Array, width: int, values: Array | None = None) -> Any:
    """In float32, with each row's value, or 1, in the column of its code. A code of -1 has none."""
    rows = np.flatnonzero(codes >= 0)
    values = np.ones(len(rows), np.float32) if values is None else values[rows].astype(np.float32)
    return indicators(rows, codes[rows], (len(codes), width), values)
