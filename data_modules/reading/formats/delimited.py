"""CSV and its relatives. Arrow parses each block as it is; only a block that it cannot is tidied row by row first."""

import csv
import io
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tercet.data_modules.reading.arrays import TEXT, Arrow, arrow_owned, distinct_texts, from_strings, spread, to_mask
from tercet.data_modules.reading.formats.ahead import read_ahead
from tercet.data_modules.reading.formats.dialect import WHITESPACE, find_dialect
from tercet.data_modules.reading.formats.text import TextFile, count_byte
from tercet.data_modules.reading.layout.lines import FOOT_ROWS, HEAD_ROWS, find_layout
from tercet.data_modules.reading.layout.shapes import COMMENT_MARK, WORD, Row, filled, shape_of, usual_shape
from tercet.data_modules.reading.limits import Allowance, check_columns
from tercet.data_modules.reading.source import Batch, ReadRequest, Source
from tercet.data_modules.reading.typing.marks import MISSING_VALUE
from tercet.data_modules.reading.typing.native import native_kind, native_numbers
from tercet.data_modules.reading.typing.numbers import may_be_codes, proven_marks
from tercet.data_modules.table import Array, fold
from tercet.errors import DataError

_HEAD_BYTES = 200_000
_NULLS = sorted({form for mark in MISSING_VALUE for form in (mark, mark.upper(), mark.title())} | {"NaN", "NaT"})
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf|infinity)")
_COMMENT_BLOCK = re.compile(rf"(?P<last>{COMMENT_MARK}[^\r\n]*+[\r\n]++)++(?=.)".encode())
_LINE_END = re.compile(rb"\r\n?|\n")


