"""Rows of totals and subtotals: those that say so and roughly add up, and those that add up exactly."""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.reading.arrays import distinct_texts, lengths, matches, spread
from tercet.data_modules.reading.chunking import rechunk
from tercet.data_modules.reading.layout.sums import MAX_LEVELS, exact_sums
from tercet.data_modules.reading.limits import CHUNK_CELLS
from tercet.data_modules.reading.part import Part
from tercet.data_modules.table import Array

_TRIAL_LABELS = 30  # if the first so many labelled rows are no subtotals, the rest of the table is not added up
_SHEET_ROWS = 2000
_LABEL_FIELDS = [("row", int), ("column", object), ("says_mean", bool), ("says_subtotal", bool)]
_SUBTOTAL = r"sub[- ]?totals?|sous[- ]total|zwischensumme|소 ?계|小[計计]"
_MEAN = r"average|avg|mean|mittelwert|평균"
_SUM = r"totals?|sum|summe|ergebnis|합 ?계|요약|合[計计]"
_LABEL = (
    rf"(?i)^((.* )?({_SUBTOTAL}|{_MEAN}|{_SUM})|(grand )?totals?\b.*|({_SUBTOTAL}|summe)[ :].*|gesamt\w*|insgesamt"
    r"|totaal|totale|totaux|suma|soma|somme|итого( .*)?|всего|all|overall|총 ?계|총합계?|계|전체|总计|総計)[.:]?$"
)


def total_rows(part: Part) -> Array:
    """The positions of the totals. A firm named Total stays, because its numbers add up to nothing."""
    may_have_totals = part.source.is_typed_by_hand or _may_come_from_a_sheet(part)
    if part.n_rows < 3 or part.request.options.keep_totals or not may_have_totals:
        return np.empty(0, int)
    labels, is_bare = _labels(part)
    is_total = np.zeros(part.n_rows, bool)
    is_total[_subtotals(part, labels)] = True
    is_total[_totals_at_the_edges(part, labels, is_total)] = True
    if part.n_rows * len(part.types) <= CHUNK_CELLS:  # exact sums are sought in memory
        numbers = np.concatenate(list(_number_blocks(part)))[:, :30]
        keys = _keys(part)
        # A row with a label such as Total, or with no word at all, needs less proof than one that looks like data.
        stands_out = is_bare | np.isin(np.arange(part.n_rows), labels["row"][~labels["says_mean"]])
        for suspects, min_odds in ((stands_out, 5), (np.ones(part.n_rows, bool), 250)):
            rows = np.flatnonzero(~is_total)
            if numbers.size and suspects[rows].any():
                is_total[rows] = exact_sums(numbers[rows], keys[:, rows], suspects[rows], min_odds)
    return np.flatnonzero(is_total)


def _may_come_from_a_sheet(part: Part) -> bool:
    """A small frame or Parquet file with labels may. In prediction its caller counts on each row."""
    has_labels = any(type_.kind == "text" for type_ in part.types.values())
    return has_labels and part.n_rows <= _SHEET_ROWS and part.request.for_training


def _labels(part: Part) -> tuple[Array, Array]:
    """The rows with a cell such as Total, and a mask of the rows without a word, in the first columns of words."""
    names = [name for name in part.source.names if name not in part.source.kinds]
    names = [name for name in names if name not in part.evidence or part.evidence[name].words][:5]
    found, is_bare, start = [np.empty(0, _LABEL_FIELDS)], np.full(part.n_rows, bool(names)), 0
    for batch in part.batches(names) if names else ():
        for name, column in batch.columns.items():
            texts, codes = distinct_texts(column)
            is_bare[start : start + len(codes)] &= spread(lengths(texts) == 0, codes, True)
            if (rows := np.flatnonzero(spread(matches(texts, _LABEL), codes, False))).size:
                says = [matches(texts, f"(?i){word}")[codes[rows]] for word in (_MEAN, _SUBTOTAL)]
                found.append(np.rec.fromarrays([start + rows, np.full(len(rows), name, object), *says], _LABEL_FIELDS))
        start += len(batch.lines)
    labels = np.concatenate(found)
    return labels[np.unique(labels["row"], return_index=True)[1]], is_bare


def _number_blocks(part: Part) -> Iterator[Array]:
    """The columns of numbers, in blocks of (rows, columns). What could overflow a sum counts as missing."""
    names = [name for name, type_ in part.types.items() if type_.kind == "number"]
    for piece in part.pieces(names):
        block = np.array([piece.columns[name] for name in names]).reshape(len(names), piece.n_rows).T
        yield np.where(np.abs(block) < 1e150, block, np.nan)


def _keys(part: Part) -> Array:
    """A code for each cell of the first columns. There may be a total for each of their values, as for each year."""
    names = part.source.names[:3]
    (whole,) = rechunk(part.pieces(names), part.n_rows)
    columns = (it if isinstance(it, np.ndarray) else distinct_texts(it)[1] for it in whole.columns.values())
    return np.array([np.unique(column, return_inverse=True)[1] for column in columns])


