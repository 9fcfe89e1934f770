"""Rows of totals at the end or the start of a table, told from data by their label and by their arithmetic."""

import re

import numpy as np

from tercet.data_modules.reading.arrays import distinct_texts, matches, spread, to_strings
from tercet.data_modules.reading.limits import CHUNK_CELLS
from tercet.data_modules.reading.part import Part
from tercet.data_modules.table import Array

_MAX_ROWS = 3
_LABEL = (
    r"(?i)^((grand |sub-?)?totals?\b.*|.* total|sum|summe|gesamt\w*|insgesamt|totaal|totale|totaux|suma|soma|somme"
    r"|итого|всего|average|avg|mean|all|overall|합 ?계|총 ?계|총합계?|소 ?계|계|전체|평균|合計|合计|总计|総計)[.:]?$"
)


def data_rows(part: Part) -> range:
    """The part's rows without the totals. A firm named Total stays, because its numbers add up to nothing."""
    n_rows = len(part.rows)
    if n_rows < 3 or not part.source.is_typed_by_hand:
        return part.rows
    words = _words_at_the_edges(part)
    labels = {row: name for row, cells in words.items() for name, cell in cells.items() if re.match(_LABEL, cell)}
    stop = n_rows
    while stop > 2 and stop - 1 in labels:
        stop -= 1
    start = 1 if 0 in labels and stop > 2 else 0
    if (start, stop) == (0, n_rows):
        is_bare = not any(words.get(n_rows - 1, {}).values())
        is_small = n_rows > 5 and n_rows * len(part.types) <= CHUNK_CELLS  # nobody sums more by hand
        return (
            range(n_rows - 1)
            if is_bare and is_small and _Sums(part, [n_rows - 1]).are_all_in(n_rows - 1)
            else part.rows
        )
    suspects = [*range(start), *range(stop, n_rows)]
    sums = _Sums(part, suspects)

    def is_total(row: int) -> bool:
        if part.types[labels[row]].kind != "text" or sums.any_is_in(row):
            return True
        is_level = _n_labels(part, labels[row]) > len(suspects)  # such as the rating "Average"
        return not is_level and (sums.are_near(row) or (row > 0 and sums.are_blank(row)))

    end = n_rows
    while end > stop and is_total(end - 1):
        end -= 1
    return range(1 if start and is_total(0) else 0, end)


def _words_at_the_edges(part: Part) -> dict[int, dict[str, str]]:
    """The cells of the first row and the last few, in the first columns that hold any word."""
    names = [name for name in part.source.names if name not in part.source.kinds]
    names = [name for name in names if name not in part.evidence or part.evidence[name].words][:5]
    edges, start = {}, 0
    for batch in part.batches(names) if names else ():
        for row in {0, *part.rows[-_MAX_ROWS:]}:
            if 0 <= (at := row - start) < len(batch.lines):
                cells = {name: to_strings(batch.columns[name][at : at + 1])[0].as_py() for name in names}
                edges[row] = {name: (cell or "").strip() for name, cell in cells.items()}
        start += len(batch.lines)
    return edges


def _n_labels(part: Part, name: str) -> int:
    columns = (distinct_texts(batch.columns[name]) for batch in part.batches([name]))
    return sum(int(spread(matches(texts, _LABEL), codes, False).sum()) for texts, codes in columns)


class _Sums:
    """The sums of the numeric columns without the suspected rows, to compare with those rows' own numbers."""

    def __init__(self, part: Part, suspects: list[int]) -> None:
        names = [name for name, type_ in part.types.items() if type_.kind == "number"]
        self._sums, self._counts = np.zeros(len(names)), np.zeros(len(names))
        self._values: dict[int, Array] = {}
        start = 0
        for piece in part.pieces(names):
            block = np.array([piece.columns[name] for name in names]).reshape(len(names), piece.n_rows)
            block[~(np.abs(block) < 1e150)] = np.nan  # so that no sum overflows
            for row in suspects:
                if 0 <= (at := row - start) < piece.n_rows:
                    self._values[row] = np.nan_to_num(block[:, at])
                    block[:, at] = np.nan
            self._sums += np.nansum(block, axis=1)
            self._counts += np.isfinite(block).sum(axis=1)
            start += piece.n_rows

    def _close(self, row: int, tolerance: float, factor: Array | int = 1) -> Array:
        """For each of the row's numbers that is not zero."""
        close: Array = np.isclose(self._values[row] * factor, self._sums, rtol=tolerance, atol=0) & (self._counts > 1)
        return np.extract(self._values[row], close)

    def are_blank(self, row: int) -> bool:
        """As formulas are in a workbook that was never opened."""
        return len(self._sums) > 0 and not self._values[row].any()

    def any_is_in(self, row: int) -> bool:
        return bool((self._close(row, 1e-6) & (self._counts > 4)[self._values[row] != 0]).any())

    def are_all_in(self, row: int) -> bool:
        exact = self._close(row, 1e-9)
        return bool(exact.all()) and len(exact) > 1

    def are_near(self, row: int) -> bool:
        """Whether most numbers are their column's sum or mean, but for rounding."""
        near = self._close(row, 0.01) | self._close(row, 0.005, self._counts)
        return bool(2 * near.sum() > len(near))
