"""Sheets, merged cells and the limits of workbooks."""

import gzip
import zipfile

import pytest
import xlsxwriter
from reading_support import as_frame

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