class Delimited(Source):
    row_word = "line"
    is_typed_by_hand = True

    def __init__(self, file: TextFile, request: ReadRequest, allowance: Allowance) -> None:
        self._file, self._request, self._allowance = file, request, allowance
        self._kept: list[Batch] | None = None
        comments, head = _head_of(file)
        hint = re.match(r'"?sep=(.)"?\W*?[\r\n]', head)  # Excel's way to name the separator
        separator = request.options.separator or (hint[1] if hint else None)
        table_head = head.split("\n", 1)[-1] if comments else head
        self._dialect = find_dialect(table_head, separator, set(map(fold, request.expect)))
        header_line = request.header_line
        # A quote in a comment need not be closed.
        records = [(1, row, True) for line in comments for _, row, _ in self._dialect.records(line)]
        records += islice(self._dialect.records(head), HEAD_ROWS + (header_line or 0))
        rows = [
            ["# sep"] if hint and position == len(comments) else row for position, (_, row, _) in enumerate(records)
        ]
        check_columns(max(map(len, rows), default=0), file.label)
        lines = list(accumulate((n_lines for n_lines, _, _ in records), initial=1))
        self._layout = find_layout(rows, request, file.label, header_line and bisect(lines, header_line) - 1)
        self._first_line = lines[self._layout.first]
        has_row_names = self._has_row_names()
        super().__init__(file.label, [""] * has_row_names + self._layout.names, n_rows=None)
        for line, (_, _, is_sound) in zip(lines, records[: self._layout.first], strict=False):
            if not is_sound:
                raise self._open_quote(line)
        self.separator = self._dialect.separator
        self._min_fields = self._fewest_fields()
        self._native = self._native_types()
        self._layout = replace(self._layout, body=self._layout.body[:20])  # a folder may have thousands of files

    def _open_quote(self, line: int) -> DataError:
        return DataError(f"{self.label}, line {line}: a quote is not closed. The file is cut short or damaged there.")

    def _has_row_names(self) -> bool:
        """R writes a name before each row, and nothing above these names."""
        body, width = self._layout.body, len(self._layout.names) + 1
        is_wider = all(len(row) == width for row in body) and any(row[-1].strip() for row in body)
        is_counted = [row[0] for row in body[:2]] == ["1", "2"] or all(shape_of(row[0]) == WORD for row in body)
        return is_wider and is_counted and len({row[0] for row in body}) == len(body) > 1

    def _fewest_fields(self) -> int:
        """A row may leave out last columns that are always empty, or that many rows of this file leave out."""
        body, width = self._layout.body, len(self.names)
        short = [len(row) for row in body if 1 < len(row) < width]
        if self.separator != WHITESPACE and len(short) >= max(3, len(body) / 10):
            return min(short)
        used = (n + 1 for n in reversed(range(width)) if any(n < len(row) and row[n].strip() for row in body))
        return next(used, width) if len(body) > 1 else width

    def _native_types(self) -> dict[str, Any]:
        """The columns that Arrow is asked to convert, going by the first rows. Should it fail, they come as text."""
        expected = self._request.expected(self.names)
        columns = {
            name: [row[n] for row in self._layout.body if n < len(row) and row[n].lower() not in MISSING_VALUE]
            for n, name in enumerate(self.names)
        }
        numbers = [cell for cells in columns.values() if usual_shape(cells) == "number" for cell in cells]
        marks = proven_marks(numbers)
        self.decimal = self._request.options.decimal or (marks[0] if len(marks) == 1 else None)
        is_open = self.decimal is None and (bool(marks) or self.separator == ";")  # so 1.234 needs a closer look
        fraction = "" if is_open else rf"({re.escape(self.decimal or '.')}\d*)?([eE][-+]?\d+)?"
        choices = {
            "number": (re.compile(rf" *-?[0-9]*{fraction} *"), pa.int64() if is_open else pa.float64()),
            "date": (_ISO_DATE, pa.timestamp("s")),
        }
        native = {}
        for name, cells in columns.items():
            if name not in expected and may_be_codes(cells):
                continue
            for kind, (pattern, type_) in choices.items():
                if (name not in expected or expected[name].kind == kind) and all(map(pattern.fullmatch, cells)):
                    native[name] = type_
                    break
        return native

    def keep_as_text(self, names: Sequence[str]) -> None:
        if not self._native.keys().isdisjoint(names):
            self._native = {name: self._native[name] for name in self._native.keys() - set(names)}
            self._kept = None

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[Batch]:
        for batch in self._read_and_keep() if self._kept is None else self._kept:
            yield Batch({name: batch.columns[name] for name in names}, batch.lines)

    def cells(self, n_rows: int) -> Iterator[Batch]:
        for table, lines in self._tables({}, pa.string()):
            yield _batch(table, lines)

    def _read_and_keep(self) -> Iterator[Batch]:
        kept: list[Batch] = []
        for table, lines in read_ahead(self._tables(self._native, TEXT)):
            batch = _batch(table, lines)
            if self._allowance.take(table.get_total_buffer_size()):
                kept.append(batch)
            else:
                kept.clear()
            yield batch
        self._kept = None if self._allowance.is_spent else kept

    def _tables(self, native: dict[str, Any], text: Any) -> Iterator[tuple[Any, Sequence[int]]]:
        """Each block's rows, and their lines."""
        skipped, line = self._layout.skipped.copy(), 1
        for block, is_last in read_ahead(self._file.blocks()):
            start = 0
            while line < self._first_line and start < len(block):
                start, line = end.end() if (end := _LINE_END.search(block, start)) else len(block), line + 1
            stop = self._before_footer(block, start, skipped) if is_last else len(block)
            if start >= stop:
                continue
            data = memoryview(block)[start:stop]
            has_comment = block.find(b"#", start) >= 0 and block.find(b"\n# ", start) >= 0
            table = None if has_comment else self._parse_if_tidy(data, b'"' in block, native, text)
            if table is not None:
                yield table, range(line, line + table.num_rows)
                line += table.num_rows
                continue
            tidy, lines, line = self._tidy(str(data, "utf-8"), line, skipped)
            if lines:
                yield self._parse(tidy, native, text, is_rewritten=True), lines
        self.skipped = skipped
        self.notes = [*self._file.notes, *filter(None, [self._dialect.note, self._layout.note])]

    def _before_footer(self, block: bytes, start: int, skipped: Counter[str]) -> int:
        """Where the data ends in the last block."""
        offset = max(start, len(block) - _HEAD_BYTES)
        lines = block[offset:].splitlines(keepends=True)[offset > start :][-FOOT_ROWS:]
        while open_quotes := [position for position, line in enumerate(lines) if line.count(b'"') % 2]:
            lines = lines[open_quotes[-1] + 1 :]
        rows = [row for _, row, _ in self._dialect.records(b"".join(lines).decode())]
        footer = self._layout.count_footer(rows, self._request.keep_empty_rows)
        skipped.update(footer)
        return len(block) - sum(map(len, lines[len(lines) - footer.total() :]))

    def _parse_if_tidy(self, data: memoryview, has_quotes: bool, native: dict[str, Any], text: Any) -> Any | None:
        """The block as Arrow reads it, if each of its lines is one row of data."""
        if not self._dialect.is_standard or (has_quotes and count_byte(data, '"') % 2):
            return None
        try:
            table = self._parse(data, native, text, is_rewritten=False)
        except pa.ArrowInvalid:
            return None
        if has_quotes and table.num_rows != (count_byte(data[:-1], "\n") or count_byte(data[:-1], "\r")) + 1:
            return None
        header = self._layout.header or [[""] * len(self.names)]
        return None if any(_may_hold_line(table, names) for names in header) else table

    def _parse(self, data: memoryview | bytes, native: dict[str, Any], text: Any, is_rewritten: bool) -> Any:
        native, buffer = dict(native), arrow_owned(data)
        # Arrow parses pieces of a block in parallel, and a line must fit into one.
        block_size = len(data) + 1 if is_rewritten else max(1 << 20, 2_000 * len(self.names))
        n_failures = 0
        while True:
            try:
                return pyarrow.csv.read_csv(
                    buffer,
                    pyarrow.csv.ReadOptions(column_names=self.names, block_size=block_size),
                    pyarrow.csv.ParseOptions(
                        delimiter="," if is_rewritten else self.separator,
                        newlines_in_values=is_rewritten,
                        ignore_empty_lines=False,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(self.names, text) | native,
                        null_values=_NULLS,
                        decimal_point=self.decimal or ".",
                        check_utf8=False,
                    ),
                )
            except pa.ArrowInvalid as error:
                column = re.match(r"In CSV column #(\d+)", str(error))
                if not column or not native.pop(self.names[int(column[1])], None):
                    raise
                n_failures += 1
                if n_failures == 3:
                    native.clear()

    def _tidy(self, text: str, line: int, skipped: Counter[str]) -> tuple[bytes, list[int], int]:
        """The block's rows of data as plain CSV, their lines, and the line after the block."""
        tidy, lines, width = io.StringIO(), [], len(self.names)
        write = csv.writer(tidy).writerow
        for n_lines, row, is_sound in self._dialect.records(text):
            if not is_sound:
                raise self._open_quote(line)
            if reason := self._layout.reason_to_skip(row, self._request.keep_empty_rows):
                skipped[reason] += 1
            else:
                write(row if len(row) == width else self._fitted(row, line))
                lines.append(line)
            line += n_lines
        return tidy.getvalue().encode(), lines, line

    def _fitted(self, row: Row, line: int) -> Row:
        width = len(self.names)
        if filled(row[width:]) or (len(row) < self._min_fields and filled(row)):
            shown = self._dialect.separator.join(row)
            raise DataError(
                f"{self.label}, line {line}: expected {width} fields but found {len(row)}, in {shown[:80]!r}. "
                "Mend or remove the line, or set data.separator or data.header if the file was misread."
            )
        return row[:width] + [""] * (width - len(row))


