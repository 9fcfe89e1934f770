"""Rows of totals at the end or the start of a table, told from data by their label and by their arithmetic."""

import re

import numpy as np

from tercet.data_modules.reading.arrays import to_strings
from tercet.data_modules.reading.part import Part
from tercet.data_modules.table import Array

_MAX_ROWS = 3
_LABEL = re.compile(
    r"(grand |sub-?)?totals?\b.*|.* total:?|(sum|summe|gesamt\w*|insgesamt|totaal|totale|totaux|suma|soma|somme|итого"
    r"|всего|average|avg|mean|all|overall|합 ?계|총 ?계|총합계?|소 ?계|계|전체|평균|合計|合计|总计|総計)[.:]?",
    re.IGNORECASE,
)


def data_rows(part: Part) -> range:
    """The part's rows without the totals. A firm named Total stays, because its numbers add up to nothing."""
    n_rows = len(part.rows)
    if n_rows < 3 or not part.source.is_typed_by_hand:
        return part.rows
    edges = _edge_rows(part)
    labels = {row: _label(cells) for row, cells in edges.items()}
    stop = n_rows
    while stop > 2 and labels.get(stop - 1):
        stop -= 1
    start = 1 if labels[0] and stop > 2 else 0
    if start == 0 and stop == n_rows:
        return part.rows
    names = [name for name, type_ in part.types.items() if type_.kind == "number"]
    suspects = [*range(start), *range(stop, n_rows)]
    sums, counts, values = _sums(part, names, suspects)

    def is_total(row: int) -> bool:
        return part.types[str(labels[row])].kind != "text" or _adds_up(values[row], sums, counts)

    end = n_rows
    while end > stop and is_total(end - 1):
        end -= 1
    return range(1 if start and _adds_up(values[0], sums, counts) and np.nansum(values[0]) else 0, end)


def _edge_rows(part: Part) -> dict[int, dict[str, str]]:
    """The cells of the first row and the last few, in the columns that hold any word."""
    names = [name for name in part.source.names if name not in part.evidence or part.evidence[name].words]
    names = [name for name in names if name not in part.source.kinds][:5]
    edges: dict[int, dict[str, str]] = {0: {}}
    wanted, start = {0, *part.rows[-_MAX_ROWS:]}, 0
    for batch in part.batches(names) if names else ():
        for row in wanted:
            if 0 <= (at := row - start) < len(batch.lines):
                edges[row] = {name: to_strings(batch.columns[name][at : at + 1])[0].as_py() or "" for name in names}
        start += len(batch.lines)
    return edges


def _label(cells: dict[str, str]) -> str | None:
    """The column whose cell calls the row a total."""
    return next((name for name, cell in cells.items() if _LABEL.fullmatch(cell.strip())), None)


def _sums(part: Part, names: list[str], suspects: list[int]) -> tuple[Array, Array, dict[int, Array]]:
    """Sums and counts over the other rows, and the suspects' own numbers."""
    sums, counts, values, start = np.zeros(len(names)), np.zeros(len(names)), {}, 0
    for piece in part.pieces(names):
        block = np.array([piece.columns[name] for name in names]).reshape(len(names), piece.n_rows)
        for row in suspects:
            if 0 <= (at := row - start) < piece.n_rows:
                values[row] = block[:, at].copy()
                block[:, at] = np.nan
        sums += np.sum(block, axis=1, where=np.isfinite(block))
        counts += np.isfinite(block).sum(axis=1)
        start += piece.n_rows
    return sums, counts, values


def _adds_up(values: Array, sums: Array, counts: Array) -> bool:
    """Whether one number is just its column's sum, or most are near the sum or the mean. No numbers: empty formulas."""
    filled = np.isfinite(values) & (values != 0)
    values, sums, counts = values[filled], sums[filled], counts[filled]
    exact = np.isclose(values, sums, rtol=1e-6, atol=0) & (counts > 2)
    near = np.isclose(values, sums, rtol=0.01, atol=0) | np.isclose(values * counts, sums, rtol=0.005, atol=0)
    return bool(exact.any() or 2 * near.sum() > len(values) or (len(filled) and not filled.any()))
