"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections import Counter
from itertools import product
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tercet.data_modules.reading.arrays import as_text, from_objects
from tercet.data_modules.reading.formats.cell_formats import Range, column_number, ods_merges, percent_columns
from tercet.data_modules.reading.formats.files import faults, seekable
from tercet.data_modules.reading.formats.memory import Columns
from tercet.data_modules.reading.layout.lines import FOOT_ROWS, HEAD_ROWS, find_layout
from tercet.data_modules.reading.layout.shapes import Row, filled
from tercet.data_modules.reading.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.table import fold, match_column
from tercet.errors import DataError, suggest


def workbook_source(path: Path, request: ReadRequest) -> Source:
    content, label = seekable(path), repr(str(path))
    with faults(path), content if isinstance(content, io.BytesIO) else content.open("rb") as file:
        try:
            _check_size(file, label)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            is_ods = zipfile.is_zipfile(file) and "content.xml" in zipfile.ZipFile(file).namelist()
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                for name in _sheet_names(book, request, label)
            ]
            sheet = _table_sheet(sheets, request)
            merges = ods_merges(file, sheet.name) if is_ods else sheet.merged_cell_ranges
            percent = percent_columns(file, sheet.name)
        except (CalamineError, ParseError, RuntimeError) as error:  # zipfile raises RuntimeError for a password
            raise DataError(f"{label} is damaged or has a password: {str(error)!r}. Save it again.") from error
    source = _sheet_source(sheet, merges, request, f"{label}, sheet {sheet.name!r}")
    for column, name in enumerate(source.names, sheet.start[1] if sheet.start else 0):
        if percent is None or column in percent:
            source.shown[name] = "unknown" if percent is None else "percent"
    if len(book.sheet_names) > 1:
        source.notes.insert(0, f"Of {len(book.sheet_names)} sheets, {sheet.name!r} was read.")
    return source


def _check_size(file: IO[bytes], label: str) -> None:
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise DataError(f"{label} unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 10**6:,} MB. Use CSV.")
        for name in archive.namelist():
            if re.search(r"worksheets/[^/]+\.xml$", name) and _span(archive.open(name)) > MAX_SHEET_CELLS:
                raise DataError(
                    f"{label} has a sheet that spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _span(sheet: IO[bytes]) -> int:
    """Rows times columns up to the farthest filled cell. Calamine allocates them all, and aborts if it cannot."""
    n_rows = n_columns = 0
    while piece := sheet.read(1 << 23):
        # Narrower sheets are harmless whatever their length.
        for letters in set(re.findall(rb' r="([A-Z]{2,3})\d+"[^>/]*>', piece)):
            n_columns = max(n_columns, column_number(letters))
        if cell := re.match(rb'(?s).* r="[A-Z]+(\d+)"[^>/]*>', piece):
            n_rows = max(n_rows, int(cell[1]))
    return n_rows * n_columns


def _sheet_names(book: CalamineWorkbook, request: ReadRequest, label: str) -> list[str]:
    """The sheet that the user named, or else the visible ones."""
    names, wanted = book.sheet_names, request.options.sheet
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = match_column(str(wanted), names) or by_number.get(str(wanted))
        if name is None:
            raise DataError(f"data.sheet: {label} has no sheet {wanted!r}. {suggest(str(wanted), names)}")
        return [name]
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible] or worksheets
    if not shown:
        raise DataError(f"{label} is empty.")
    return [sheet.name for sheet in shown]


def _table_sheet(sheets: list[CalamineSheet], request: ReadRequest) -> CalamineSheet:
    expected = set(map(fold, request.expect))
    heads = [_as_rows(sheet.to_python(nrows=FOOT_ROWS)) for sheet in sheets]
    n_expected = [max((len(expected.intersection(map(fold, row))) for row in head), default=0) for head in heads]
    sizes = [
        sheet.height * sum(len(filled(row)) for row in head) / max(1, len(head)) if n == max(n_expected) else -1
        for sheet, head, n in zip(sheets, heads, n_expected, strict=True)
    ]
    # The first that is about as large as any: notes and summaries are much smaller than the data.
    return next(sheet for sheet, size in zip(sheets, sizes, strict=True) if 2 * size >= max(sizes))


def _sheet_source(sheet: CalamineSheet, merges: list[Range], request: ReadRequest, label: str) -> Source:
    rows = sheet.to_python()
    first_line = sheet.start[0] + 1 if sheet.start else 1
    header = None if request.header_line is None else request.header_line - first_line
    layout = find_layout(_as_rows(rows[: HEAD_ROWS + max(0, header or 0)]), request, label, header)
    footer = layout.count_footer(_as_rows(rows[layout.first :][-FOOT_ROWS:]), request.keep_empty_rows)
    skipped = layout.skipped + footer + Counter(empty=first_line - 1)
    kept = []
    for position in range(layout.first, len(rows) - footer.total()):
        if reason := layout.reason_to_skip(rows[position], request.keep_empty_rows):
            skipped[reason] += 1
        else:
            kept.append(position)
    _fill_merged_cells(rows, merges, sheet.start or (0, 0), set(kept), layout.names)
    columns = [from_objects([rows[position][column] for position in kept]) for column in range(len(layout.names))]
    source = Columns(label, layout.names, columns, [position + first_line for position in kept])
    source.skipped, source.notes, source.is_typed_by_hand = skipped, list(filter(None, [layout.note])), True
    return source


def _fill_merged_cells(
    rows: list[list[Any]], merges: list[Range], origin: tuple[int, int], kept: set[int], names: Row
) -> None:
    """Copies each merged value of the data into the cells that it covers. A workbook stores it only in the first."""
    for merge in merges:
        (top, left), (bottom, right) = ((row - origin[0], column - origin[1]) for row, column in merge)
        if top in kept and 0 <= left < len(names):
            is_heading = top == bottom and sum(cell != "" for cell in rows[top]) == 1
            # A column without a name only widens its neighbour.
            columns = [left, *(n for n in range(left + 1, min(right + 1, len(names))) if names[n] and not is_heading)]
            for row, column in product(rows[top : bottom + 1], columns):
                row[column] = rows[top][left]


def _as_rows(rows: list[list[Any]]) -> list[Row]:
    return [list(map(as_text, row)) for row in rows]
