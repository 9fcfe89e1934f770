"""Rows that are exactly the sum of other rows, and the odds against that being chance."""

import math
from collections.abc import Iterator

import numpy as np

from tercet.data_modules.table import Array

MAX_LEVELS = 6  # of subtotals within subtotals
_TOLERANCE = 1e-9
_TRIAL_ROWS = 5_000  # if so many first rows hold no subtotal, the later ones are not searched for any
_SAMPLED_GROUPS = 20


def exact_sums(numbers: Array, keys: Array, suspects: Array, min_odds: float) -> Array:
    """A mask of the `suspects` that sum the whole table, the rows with the same key, or the rows next to them."""
    is_data = np.ones(len(numbers), bool)
    for _ in range(MAX_LEVELS):  # once the subtotals are gone, their total is the sum of the rows that are left
        rows = np.flatnonzero(is_data)
        searches = _searches(numbers[rows], keys[:, rows], suspects[rows], min_odds)
        if (totals := next(filter(len, searches), None)) is None:
            break
        is_data[rows[totals]] = False
    return ~is_data


def _searches(numbers: Array, keys: Array, suspects: Array, min_odds: float) -> Iterator[Array]:
    """The positions of the totals under each way to group the rows."""
    n_rows = len(numbers)
    yield _group_totals(numbers, np.zeros(n_rows, int), suspects, min_odds)
    for key in keys:
        yield _group_totals(numbers, key, suspects, 10 * min_odds)
    trial = slice(_TRIAL_ROWS)
    if n_rows > _TRIAL_ROWS and not any(map(len, _searches(numbers[trial], keys[:0], suspects[trial], min_odds))):
        return
    for rows in (np.arange(n_rows), np.arange(n_rows)[::-1]):  # subtotals stand below or above their groups
        ordered, known = numbers[rows], np.nan_to_num(numbers[rows])
        for column in (known.sum(axis=1), *known.T[:10]):
            if (runs := _runs(column, suspects[rows])).any():  # all rows as one group were searched first
                yield rows[_group_totals(ordered, runs, suspects[rows], min_odds, are_runs=True)]


def _runs(column: Array, suspects: Array) -> Array:
    """A group for each row, such that a suspect shares one with the rows directly above that add up to it."""
    rows, before = np.arange(len(column)), np.append(0, np.cumsum(column[:-1]))
    order, slack = np.argsort(before), _TOLERANCE * np.abs(column)
    starts = order[np.minimum(np.searchsorted(before[order], before - column - slack), len(column) - 1)]
    ends = np.flatnonzero(suspects & (np.abs(before - before[starts] - column) < slack) & (starts < rows - 1))
    is_outermost = ends < np.append(np.minimum.accumulate(starts[ends][::-1])[-2::-1], len(column))
    if 2 * is_outermost.sum() < len(ends):  # a series such as Fibonacci's, in which each sum is added up again
        return rows
    return np.searchsorted(np.union1d(starts[ends[is_outermost]], ends[is_outermost] + 1), rows, "right")


def _group_totals(numbers: Array, groups: Array, suspects: Array, min_odds: float, are_runs: bool = False) -> Array:
    """The rows that sum the rest of their group, if they do so in the same columns and chance is no explanation."""
    known = np.nan_to_num(numbers)
    rest = np.column_stack([np.bincount(groups, column) for column in known.T])[groups] - known
    agrees = np.abs(rest - known) <= _TOLERANCE * np.abs(known)
    is_sum = agrees & (known != 0)
    if not len(rows := np.flatnonzero(suspects & is_sum.any(axis=1))):
        return rows
    rows = rows[np.argsort(is_sum[rows].sum(axis=1), kind="stable")][::-1]
    rows = rows[np.unique(groups[rows], return_index=True)[1]]  # the best of each group
    # Years, codes and rates do not add up.
    additive = 2 * is_sum[rows].sum(axis=0) > (known[rows] != 0).sum(axis=0)
    rows = rows[(agrees | np.isnan(numbers))[rows][:, additive].all(axis=1) & is_sum[rows][:, additive].any(axis=1)]
    n_additive, n_columns, sizes = int(additive.sum()), len(additive), np.bincount(groups)[groups[rows]]
    is_partial = 2 * sizes.sum() <= len(numbers)
    if not len(rows) or (is_partial and (n_additive < 2 or 2 * n_additive < n_columns)):
        return np.empty(0, int)
    # Each free choice makes a match likelier: of the columns, of each total's row, and of where its run starts.
    odds = -math.log(math.comb(n_columns, n_additive) * (1000 if is_partial else 1))
    seen: set[int] = set()  # a pattern that recurs, such as doses of 1, 2 and 3, is only one coincidence
    for row in rows[:: math.ceil(len(rows) / _SAMPLED_GROUPS)]:
        parts = np.abs(known[np.setdiff1d(np.flatnonzero(groups == groups[row]), row)])
        columns = [(abs(known[row, n]), parts[:, n]) for n in np.flatnonzero(additive & is_sum[row])]
        if new := {_count_steps(*column) for column in columns} - seen - {1}:
            size_ratio = min(total / cells.max() for total, cells in columns)  # data is seldom far above all the rest
            odds += math.log(max(1, size_ratio)) + sum(map(math.log, new))
        odds -= math.log(suspects.sum() / len(rows) * (len(parts) if are_runs else 1))
        seen |= new
    return rows if odds >= math.log(min_odds) else np.empty(0, int)


def _count_steps(total: float, parts: Array) -> int:
    """The total in units of the parts' common step: 30 is 3 steps for 10 and 20, but 30 steps for 13 and 17."""
    if (parts == total).any():  # a repeated value proves nothing
        return 1
    step = parts[parts > 0].min()
    while step > total / 1e7:  # Euclid's algorithm, with slack for rounded values
        remainders = np.abs(parts - np.round(parts / step) * step)
        if (remainders < step / 50).all():
            break
        step = remainders[remainders >= step / 50].min()
    return max(1, round(total / max(step, total / 1e7)))