class _Ledger:
    """The numbers of some labelled rows, and the sums of the runs of other rows between them, up to row `stop`."""

    def __init__(self, part: Part, rows: Array, stop: int) -> None:
        n_columns = sum(type_.kind == "number" for type_ in part.types.values())
        self.numbers, runs = np.zeros((len(rows), n_columns)), np.zeros((2, len(rows) + 1, n_columns))
        start = 0
        for block in _number_blocks(part):
            block = block[: stop - start]
            first, last = np.searchsorted(rows, [start, start + len(block)])
            labelled = rows[first:last] - start
            self.numbers[first:last], block[labelled] = block[labelled], np.nan
            cells = np.stack([np.nan_to_num(block), ~np.isnan(block)])  # for the sums, and for the counts
            runs[:, first : last + 1] += np.add.reduceat(cells, np.append(0, labelled), axis=1)
            if (start := start + len(block)) == stop:
                break
        self._before = np.cumsum(np.pad(runs, ((0, 0), (1, 0), (0, 0))), axis=1)
        self.is_given: Array = np.nan_to_num(self.numbers) != 0
        # Formulas have no value in a workbook that was never opened.
        self.is_blank: Array = np.asarray(~self.is_given.any(axis=1) & bool(n_columns))

    def compare(self, first_runs: Array, end_runs: Array) -> tuple[Array, Array, Array, Array]:
        """Which numbers are near the sum of these runs, near their mean, or a long exact sum; and the runs' counts."""
        sums, counts = self._before[:, end_runs] - self._before[:, first_runs]

        def near(tolerance: float, factor: Array | int = 1) -> Array:
            return np.asarray(self.is_given & (sums != 0) & np.isclose(self.numbers * factor, sums, tolerance, 0))

        return near(0.01), near(0.005, counts), near(1e-6) & (counts > 4), counts * (sums != 0)

    def proofs(self, first_runs: Array, end_runs: Array, says_mean: Array) -> Array:
        """For each row, how strongly it sums or averages these runs, and -1 if it does not."""
        is_sum, is_mean, is_long_sum, counts = self.compare(first_runs, end_runs)
        # Small whole numbers often agree by chance, and a whole mean may be a constant such as the group's year.
        is_fraction, size = self.numbers % 1 > 0, np.abs(self.numbers)
        weights = np.where(is_fraction | (size > 9), 2, self.numbers != 1)
        n_misses = ((self.is_given | ((size == 0) & (counts > 0))) & ~is_sum & ~is_mean).sum(axis=1)
        sums = is_sum.any(axis=1) & ((is_sum | (is_mean & is_fraction)).sum(axis=1) > n_misses)
        averages = is_mean.any(axis=1) & (is_mean == self.is_given).all(axis=1) & (n_misses == 0)
        fits = np.where(says_mean, averages, sums | (is_long_sum & (size > 100)).any(axis=1))
        proofs = np.where(says_mean[:, None], is_mean & is_fraction, is_sum * weights) * (counts > 1)
        return np.where(fits, proofs.sum(axis=1), -1)


def _subtotals(part: Part, labels: Array, stop: int | None = None) -> Array:
    """The labelled rows that add up, all above or all below their groups. A few may do so by chance, so half must."""
    rows, best = labels["row"], labels["row"][:0]
    if not ((rows > 0) & (rows < part.n_rows - 1)).any():
        return best
    if len(rows) > _TRIAL_LABELS and not _subtotals(part, labels[:_TRIAL_LABELS], rows[_TRIAL_LABELS]).size:
        return best
    ledger, next_runs = _Ledger(part, rows, stop or part.n_rows), np.arange(1, len(rows) + 1)
    groups_above = [(first, next_runs) for first in _group_starts(rows)]
    groups_below = [(next_runs, len(rows) + 1 - first[::-1]) for first in _group_starts(-rows[::-1])]
    for groups in (groups_above, groups_below):
        proofs = np.max([ledger.proofs(first, end, labels["says_mean"]) for first, end in groups], axis=0)
        proofs[ledger.is_blank & labels["says_subtotal"]] = 2
        fitting = rows[proofs >= 0]
        if proofs[proofs >= 0].sum() >= max(2, len(fitting) / 2) and len(fitting) >= max(len(rows) / 2, len(best) + 1):
            best = fitting
    return best


def _group_starts(rows: Array) -> Iterator[Array]:
    """For each level of nesting, the first run of each labelled row's group.

    Run n lies above labelled row n. Of subtotals that follow each other directly, each closes a wider group.
    """
    places = np.arange(len(rows))
    block_starts = np.maximum.accumulate(np.where(np.diff(rows, prepend=rows[:1]) == 1, 0, places))
    depths = places - block_starts
    for level in range(min(depths.max() + 1, MAX_LEVELS)):
        opened = np.maximum.accumulate(np.append(0, np.where(depths >= level, places + 1, 0)))
        yield np.where(depths >= level, opened[block_starts], places + 1)


def _totals_at_the_edges(part: Part, labels: Array, is_subtotal: Array) -> Array:
    """The first row and the last three, if they have a label and fit the whole table."""
    stop = part.n_rows
    while stop > max(2, part.n_rows - 3) and stop - 1 in labels["row"]:
        stop -= 1
    is_edge = (labels["row"] >= stop) | ((labels["row"] == 0) & (stop > 2))
    if not is_edge.any():
        return np.empty(0, int)
    suspects = labels[is_edge | is_subtotal[labels["row"]]]
    rows, ledger = suspects["row"], _Ledger(part, suspects["row"], part.n_rows)
    is_sum, is_mean, is_long_sum, counts = ledger.compare(np.array([0]), np.array([-1]))
    is_near = 2 * ((is_sum | is_mean) & (counts > 1)).sum(axis=1) > ledger.is_given.sum(axis=1)
    names = np.unique(suspects["column"])
    # A label that other rows have too is a level, such as the rating "Average". One among numbers or dates is not.
    is_level = np.isin(suspects["column"], [name for name in names if (labels["column"] == name).sum() > len(rows)])
    is_stray = np.isin(suspects["column"], [name for name in names if part.types[name].kind != "text"])
    fits = (
        is_subtotal[rows]
        | is_stray
        | is_long_sum.any(axis=1)
        | (~is_level & (is_near | (ledger.is_blank & (rows > 0))))
    )
    all_below_fit = np.logical_and.accumulate(fits[::-1])[::-1]
    return np.extract(np.where(rows == 0, fits, all_below_fit), rows)
