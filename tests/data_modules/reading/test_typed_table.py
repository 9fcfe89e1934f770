"""Every format, and several files, as one typed table."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reading_support import as_frame, one_column, values

from tercet.data_modules.reading import limits, read_table
from tercet.data_modules.table import ColumnType
from tercet.errors import DataError


def test_prediction_keeps_kinds_rows_and_cells(read):
    expect = {"x": ColumnType("number"), "code": ColumnType("text"), "absent": ColumnType("date")}
    table = read("X,code\n,\nabc,007\n\n1.50,3.0\n,\n", expect, keep_empty_rows=True)
    assert values(table) == {"X": [None, None, 1.5, None], "code": [None, "007", "3", None]}
    assert next(table.chunks(["X"])).unreadable["X"].tolist() == [False, True, False, False]
    assert next(table.cells()).to_pydict() == {"X": ["", "abc", "1.50", ""], "code": ["", "007", "3.0", ""]}


def test_a_clean_file_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("x,kind,day\n1.5,a,2020-01-01\n,b2,2020-01-02\n")
    program = """
import pathlib, sys
from tercet.data_modules.reading import read_table
from tercet.data_modules.writing import write_table
for name, copy in (("a.csv", "b.parquet"), ("b.parquet", "c.csv")):
    table = read_table(name)
    list(table.chunks(list(table.types)))
    write_table(table.cells(), pathlib.Path(copy))
print(sorted({"pandas", "chardet", "python_calamine", "xlsxwriter"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip() == "[]"


FRAME = pd.DataFrame(
    {
        "x": [0.125, np.nan, 1.234],
        "n": [1, 2, 3],
        "city": ["Oslo", None, "São Paulo"],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2020-03-04", "2020-03-05", None]),
    }
)


WRITERS = {
    "a.CSV": lambda frame, path: frame.to_csv(path, index=False),
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv.zip": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.parquet": lambda frame, path: frame.set_axis([9, 4, 7]).to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_frame_s_table(tmp_path, name):
    WRITERS[name](FRAME, tmp_path / name)
    table = read_table(tmp_path / name)
    assert [type_.kind for type_ in table.types.values()] == ["number", "number", "text", "text", "date"]
    pd.testing.assert_frame_equal(as_frame(table), as_frame(read_table(FRAME)))
    assert pa.concat_tables(table.cells()).shape == FRAME.shape


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("days", "expect"), [([20200304, 20200305, None], None), ([43894, 43895, None], {"day": ColumnType("date")})]
)
def test_every_format_reads_dates_that_are_stored_as_numbers(tmp_path, name, days, expect):
    frame = FRAME.assign(day=pd.array(days, "Int64"))
    WRITERS[name](frame, tmp_path / name)
    for source in (tmp_path / name, frame):
        pd.testing.assert_frame_equal(as_frame(read_table(source, expect=expect)), as_frame(read_table(FRAME)))


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.CSV"])
def test_a_file_cut_short_is_named(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](FRAME, path)
    path.write_bytes(path.read_bytes()[:-25])
    with pytest.raises(DataError, match=name):
        read_table(path)


def test_damaged_names_and_locked_sheets_are_named(tmp_path):
    FRAME.to_feather(tmp_path / "a.feather")
    FRAME.to_excel(tmp_path / "a.xlsx")
    feather, book = (tmp_path / "a.feather").read_bytes(), bytearray((tmp_path / "a.xlsx").read_bytes())
    book[book.rindex(b"xl/worksheets/sheet1.xml") - 38] |= 1  # the zip's flag for a password
    for name, content in {"a.feather": feather.replace(b"city", b"\xe9ity"), "a.xlsx": book}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(DataError, match=f"{name}' is damaged"):
            read_table(tmp_path / name)


def test_a_folder_s_files_are_matched_by_column_name(tmp_path):
    (tmp_path / "part2.csv").write_text("x,y,z\n1.5,a,1\n")
    (tmp_path / "part10.csv").write_text("Y;X\nb;2,5\n")
    pd.DataFrame({"x": [3.5], "y": ["c"], "z": [3]}).to_parquet(tmp_path / "part11.parquet")
    (tmp_path / "README.txt").write_text("Three parts.")
    table = read_table(tmp_path)
    expected = pd.DataFrame({"x": [1.5, 2.5, 3.5], "y": ["a", "b", "c"], "z": [1, np.nan, 3]})
    pd.testing.assert_frame_equal(as_frame(table), expected)
    assert next(table.cells()).to_pydict()["x"] == ["1.5", "2,5", "3.5"]
    assert any("part10.csv' lacks 'z'" in note for note in table.notes)

    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="has other columns"):
        read_table(tmp_path)


def test_chunks_do_not_depend_on_row_groups_or_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 0)
    monkeypatch.setattr(limits, "KEPT_CHUNK_BYTES", 0)
    frame = pd.DataFrame({"x": np.arange(4500.0), "kind": pd.Categorical(np.arange(4500) // 1000).map(str)})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=700)
    table = read_table(tmp_path / "a.parquet")
    for names in ([], ["x"], ["kind", "x"]):
        assert [chunk.n_rows for chunk in table.chunks(names)] == [2000, 2000, 500]
    assert [chunk.columns["kind"].levels for chunk in table.chunks(["kind"])] == [["0", "1"], ["2", "3"], ["4"]]
    pd.testing.assert_frame_equal(as_frame(table), as_frame(read_table(frame)))


def test_unreadable_cells_are_counted_and_quoted_over_all_files(tmp_path):
    for name, strays in {"a": ["<0.5", "<0.5"], "b": ["<0.5", "soon"]}.items():
        (tmp_path / f"{name}.csv").write_text(one_column([*range(30), "", "NA", *strays]))
    assert {name: (it.count, it.examples) for name, it in read_table(tmp_path).unreadable.items()} == {
        "x": (4, ("<0.5", "soon"))
    }
