"""Finds the columns that tell a table's series apart, such as a store and a product."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tercet.data_modules.columns.levels import as_labels, count_spellings, in_order, merge_spellings
from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.effects.terms import Factor, NumberLevels
from tercet.data_modules.encoding.features import Levels
from tercet.data_modules.lookup import find_sorted
from tercet.data_modules.table import Array, Values

MAX_CANDIDATES, MAX_KEY_COLUMNS = 10, 3
MAX_SEARCHED_ROWS = 50_000
MIN_SERIES_ROWS = 2  # on average
# Columns are a key if this fraction of the rows differ in them or in time, and they fill this much of series × times.
LEAST_DISTINCT, LEAST_FILLED = 0.95, 0.25
LEAST_CONTINUED = 0.7  # of the latest fifth of the rows belong to series that began before
LEAST_EXPLAINED = 0.3


@dataclass(frozen=True, eq=False)
class Series:
    """Each combination of the factors' levels that training saw is a series. Without factors there is one."""

    factors: tuple[Factor, ...]
    keys: Array  # in order

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(factor.column for factor in self.factors)

    def numbers(self, columns: Mapping[str, Values], n_rows: int) -> Array:
        """The series of each row, or -1 for a new one."""
        codes = [factor.codes(columns[factor.column]) for factor in self.factors]
        return find_sorted(self.keys, _keys(self.factors, codes, n_rows))

    def name(self, number: int) -> str:
        codes = np.unravel_index(self.keys[number], [factor.n_codes for factor in self.factors])
        return ", ".join(
            f"{factor.column} = {_level(factor, code)}" for factor, code in zip(self.factors, codes, strict=True)
        )


@per_dataset
def find_series(dataset: Dataset) -> Series:
    """From the training rows. Under `data.group`, later rows belong to new groups, so series would not help."""
    assert dataset.splitter.times is not None
    rows = dataset.rows(TRAIN)
    order = np.argsort(dataset.splitter.times[rows], kind="stable")
    moments = np.unique(dataset.splitter.times[rows][order], return_inverse=True)[1]
    coded = {} if "group" in dataset.named else _candidates(dataset, rows)
    coded = {factor: codes[order] for factor, codes in coded.items()}

    def keys_of(factors: Sequence[Factor]) -> Array:
        return _keys(factors, [coded[factor] for factor in factors], len(rows))

    for n_columns in range(MAX_KEY_COLUMNS + 1):
        found = [factors for factors in combinations(coded, n_columns) if _is_key(keys_of(factors), moments)]
        if found:
            break
    factors = min(found, key=lambda factors: len(np.unique(keys_of(factors))), default=())
    if not factors and not dataset.target.classes:
        ranks = np.unique(dataset.y[rows][order], return_inverse=True)[1]
        explained = {factor: _explained(codes, ranks) for factor, codes in coded.items() if isinstance(factor, Levels)}
        if explained and max(explained.values()) > LEAST_EXPLAINED:
            factors = (max(explained, key=explained.__getitem__),)
    return Series(factors, np.unique(keys_of(factors)))


def _candidates(dataset: Dataset, rows: Array) -> dict[Factor, Array]:
    """Categories, and then whole numbers, with their codes in these rows."""
    names = [name for role in ("categorical", "numeric") for name in dataset.inputs if dataset.roles[name] == role]
    coded: dict[Factor, Array] = {}
    for name, values in dataset.gather(rows, [n for n in names if n != dataset.named["time"]][:100]).items():
        factor: Factor
        if dataset.roles[name] == "categorical":
            factor = Levels(
                name, tuple(in_order(merge_spellings(count_spellings(as_labels(values))))), False, False, ()
            )
        elif (np.asarray(values) % 1 == 0).all():
            factor = NumberLevels(name, None, np.unique(np.asarray(values)))
        else:
            continue
        if len(coded) < MAX_CANDIDATES and np.ptp(codes := factor.codes(values)) and codes.max() < len(rows) / 2:
            coded[factor] = codes
    return coded


def _is_key(keys: Array, moments: Array) -> bool:
    """Both are in the order of time."""
    series = np.unique(keys[-MAX_SEARCHED_ROWS:], return_inverse=True)[1]
    recent = moments[-len(series) :] - moments[-len(series)]
    n_distinct = len(np.unique(series * (recent[-1] + 1) + recent))
    return bool(
        n_distinct >= LEAST_DISTINCT * len(series)
        and n_distinct >= LEAST_FILLED * (series.max() + 1) * (recent[-1] + 1)
        and _continues(keys)
    )


def _continues(keys: Array) -> bool:
    earlier, later = np.split(keys, [len(keys) * 4 // 5])
    return bool(
        len(np.unique(keys)) <= len(keys) / MIN_SERIES_ROWS and np.isin(later, earlier).mean() >= LEAST_CONTINUED
    )


def _explained(codes: Array, ranks: Array) -> float:
    """The adjusted R² of a category whose levels take turns, as stores do in a list of sales and months do not."""
    if np.mean(codes[1:] != codes[:-1]) < 0.3 or not _continues(codes):
        return 0.0
    counts = np.bincount(codes)
    residuals = ranks - (np.bincount(codes, ranks) / np.maximum(counts, 1))[codes]
    return float(1 - residuals @ residuals / (len(codes) - np.count_nonzero(counts)) / ranks.var())


def _keys(factors: Sequence[Factor], codes: Sequence[Array], n_rows: int) -> Array:
    """One number for each combination of codes, or -1 if any of them is."""
    keys = np.zeros(n_rows, np.int64)
    for factor, column in zip(factors, codes, strict=True):
        keys = np.where((keys < 0) | (column < 0), -1, keys * factor.n_codes + column)
    return keys


def _level(factor: Factor, code: int) -> str:
    return (*factor.known, "(missing)")[code] if isinstance(factor, Levels) else f"{factor.values[code]:.0f}"
