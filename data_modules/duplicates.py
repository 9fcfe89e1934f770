"""Finds rows that are equal cell for cell."""

from collections.abc import Mapping

import numpy as np

from tercet.data_modules.columns.levels import level_key
from tercet.data_modules.lookup import find_sorted
from tercet.data_modules.table import Array, Labels, Values, distinct_texts

ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def row_fingerprints(columns: Mapping[str, Values], y: Array) -> Array:
    """A 64-bit hash of each row's cells and target. It holds within one process only."""
    hashes = np.zeros(len(y), np.uint64)
    for values in (*columns.values(), y):
        if isinstance(values, Labels):
            texts, codes = distinct_texts(values)
            values = np.array([*(hash(level_key(text)) for text in texts), 0], np.int64)[codes]
        hashes ^= values.view(np.uint64)
        hashes ^= hashes >> 32  # a number's information lies in its high bits, and a product carries only upwards
        hashes *= ODD_MULTIPLIER
    return hashes


def count_duplicates(known: Array, asked: Array) -> int:
    """How many of the `asked` fingerprints are among the `known`."""
    return int(np.count_nonzero(find_sorted(np.sort(known), np.sort(asked)) >= 0))
