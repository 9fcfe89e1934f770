"""Which rows are held out: at random, by class, by group or by time."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import DataError


@dataclass(frozen=True)
class Splitter:
    """Each array has a value for every row to divide. Time comes before groups, and groups before classes."""

    seed: int
    classes: Array | None = None
    groups: Array | None = None
    times: Array | None = None

    def hold_out(self, rows: Array, share: float) -> Array:
        """About `share` of `rows`. A plain split takes the rows that scikit-learn's `train_test_split` does."""
        n_held = math.ceil(share * len(rows))
        if not n_held:
            return rows[:0]
        if self.times is not None or self.groups is not None:
            units = self._units(rows)
            rows_from = np.cumsum(np.bincount(units)[::-1])[::-1]
            if len(rows_from) < 2:
                raise DataError(f"{self._setting} has only one value, so no rows can be held out.")
            first_held = 1 + int(np.argmin(np.abs(rows_from[1:] - n_held)))
            held: Array = rows[units >= first_held]
            return held
        shuffled = self._shuffled(rows)
        if self.classes is None:
            return shuffled[:n_held]
        classes = self.classes[shuffled].astype(np.intp)
        order = np.argsort(classes, kind="stable")
        counts = np.bincount(classes)
        place_in_class = np.arange(len(rows)) - (np.cumsum(counts) - counts)[classes[order]]
        return shuffled[order[place_in_class < _quotas(counts, n_held)[classes[order]]]]

    def blocks(self, rows: Array, n_blocks: int) -> Array:
        """A block number for each of `rows`. Blocks are of about one size, and in order of time if there is one."""
        blocks = np.empty(len(rows), dtype=np.int32)
        if self.times is not None or self.groups is not None:
            units = self._units(rows)
            sizes = np.bincount(units)
            if len(sizes) < n_blocks:
                raise DataError(f"{self._setting} has {len(sizes)} values in the training rows; {n_blocks} are needed.")
            # Each block starts near its share of the rows, and holds at least one unit.
            spare = np.searchsorted(np.cumsum(sizes) - sizes / 2, np.arange(n_blocks) * len(rows) / n_blocks)
            spare = np.minimum(np.maximum.accumulate(spare - np.arange(n_blocks)), len(sizes) - n_blocks)
            blocks[:] = np.searchsorted(spare + np.arange(n_blocks), units, side="right") - 1
            return blocks
        if len(rows) < n_blocks:
            raise DataError(f"Too few rows: {len(rows)} training rows cannot fill {n_blocks} folds.")
        order = self._shuffled(np.arange(len(rows)))
        if self.classes is not None:
            order = order[np.argsort(self.classes[rows[order]], kind="stable")]
        blocks[order] = np.arange(len(rows)) % n_blocks
        return blocks

    def inner_folds(self, rows: Array, most: int) -> Array:
        """Each row's fold within one fit. Effects, networks and trees share them, or one would leak into the next."""
        return self.blocks(rows, min(most, self.n_units(rows)))

    def folds(self, rows: Array, n_folds: int) -> tuple[Array, list[tuple[list[int], int]]]:
        """Each row's block, and for each fold the blocks to train on and the one to score. No fold sees the future."""
        if self.times is not None:
            return self.blocks(rows, n_folds + 1), [(list(range(fold + 1)), fold + 1) for fold in range(n_folds)]
        folds = [([block for block in range(n_folds) if block != fold], fold) for fold in range(n_folds)]
        return self.blocks(rows, n_folds), folds

    def n_units(self, rows: Array) -> int:
        """How many parts `rows` can be divided into at most."""
        return len(rows) if self.times is None and self.groups is None else int(self._units(rows).max()) + 1

    @property
    def _setting(self) -> str:
        return "data.group" if self.groups is not None else "data.time"

    def _shuffled(self, rows: Array) -> Array:
        shuffled = rows.copy()
        np.random.RandomState(self.seed).shuffle(shuffled)
        return shuffled

    def _units(self, rows: Array) -> Array:
        """Numbers from 0 for the sets of rows that stay together. The highest are held out first."""
        if self.groups is None:
            assert self.times is not None
            return np.unique(self.times[rows], return_inverse=True)[1]
        distinct, groups = np.unique(self.groups[rows], return_inverse=True)
        ranks = self._shuffled(np.arange(len(distinct)))
        if self.times is not None:
            latest = np.full(len(distinct), -np.inf)
            np.maximum.at(latest, groups, self.times[rows])
            ranks = np.argsort(np.lexsort((ranks, latest)))
        units: Array = ranks[groups]
        return units


def as_times(values: Array) -> Array:
    """Numbers as they are, and dates in seconds since 1970. NaN stands for a missing one."""
    return np.where(np.isnan(values), np.nan, values.astype(np.float64))


def _quotas(counts: Array, n_held: int) -> Array:
    """How many rows of each class to hold out: in proportion, but never a class's last row."""
    exact = counts * n_held / counts.sum()
    most = np.maximum(counts - 1, 0)
    quotas: Array = np.minimum(exact.astype(np.intp), most)
    by_remainder = np.argsort(quotas - exact, kind="stable")
    quotas[by_remainder[(quotas < most)[by_remainder]][: n_held - quotas.sum()]] += 1
    return quotas
