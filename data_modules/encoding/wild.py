"""Wild cells: typing errors and codes such as -999, told from the far end of a heavy tail."""

import re

import numpy as np

from tercet.data_modules.table import Array

# A wild value is at least so many times as far from the median as every ordinary one.
WILD_RATIO = 10.0
MOST_WILD_SHARE, MOST_CODE_SHARE = 0.15, 0.4
MIN_TAIL_VALUES = 8
# A tail as heavy as the ordinary values' has such a gap with a probability of about e to the minus this.
SURPRISE = 9.0
# Beyond this share of the rows, and a handful, far targets are a real group of rows, unless they are a code.
MOST_WILD_TARGETS, HANDFUL = 0.002, 4
_CODE = re.compile(r"-?9{2,}\.[09]+")


def ordinary_range(values: Array) -> tuple[float, float] | None:
    """The range outside which a value is wild. None where too few values differ from the median to tell."""
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    median = float(np.median(values))
    distances = np.sort(np.abs(values - median))[::-1]
    distances = distances[distances > 0]
    if len(distances) < MIN_TAIL_VALUES:
        return None
    logs, n_wild = np.log(distances), 0
    # Counts are mostly their median, so a few rows in a hundred can be a large share of the others.
    most_codes = min(int(MOST_CODE_SHARE * len(values)), len(logs) - MIN_TAIL_VALUES)
    most_others = max(1, int(MOST_WILD_SHARE * len(logs)))
    gaps = -np.diff(logs[: max(most_codes, most_others) + 1])
    for last in np.flatnonzero(gaps > np.log(WILD_RATIO)).tolist():
        tail = logs[last + 1 :][: max(MIN_TAIL_VALUES, len(logs) // 20)]
        hill_index = np.mean(tail - tail[-1])  # Hill's estimate of how heavy the tail is
        # Below the k-th largest value, a tail's gap is exponential with the mean hill_index / k.
        is_surprising = last < most_others and (last + 1) * gaps[last] > SURPRISE * hill_index
        if is_surprising or _are_codes(values[np.abs(values - median) >= distances[last]]).all():
            n_wild = last + 1
    reach = WILD_RATIO * float(distances[n_wild])
    return median - reach, median + reach


def is_wild(values: Array, ordinary: tuple[float, ...] | None) -> Array:
    return (values < ordinary[0]) | (values > ordinary[1]) if ordinary else np.zeros(len(values), dtype=bool)


def wild_targets(y: Array) -> Array:
    """A mask. Leaving out a target changes the mean, so only lone cells and codes of nines count."""
    wild = is_wild(y, ordinary_range(y))
    if wild.sum() <= max(HANDFUL, MOST_WILD_TARGETS * len(y)):
        return wild
    wild[wild] = _are_codes(y[wild])
    return wild


def _are_codes(values: Array) -> Array:
    """A mask of those that are all nines, such as -999."""
    return np.isin(values, [value for value in np.unique(values).tolist() if _CODE.fullmatch(str(value))])