def _head_of(file: TextFile) -> tuple[list[str], str]:
    """A leading block of comments but for its last line, and enough whole lines after it, also if they are long."""
    block, _ = next(file.blocks())
    start = found.start("last") if (found := _COMMENT_BLOCK.match(block, 0, 5 * _HEAD_BYTES)) else 0
    ends = [end.end() - start for end in islice(_LINE_END.finditer(block, start), 4 * HEAD_ROWS)]
    n_lines = max(FOOT_ROWS // 2, bisect(ends, _HEAD_BYTES))
    stop = start + ends[n_lines - 1] if n_lines < len(ends) or len(ends) == 4 * HEAD_ROWS else len(block)
    head = block[start:stop].decode()
    if len(re.findall(r"[\0-\x08\x0e-\x19]", head[:10_000])) > max(2, min(len(head), 10_000) / 25):
        raise DataError(f"{file.label} is binary, not a table. If it is text, name its data.encoding.")
    return [line.decode() for line in block[:start].splitlines(keepends=True)], head


def _batch(table: Any, lines: Sequence[int]) -> Batch:
    columns = (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns)
    return Batch(dict(zip(table.column_names, columns, strict=True)), lines)


def _may_hold_line(table: Any, names: Row) -> bool:
    """Whether a row may be empty, or repeat this row of the header."""
    suspects = np.ones(table.num_rows, bool)
    for column, name in zip(table.itercolumns(), names, strict=False):
        suspects &= np.concatenate([_is_blank_or(name, chunk) for chunk in column.chunks])
        if not suspects.any():
            return False
    return True


def _is_blank_or(name: str, cells: Arrow) -> Array:
    if native_kind(cells) == "number" and _PLAIN_NUMBER.fullmatch(name):
        numbers = native_numbers(cells)
        return np.asarray(np.isnan(numbers) | (numbers == float(name.replace(",", "."))))
    if native_kind(cells):
        return to_mask(cells.is_null()) | bool(_ISO_DATE.fullmatch(name))
    texts, codes = distinct_texts(cells)
    return spread(to_mask(pc.is_in(texts, value_set=from_strings(["", name]))), codes, True)
