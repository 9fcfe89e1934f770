"""Gives a new table's percentages the scale that training had: 7.5% is 7.5 in a text file, and 0.075 in a workbook."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tercet.data_modules.columns.roles import SAMPLE_ROWS
from tercet.data_modules.table import Chunk, ColumnType, Table, Unreadable, leading_rows, match_column
from tercet.errors import DataError


def in_trained_scale(table: Table, trained: Mapping[str, ColumnType]) -> Table:
    factors: dict[str, float] = {}
    for name, type_ in trained.items():
        before = _percent_form(type_)
        if type_.kind != "number" or not before or (there := match_column(name, table.types)) is None:
            continue
        now = _percent_form(table.types[there])
        if {before, now} == {"sign", "percent"}:
            factors[there] = 100 if before == "sign" else 0.01
        elif (before, now) == ("sign", "unknown") and 0 < _largest_size(table, there) <= 1:
            raise DataError(
                f"Column {there!r} had percent signs in training, and this kind of workbook does not tell whether "
                "0.07 is shown as 7%. Save it as xlsx or CSV."
            )
    return _Rescaled(table, factors) if factors else table


def _percent_form(type_: ColumnType) -> str | None:
    """`sign` for 7.5%, `percent` for 0.075 shown so, and `unknown` for a cell whose format cannot be read."""
    return type_.spelling.get("shown") or ("sign" if type_.spelling.get("unit") == "%" else None)


def _largest_size(table: Table, name: str) -> float:
    values = np.abs(np.asarray(leading_rows(table, [name], SAMPLE_ROWS)[name])) if table.n_rows else np.zeros(0)
    return float(np.fmax.reduce(values, initial=0))


class _Rescaled:
    def __init__(self, table: Table, factors: Mapping[str, float]) -> None:
        self._table, self._factors = table, factors
        self.n_rows, self.types, self.skipped, self.notes = table.n_rows, table.types, table.skipped, table.notes

    @property
    def unreadable(self) -> Mapping[str, Unreadable]:
        return self._table.unreadable

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        for chunk in self._table.chunks(names):
            columns = dict(chunk.columns)
            for name in self._factors.keys() & names:
                # Without rounding, 0.07 times 100 would not be exactly the 7 that training saw.
                columns[name] = np.round(np.asarray(columns[name]) * self._factors[name], 12)
            yield replace(chunk, columns=columns)

    def cells(self) -> Iterator[Any]:
        return self._table.cells()
