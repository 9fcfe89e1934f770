"""The arithmetic of totals: how the numbers of suspected rows compare with the sums of the rows around them."""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.reading.part import Part
from tercet.data_modules.table import Array

_MAX_LEVELS = 6


class Comparison:
    """Of each suspect's numbers with the sums over some rows. All results have one entry for each suspect."""

    def __init__(self, numbers: Array, sums: Array, counts: Array) -> None:
        are_zero, numbers = numbers == 0, np.nan_to_num(numbers)
        given = numbers != 0

        def close(tolerance: float, factor: Array | int = 1) -> Array:
            found: Array = given & np.isclose(numbers * factor, sums, rtol=tolerance, atol=0)
            return found

        near_sum, near_mean, long_sum = close(0.01), close(0.005, counts) & (counts > 0), close(1e-6) & (counts > 4)
        self.n_numbers: Array = given.sum(axis=1)
        self.n_rows: Array = (given * counts).max(axis=1, initial=0)
        self.is_exact: Array = (close(1e-9) == given).all(axis=1) & (self.n_numbers > 0)
        self.is_near: Array = 2 * (near_sum | near_mean).sum(axis=1) > self.n_numbers  # but for rounding
        self.has_long_sum: Array = np.asarray(long_sum.any(axis=1))
        # Small whole numbers often agree by chance, and a whole mean may be a constant such as the group's year.
        is_fraction = numbers % 1 != 0
        weights = np.where(is_fraction | (np.abs(numbers) > 9), 2, numbers != 1)
        self.sum_proof: Array = (weights * (near_sum & (counts > 1))).sum(axis=1)
        self.mean_proof: Array = (near_mean & (counts > 1) & is_fraction).sum(axis=1)
        n_misses = ((given | (are_zero & (sums != 0))) & ~near_sum & ~near_mean).sum(axis=1)
        n_hits = (near_sum | (near_mean & is_fraction)).sum(axis=1)
        self.is_mean: Array = (near_mean == given).all(axis=1) & (self.n_numbers > 0) & (n_misses == 0)
        self.is_sum = (near_sum.any(axis=1) & (n_hits > n_misses)) | (long_sum & (np.abs(numbers) > 100)).any(axis=1)


class Sums:
    """The numbers of the suspected rows, and the sums of the runs of other rows between them, up to row `stop`."""

    def __init__(self, part: Part, suspects: Array, stop: int) -> None:
        names = [name for name, type_ in part.types.items() if type_.kind == "number"]
        self.suspects, self._numbers = suspects, np.zeros((len(suspects), len(names)))
        runs = np.zeros((2, len(suspects) + 1, len(names)))  # sums, and counts
        start = 0
        for piece in part.pieces(names):
            n_rows = min(piece.n_rows, stop - start)
            first, last = np.searchsorted(suspects, [start, start + n_rows])
            own = suspects[first:last] - start
            block = np.array([piece.columns[name][:n_rows] for name in names]).reshape(len(names), n_rows)
            counted = np.abs(block) < 1e150  # so that no sum overflows
            block[~counted] = 0
            self._numbers[first:last] = np.where(counted[:, own], block[:, own], np.nan).T
            block[:, own] = counted[:, own] = 0
            for total, cells in zip(runs, (block, counted), strict=True):
                total[first : last + 1] += np.add.reduceat(cells, np.append(0, own), axis=1, dtype=float).T
            if (start := start + n_rows) == stop:
                break
        self._before = np.cumsum(np.pad(runs, ((0, 0), (1, 0), (0, 0))), axis=1)
        # As formulas are in a workbook that was never opened.
        self.are_blank: Array = np.asarray(~np.nan_to_num(self._numbers).any(axis=1) & bool(names))

    def _against(self, first_runs: Array, end_runs: Array) -> Comparison:
        sums, counts = self._before[:, end_runs] - self._before[:, first_runs]
        return Comparison(self._numbers, sums, counts)

    def whole(self) -> Comparison:
        return self._against(np.array([0]), np.array([-1]))

    def sides(self) -> Iterator[list[Comparison]]:
        """With each suspect's groups above it, and then with its groups below it."""
        n_suspects = len(self.suspects)
        own = np.arange(1, n_suspects + 1)
        yield [self._against(first, own) for first in _group_starts(self.suspects)]
        yield [self._against(own, n_suspects + 1 - first[::-1]) for first in _group_starts(-self.suspects[::-1])]


def _group_starts(suspects: Array) -> Iterator[Array]:
    """For each level of nesting, the first run of each suspect's group.

    Run n lies above suspect n. Of subtotals that follow each other directly, each closes a wider group than the last.
    """
    places = np.arange(len(suspects))
    block_starts = np.maximum.accumulate(np.where(np.diff(suspects, prepend=suspects[:1]) == 1, 0, places))
    depths = places - block_starts
    for level in range(min(depths.max() + 1, _MAX_LEVELS)):
        opened = np.maximum.accumulate(np.append(0, np.where(depths >= level, places + 1, 0)))
        yield np.where(depths >= level, opened[block_starts], places + 1)
