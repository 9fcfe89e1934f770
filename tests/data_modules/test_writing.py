import codecs
import csv
import datetime
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tercet.data_modules.table import Labels
from tercet.data_modules.writing import arrow_column, workbook, write_table
from tercet.errors import DataError, StorageError

TABLE = pa.table(
    {
        "=name": ["=1+1", "<r>é</r>", None],
        "zip": ["007", "12345", ""],
        "price": ["-1.50", "2", "-7%"],
        "day": [datetime.datetime(2020, 3, 4, 5, 6), None, None],
        "prediction": [0.1 + 0.2, -1e-300, float("nan")],
    }
)


def csv_rows(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_csv_keeps_cells_and_defuses_formulas(tmp_path):
    write_table([TABLE[:1], TABLE[1:]], tmp_path / "new" / "out.CSV")
    content = (tmp_path / "new" / "out.CSV").read_bytes()
    assert content.startswith(codecs.BOM_UTF8)
    assert csv_rows(content) == [
        ["'=name", "zip", "price", "day", "prediction"],
        ["'=1+1", "007", "-1.50", "2020-03-04 05:06:00", "0.30000000000000004"],
        ["<r>é</r>", "12345", "2", "", "-1e-300"],
        ["", "", "-7%", "", ""],
    ]


@pytest.mark.parametrize(
    ("text", "is_formula"), [("-1+1", True), ("@A1", True), ("\t=1", True), ("+A1", True), ("-", False), ("+3", False)]
)
def test_what_counts_as_a_formula(capsys, text, is_formula):
    write_table([pa.table({"a": [text], "b": ["é"]})], None)
    assert capsys.readouterr().out == "a,b\n" + "'" * is_formula + f"{text},é\n"


@settings(max_examples=50, derandomize=True, database=None, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(st.tuples(st.text('a ,"\r\n;'), st.floats(allow_nan=False)), min_size=1))
def test_csv_is_read_back_exactly(tmp_path, rows):
    write_table([pa.table(list(map(list, zip(*rows, strict=True))), names=["a", "b"])], tmp_path / "out.csv")
    content = (tmp_path / "out.csv").read_bytes()
    assert content.isascii()
    assert [(text, float(number)) for text, number in csv_rows(content)[1:]] == rows


def test_xlsx_has_true_numbers_and_no_formulas(tmp_path):
    write_table([TABLE[:1], TABLE[1:]], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == [
        ("=name", "zip", "price", "day", "prediction"),
        ("=1+1", "007", -1.5, datetime.datetime(2020, 3, 4, 5, 6), 0.1 + 0.2),
        ("<r>é</r>", "12345", 2, None, -1e-300),
        (None, None, "-7%", None, None),
    ]
    assert (sheet["A1"].data_type, sheet["A2"].data_type, sheet["C2"].number_format) == ("s", "s", "0.00")


def test_parquet_is_unchanged(tmp_path):
    write_table([TABLE[:1], TABLE[1:2]], tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == TABLE[:2]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def batches():
        yield TABLE
        raise DataError("a later row is bad")

    output = tmp_path / f"out{suffix}"
    output.write_text("old")
    with pytest.raises(DataError):
        write_table(batches(), output)
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "old")


def test_what_cannot_be_written_is_a_storage_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot write"):
        write_table([TABLE], tmp_path / "file" / "out.csv")
    with pytest.raises(StorageError, match="must end in"):
        write_table([TABLE], tmp_path / "out.doc")
    with pytest.raises(StorageError, match="Row 2 has a text longer"):
        write_table([pa.table({"a": ["a" * 40_000]})], tmp_path / "out.xlsx")
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    with pytest.raises(StorageError, match="at most 2 rows"):
        write_table([TABLE], tmp_path / "out.xlsx")


def test_typed_values_become_columns_with_nulls():
    assert arrow_column(Labels(np.array([1, -1], np.int32), ["a", "b"])).to_pylist() == ["b", None]
    assert arrow_column(np.array([[0.5, 1], [np.nan, 2]])[:, 0]).to_pylist() == [0.5, None]
    assert arrow_column(np.array([3, 4])).to_pylist() == [3, 4]
