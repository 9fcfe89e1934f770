"""Categories: which spellings are one level, and in what order levels stand."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from tercet.data_modules.table import Array, Labels, Values, fold

_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.0*)?")


@lru_cache(maxsize=2**16)
def level_key(level: str) -> str:
    """Levels with one key are one level. Spreadsheets turn 007 into 7, and pandas turns 7 into 7.0."""
    whole = _WHOLE_NUMBER.fullmatch(level)
    return whole[1] + whole[2] if whole else fold(level)


def as_labels(values: Values) -> Labels:
    """Any column as categories."""
    if isinstance(values, Labels):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    levels = [str(value).removesuffix(".0") for value in distinct[~np.isnan(distinct)]]
    return Labels(np.where(np.isnan(values), -1, codes).astype(np.int32), levels)


def count_spellings(labels: Labels) -> Counter[str]:
    counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]
    spellings: Counter[str] = Counter()
    for code in np.flatnonzero(counts).tolist():
        spellings[labels.levels[code]] += int(counts[code])
    return spellings


def merge_spellings(spellings: Mapping[str, int]) -> Counter[str]:
    """The rows of each level, under its most common spelling."""
    shown: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        counts[shown.setdefault(level_key(spelling), spelling)] += count
    return counts


def in_order(levels: Iterable[str]) -> list[str]:
    """Numbers by size; anything else alphabetically, whatever its letter case."""
    levels = sorted(levels, key=level_key)
    try:
        return sorted(levels, key=float)
    except ValueError:
        return levels


def positions_of(levels: Sequence[str]) -> dict[str, int]:
    return {level_key(level): position for position, level in enumerate(levels)}


def locate(labels: Labels, positions: Mapping[str, int], unseen: int, missing: int) -> Array:
    """Each row's position among known levels."""
    lookup = np.array([*(positions.get(level_key(level), unseen) for level in labels.levels), missing])
    located: Array = lookup[labels.codes]
    return located
