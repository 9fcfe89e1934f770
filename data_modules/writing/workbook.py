"""An xlsx sheet in which numbers are numbers, and text stays text."""

import datetime
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from tercet.data_modules.reading.arrays import matches, to_strings
from tercet.errors import StorageError

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL_LENGTH = 1_048_576, 16_384, 32_767
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.([0-9]{1,20}))?")


class _Exact(float):
    """XlsxWriter formats numbers with 16 digits, and a double needs up to 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_xlsx(batches: Iterable[pa.Table], path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxFileError

    tables, n_rows = [], 1
    for table in batches:  # counted first, since writing a full sheet takes minutes
        tables.append(table)
        n_rows += table.num_rows
        if n_rows > SHEET_ROWS or table.num_columns > SHEET_COLUMNS:
            raise StorageError(
                f"A sheet holds at most {SHEET_ROWS - 1:,} rows and {SHEET_COLUMNS:,} columns. Write CSV or Parquet."
            )
    try:
        with Workbook(str(path), {"constant_memory": True, "remove_timezone": True}) as book:
            _Sheet(book).write(tables)
    except XlsxFileError as error:
        raise StorageError(f"Cannot write the workbook: {error}.") from error


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._book, self._sheet = book, book.add_worksheet()
        self._formats: dict[str, Any] = {}

    def write(self, tables: list[pa.Table]) -> None:
        if not tables:
            return
        # A column with a code such as 007 stays text throughout; in others, a CSV file's numbers become numbers.
        is_code = [any(_has_codes(table.column(n)) for table in tables) for n in range(tables[0].num_columns)]
        for column, name in enumerate(tables[0].column_names):
            self._sheet.set_column(column, column, min(max(len(name) + 2, 19), 50))  # a narrower date shows as ####
            self._write_text(0, column, name)
        rows = (row for table in tables for row in zip(*(it.to_pylist() for it in table.columns), strict=True))
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values):
                self._write_cell(row, column, value, is_code[column])

    def _format(self, code: str) -> Any:
        if code not in self._formats:
            self._formats[code] = self._book.add_format({"num_format": code})
        return self._formats[code]

    def _write_cell(self, row: int, column: int, value: Any, is_code: bool) -> None:
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            return
        if isinstance(value, bool):
            self._sheet.write_boolean(row, column, value)
        elif isinstance(value, float | Decimal) and math.isfinite(value):
            self._sheet.write_number(row, column, _Exact(value))
        elif isinstance(value, datetime.date) and value.year >= 1900:
            code = "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime.datetime) else "yyyy-mm-dd"
            self._sheet.write_datetime(row, column, value, self._format(code))
        elif not is_code and (number := _PLAIN_NUMBER.fullmatch(str(value))):
            shown = self._format("0." + "0" * len(number[1])) if number[1] else None
            self._sheet.write_number(row, column, _Exact(value), shown)
        else:
            self._write_text(row, column, str(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        if len(text) > SHEET_CELL_LENGTH:
            raise StorageError(
                f"Row {row + 1} has a text longer than the {SHEET_CELL_LENGTH:,} characters that a cell holds. "
                "Write CSV or Parquet."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(row, column, text)


def _has_codes(column: Any) -> bool:
    """Whether a column has digits that a spreadsheet's numbers cannot keep."""
    if pa.types.is_floating(column.type):
        return False
    return any(matches(to_strings(chunk), r"^(0\d+|-?\d{16,})$").any() for chunk in column.chunks)
