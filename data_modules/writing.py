"""Writes tables as CSV, Parquet or xlsx, so that a spreadsheet shows them as they are."""

import codecs
import datetime
import math
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, from_numpy, from_strings, matches, to_strings
from tercet.data_modules.reading.numbers import NUMBER
from tercet.data_modules.table import Labels, Values, is_missing
from tercet.errors import StorageError

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL_LENGTH = 1_048_576, 16_384, 32_767
_CSV_ROWS = 50_000  # formatted at a time
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.([0-9]{1,20}))?")


def write_table(batches: Iterable[pa.Table], output: Path | None) -> None:
    """Writes in the format that the suffix names, or CSV to standard output. The file appears whole or not at all."""
    if output is None:
        _print_csv(batches)
        return
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
    write = writers.get(output.suffix.lower())
    if write is None:
        raise StorageError(f"Cannot write {str(output)!r}: its name must end in one of {', '.join(writers)}.")
    partial = output.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            write(batches, partial)
            partial.replace(output)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, pa.ArrowException) as error:
        raise StorageError(f"Cannot write {str(output)!r}: {getattr(error, 'strerror', None) or error}.") from error


def arrow_column(values: Values) -> Arrow:
    """Typed values as a column to write, with nulls for the missing ones. Unlike `pa.array`, it needs no pandas."""
    present = ~is_missing(values)
    if isinstance(values, Labels):
        return from_strings(values.levels).take(from_numpy(values.codes, present))
    return from_numpy(values, present)


def _print_csv(batches: Iterable[pa.Table]) -> None:
    sys.stdout.flush()
    for piece in _csv_pieces(batches):
        if hasattr(sys.stdout, "buffer"):  # UTF-8 in any locale; a notebook's stream takes only text
            sys.stdout.buffer.write(piece)
        else:
            sys.stdout.write(piece.decode())
    sys.stdout.flush()


def _write_csv(batches: Iterable[pa.Table], path: Path) -> None:
    """Excel needs a byte order mark to see UTF-8. Other programs trip over it, so plain ASCII goes without."""
    is_ascii = True
    with path.open("w+b") as file:
        for piece in _csv_pieces(batches):
            if is_ascii and not piece.isascii():
                is_ascii = False
                with tempfile.TemporaryFile(dir=path.parent) as earlier:
                    file.seek(0)
                    shutil.copyfileobj(file, earlier)
                    file.seek(0)
                    earlier.seek(0)
                    file.write(codecs.BOM_UTF8)
                    shutil.copyfileobj(earlier, file)
            file.write(piece)


def _csv_pieces(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    """Arrow's own writer quotes every text, and so every number of a CSV input."""
    comma, line_end, nothing = from_strings([",", "\n", ""])
    for number, table in enumerate(batches):
        if number == 0:
            yield (",".join(_csv_fields(from_strings(table.column_names)).to_pylist()) + "\n").encode()
        for batch in table.to_batches(_CSV_ROWS):
            lines = pc.binary_join_element_wise(*map(_csv_fields, batch.columns), comma, null_handling="replace")
            lines = pc.binary_join_element_wise(lines, nothing, line_end)
            yield _text_bytes(lines)


def _text_bytes(texts: Arrow) -> bytes:
    """All texts, end to end."""
    if not len(texts):
        return b""
    _, offsets, data = texts.buffers()
    start, stop = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)[[texts.offset, -1]]
    return bytes(memoryview(data)[start:stop]) if stop > start else b""


def _csv_fields(column: Arrow) -> Arrow:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), pa.nulls(len(column), pa.string()), column.cast(pa.string()))
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), pattern=r"\.0+(Z|[-+]\d+)?$", replacement=r"\1")
    texts = to_strings(column)
    content = _text_bytes(texts)
    if any(sign in content for sign in b"=+-@\t\r"):
        texts = _defused(texts)
    if any(sign in content for sign in b'",\r\n'):
        texts = pc.replace_substring(texts, pattern='"', replacement='""')
        texts = pc.replace_substring_regex(texts, pattern=r'(?s)^.*[",\r\n].*$', replacement=r'"\0"')
    return texts


def _defused(texts: Arrow) -> Arrow:
    """With an apostrophe before what a spreadsheet would run as a formula. Numbers and bare signs are harmless."""
    is_formula = matches(texts, r"^\s*[-+=@]")
    if is_formula.any():
        is_formula = is_formula & ~matches(pc.utf8_trim_whitespace(texts), f"{NUMBER}|^[-+]+$")
    if not is_formula.any():
        return texts
    return pc.if_else(from_numpy(is_formula), pc.utf8_replace_slice(texts, start=0, stop=0, replacement="'"), texts)


def _write_parquet(batches: Iterable[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = iter(batches)
    first = next(tables, pa.Table.from_arrays([], names=[]))
    with path.open("wb") as file, ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


class _Exact(float):
    """XlsxWriter formats numbers with 16 digits, and a double needs up to 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _write_xlsx(batches: Iterable[pa.Table], path: Path) -> None:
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
