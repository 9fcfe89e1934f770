"""Sheets, merged cells and the limits of workbooks."""

import gzip
import zipfile

import pytest
import xlsxwriter
from reading_support import as_frame, values

from tercet.data_modules.reading import limits, read_table
from tercet.data_modules.reading.formats import workbook
from tercet.data_modules.table import ReadOptions
from tercet.errors import DataError


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_the_table_s_sheet_is_found_or_named(tmp_path):
    data = [["Report"], [], ["x", "y"], [1.234, ".."], ["12,5", 2], [3, 4], ["Total", 6]]
    path = write_workbook(tmp_path / "a.xlsx", {"Read me": [["Made by"], ["the office"]], "2020": data})
    table = read_table(path)
    assert as_frame(table)["x"].tolist() == [1.234, 12.5, 3]
    assert table.skipped == {"title": 1, "empty": 1, "total": 1}
    assert [read_table(path, ReadOptions(sheet=sheet)).n_rows for sheet in ("read me", 1, 2, 2020)] == [1, 1, 3, 3]
    with pytest.raises(DataError, match="Did you mean 'Read me'"):
        read_table(path, ReadOptions(sheet="Readme"))


def test_oversized_workbooks_and_archives_are_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD9000", 1)
    with pytest.raises(DataError, match="spans more than"):
        read_table(tmp_path / "far.xlsx")

    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 1000)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1,2\n" * 99_999))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"1,2\n" * 99_999)
    for name in ("far.xlsx", "a.gz", "a.zip"):
        with pytest.raises(DataError, match="unpacks to more than"):
            read_table(tmp_path / name)


def test_merged_cells_fill_the_rows_and_columns_that_they_cover(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        merged = {"B2:G2": "Traffic", "B3:B4": "region", "C3:C4": "fare", "D3:E3": "AM", "F3:G3": "PM"}
        merged |= {"B5:B7": "North", "B8:B9": "South", "C5:C8": 2.5, "D9:E9": 7, "B11:G12": "Source: the office"}
        for cells, value in merged.items():
            sheet.merge_range(cells, value)
        sheet.write_row("D4", ["in", "out", "in", "out"])
        for row in range(5, 9):
            sheet.write_row(f"D{row}", [row, 20 - row, row**2, 3])
        sheet.write_row("F9", [1, 2])
    trained = read_table(tmp_path / "a.xlsx")
    for table in (trained, read_table(tmp_path / "a.xlsx", expect=trained.types, keep_empty_rows=True)):
        assert values(table) == {
            "region": ["North"] * 3 + ["South"] * 2,
            "fare": [2.5] * 4 + [None],
            "AM in": [5, 6, 7, 8, 7],
            "AM out": [15, 14, 13, 12, 7],
            "PM in": [25, 36, 49, 64, 1],
            "PM out": [3, 3, 3, 3, 2],
        }


def test_merged_cells_of_an_ods_file(tmp_path):
    def cell(text, n_rows=1):
        kind = f'table:number-rows-spanned="{n_rows}" office:value-type="string"'
        return f"<table:table-cell {kind}><text:p>{text}</text:p></table:table-cell>"

    covered = "<table:covered-table-cell/>"
    rows = [cell("x") + cell("region"), cell(1) + cell("North", 2), cell(5) + covered, cell(4) + cell("South")]
    spaces = " ".join(
        f'xmlns:{it}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for it in ("office", "table", "text")
    )
    sheet = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    sheet += "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        body = (
            f'<office:body><office:spreadsheet><table:table table:name="A">{sheet}</table:table></office:spreadsheet>'
        )
        book.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:body></office:document-content>"
        )
    assert values(read_table(tmp_path / "a.ods")) == {"x": [1, 5, 4], "region": ["North", "North", "South"]}
