"""Gives a new table's percentages the scale that training had: 7.5% is 7.5 in a text file, and 0.075 in a workbook."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tercet.data_modules.table import Chunk, ColumnType, Table, leading_rows, match_column
from tercet.errors import DataError

SAMPLE_ROWS = 50_000
# Training's numbers can be fractions only up to this size.
LARGEST_FRACTION = 5


def in_trained_scale(table: Table, trained: Mapping[str, ColumnType], size_of: Callable[[str], float | None]) -> Table:
    """`size_of` gives the largest size of a column's numbers in training, or None if the column is not used."""
    factors: dict[str, float] = {}
    for name, type_ in trained.items():
        if type_.kind != "number" or (there := match_column(name, table.types)) is None:
            continue
        spelling, had_sign = table.types[there].spelling, type_.spelling.get("unit") == "%"
        in_doubt = spelling.get("stored") == "cell" if had_sign else spelling.get("unit") == "%"
        if not in_doubt or (before := size_of(name)) is None:
            continue
        now = largest_size(table, there)
        if had_sign and now <= max(before, 100) / 50:
            factors[there] = 100
        elif not had_sign and before <= LARGEST_FRACTION and now:
            if now <= 2 * before:
                raise DataError(
                    f"Column {there!r} has percent signs, but in training it had plain numbers up to {before:g}, so "
                    f"{now:g}% could be {now:g} or {now / 100:g}. Write its numbers as in training."
                )
            factors[there] = 0.01
    return _Rescaled(table, factors) if factors else table


def largest_size(table: Table, name: str) -> float:
    values = np.abs(np.asarray(leading_rows(table, [name], SAMPLE_ROWS)[name])) if table.n_rows else np.zeros(0)
    return float(np.fmax.reduce(values, initial=0))


class _Rescaled:
    def __init__(self, table: Table, factors: Mapping[str, float]) -> None:
        self._table, self._factors = table, factors
        self.n_rows, self.types, self.skipped, self.notes = table.n_rows, table.types, table.skipped, table.notes

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        for chunk in self._table.chunks(names):
            scaled = {name: np.asarray(chunk.columns[name]) * of for name, of in self._factors.items() if name in names}
            # Rounded, 0.07 · 100 is the 7 that training saw.
            yield replace(chunk, columns={**chunk.columns, **{name: of.round(12) for name, of in scaled.items()}})

    def cells(self) -> Iterator[Any]:
        return self._table.cells()
