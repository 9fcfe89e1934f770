"""Text files: layout, numbers, dates, prediction and faults."""

import csv
import datetime
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tercet.data_modules.reading import limits, read_table
from tercet.data_modules.reading.formats import text
from tercet.data_modules.table import ColumnType, Labels, ReadOptions
from tercet.errors import DataError

quick = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
XY = {"x": [1, 3, 5], "y": [2.5, 4, 6]}


@pytest.fixture
def read(tmp_path):
    def read(content, expect=None, keep_empty_rows=False, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options), expect, keep_empty_rows=keep_empty_rows)

    return read


def values(table):
    """Each column as a list, with None for missing."""
    columns = {name: [] for name in table.types}
    for chunk in table.chunks(list(table.types)):
        for name, column in chunk.columns.items():
            if isinstance(column, Labels):
                columns[name] += [column.levels[code] if code >= 0 else None for code in column.codes]
            else:
                columns[name] += [value if value == value else None for value in column.tolist()]
    return columns


def one_column(cells, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("x", "n"), *((cell, 7) for cell in cells)])
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ("x,y\r\n1,2.5\r\n3,4\r\n5,6", {}),
        ("x,y\r1,2.5\r3,4\r5,6\r", {}),
        ("x;y\n1;2,5\n3;4\n5;6\n", {}),
        ("x\ty\n1\t2.5\n3\t4\n5\t6\n", {}),
        ("x|y\n1|2.5\n3|4\n5|6\n", {}),
        ("  x   y\n  1 2.5\n  3\t4\n  5   6\n", {}),
        ("# x y\n1 2.5\n3 4\n5 6\n", {}),
        (' x , y \n1, "2.5"\n3, 4\n5, 6\n', {}),
        ("x,y\n1,2.5,\n3,4,\n5,6,\n", {}),
        ("sep=;\nx;y\n1;2.5\n3;4\n5;6\n", {"title": 1}),
        ("Sales report,\n,\nx,y\n1,2.5\n3,4\n5,6\n", {"title": 1, "empty": 1}),
        ("# made on Monday, by Kim\nx,y\n1,2.5\n# checked\n3,4\n5,6\n", {"title": 1, "comment": 1}),
        ("Report,Sales\nYear,2020\n\nx,y\n1,2.5\n3,4\n5,6\n", {"title": 2, "empty": 1}),
        ("x,y\nm,kg\n1,2.5\n3,4\n5,6\n", {"label": 1}),
        ("x,y\n1,2.5\n\n,\n   \n3,4\n5,6\n,\n", {"empty": 4}),
        ("x,y\n1,2.5\nx,y\n3,4\n5,6\n", {"repeated header": 1}),
        ("x,y\n1,2.5\n3,4\n5,6\nTotal,12.5\n\nSource: the office\n", {"total": 1, "empty": 1, "footer": 1}),
        ("x,y\n1,2.5\n3,4\n5,6\n(3 rows)\n", {"footer": 1}),
    ],
)
def test_layouts_give_the_same_table_and_count_every_other_line(read, content, skipped):
    table = read(content)
    assert values(table) == XY
    assert table.skipped == skipped


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("1,2\n3,4\n", ["0", "1"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["0", "1"], 2),
        ("p,x\ne,x\np,s\ne,s\n", ["0", "1"], 4),
        ("a,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("x\n1,5\n2,5\n", ["x"], 2),
        ("name\nNew York\nOslo\nSan Jose\n", ["name"], 3),
        ("land,2001,2002\na,5,6\nb,7,8\nland,2001,2002\nc,7,8\n", ["land", "2001", "2002"], 3),
        ("a,a,,a.1\n1,2,3,4\n5,6,7,8\n", ["a", "a.2", "Unnamed: 2", "a.1"], 2),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["Unnamed: 0", "a", "b"], 2),
        ("# of rooms,y\n1,2\n3,4\n", ["# of rooms", "y"], 2),
        ("Sales, by town\nIn euros, net\nx;y\n0,5;1\n1,5;\n", ["x", "y"], 2),
        ("2024\nSales\nx,y\na,1\nb,\nc,\nd,\n", ["x", "y"], 4),
        ("x,y\n\na,1\nb,2\nNew York,\n", ["x", "y"], 3),
        ("Sales by town\nAs of May\nn\thome town\n4\tNew York\n1\tSan Jose\n2\tEl Paso\n", ["n", "home town"], 3),
        ("As of 2024-03-04\na\tb\tc\n1\t2\t2020-01-01\n3\t4\t2020-01-02\n", ["a", "b", "c"], 2),
        ("x,y\n", ["x", "y"], 0),
    ],
)
def test_header_is_found(read, content, names, n_rows):
    table = read(content)
    assert (list(table.types), table.n_rows) == (names, n_rows)


@pytest.mark.parametrize(
    "rows",
    [
        "Shell,5,1\nBP,7,2\nTotal,9,1",
        "Average,4,4\nGood,3,3\nPoor,5,5\nAverage,4,4\nGood,4,4",
        "Chad,,\nMali,7,2\nSouth Sudan,,",
        "Bob,abc,3\nAl,3,4\nCy,5,6",
        "Shell,2020,4\nBP,2020,3\nTotal,2020,9\nShell,2021,5\nBP,2021,2\nTotal,2021,3.5\nEsso,2021,1",
        "Good,4,1\nAverage,4,1\nGood,3,2\nPoor,5,4\nAverage,1,3\nGood,2,2\nAverage,5,5\nPoor,1,1",
        "a,0,5\nb,1,9\nc,0,4\nd,0,7\ne,0,1\nTotal,1,8\nf,0,2",
        "a,2020,1\nb,2020,0\nc,2020,2\nAverage,2020,1\nAverage,2020,4\nd,2020,1",
        "a,1,1\nb,2,5\n,3,\nc,1,1\nd,2,2\n,7,1\ne,4,4",
        "#1 Burger,1,2\n#ff0000,3,4\n# 2,5,6",
    ],
)
def test_rows_that_resemble_totals_or_notes_stay(read, rows):
    table = read(f"name,a,b\n{rows}\n")
    assert (table.n_rows, table.skipped) == (len(rows.splitlines()), {})


@pytest.mark.parametrize("layout", ["{}Total,21,42\n", "합계,21,42\n{}", "{},21,42\n", "{}Sum,21,42\nMean,3.5,7\n"])
def test_totals_are_left_out(read, layout):
    rows = "".join(f"{name},{n},{2 * n}\n" for n, name in enumerate("abcdef", 1))
    table = read("name,a,b\n" + layout.format(rows))
    assert values(table)["a"] == [1, 2, 3, 4, 5, 6]
    assert table.skipped == {"total": layout.count("\n")}


@pytest.mark.parametrize(
    "layout",
    [
        "{}Subtotal,3,6\n{}Subtotal,7,14\n{}Subtotal,11,22\n",
        "{}North Total,3,6\n{}{}South Total,18,36\nGrand Total,21,42\n",
        "{}Total x,3,6\n{}{}",
        "합계,21,42\n소계,3,6\n{}소계,7,14\n{}소계,11,22\n{}",
        "{}Sum,3,6\n{}Sum,7,14\nTotal,10,20\n{}Sum,11,22\nTotal,11,22\nAll,21,42\n",
        "{}Sum,3,\nMean,1.5,3\n{}{}Sum,18,\nMean,4.5,9\n",
        "{}Average,1.5,3\n{}Average,3.5,7\n{}Average,5.5,11\n",
        "{}Subtotal,,\n{}Subtotal,0,0\n{}",
        "{},3,6\n{},7,14\n{},11,22\n,21,42\n",
        "{},3,6\n{}{},18,36\nTotal,21,42\n",
    ],
)
@pytest.mark.parametrize("block_bytes", [20, 10_000])
def test_subtotals_are_left_out(read, monkeypatch, layout, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    table = read("name,a,b\n" + layout.format("a,1,2\nb,2,4\n", "c,3,6\nd,4,8\n", "e,5,10\nf,6,12\n"))
    assert values(table)["a"] == [1, 2, 3, 4, 5, 6]
    assert [name for cells in table.cells() for name in cells["name"].to_pylist()] == list("abcdef")
    assert table.skipped == {"total": layout.count("\n")}


def test_a_repeated_header_of_numbers_is_no_row(read):
    table = read("0.5,1.5\n1,2\n0.5,1.5\n3,4\n", header=True)
    assert (table.n_rows, len(next(table.cells())), table.skipped) == (2, 2, {"repeated header": 1})


def test_settings_override_the_file(read):
    assert values(read("a:b\nx:y\n1:2.5\n3:4\n5:6\n", separator=":", header=2)) == XY
    assert values(read("x,y\na,b\n", header=False)) == {"0": ["x", "a"], "1": ["y", "b"]}
    assert values(read("7,3\n1,2\n", header=True)) == {"7": [1], "3": [2]}
    assert values(read("город,y\nТверь,1\n".encode("cp1251"), encoding="cp1251"))["город"] == ["Тверь"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8", "m²"), ("utf-8-sig", "매출"), ("utf-16", "매출"), ("cp949", "평균 기온"), ("cp1252", "Variété")],
)
def test_encodings(read, encoding, name):
    assert values(read(f"{name},y\n1,2\n3,4\n".encode(encoding))) == {name: [1, 3], "y": [2, 4]}


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1.234", "2.345"], [1.234, 2.345]),
        ("\t", ["1.234", "2.345"], [1.234, 2.345]),
        (",", ["1,234", "2,345"], [1234, 2345]),
        (";", ["1,395", "477"], [1395, 477]),
        (";", ["1.234", "1.234,5"], [1234, 1234.5]),
        (";", ["1,234", "0,125"], [1.234, 0.125]),
        (";", ["1\xa0234,5", "12'000"], [1234.5, 12000]),
        (",", ["7.5%", "-.5%"], [7.5, -0.5]),
        (",", ["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (",", ["12 km", "3.5 km"], [12, 3.5]),
        (",", ["−1", "2-", "１２", "1E+03", "-inf"], [-1, -2, 12, 1000, -np.inf]),
        (",", ["1", "n/a", "-", "?", "#DIV/0!", "None", " NA "], [1, *[None] * 6]),
        (",", ["", ""], [None, None]),
    ],
)
def test_numbers(read, separator, cells, numbers):
    table = read(one_column(cells, separator))
    assert values(table)["x"] == numbers
    assert table.types["x"].kind == "number"
    assert not next(table.chunks(["x"])).unreadable


@pytest.mark.parametrize(
    "cells", [["1", "about 2", "3"], ["5 kg", "300 g", "7 kg"], ["1", "2O", "3"], ["1", "infe5", "3"]]
)
def test_a_stray_cell_is_flagged_and_the_column_stays_numeric(read, cells):
    chunk = next(read(one_column(cells)).chunks(["x"]))
    assert chunk.unreadable["x"].tolist() == np.isnan(chunk.columns["x"]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["950", "1.2K", "3K"],
        ["4WD", "2WD", "4WD", "4WD"],
        ["0", "1", "3+", "3+"],
        ["2016/2017", "2017/2017"],
        ["10-12", "1-5"],
        ["None", "Gas"],
        ["US", "NA", "DE", "FR"],
        ["+", "-"],
        ["True", "FALSE"],
    ],
)
def test_categories_stay_as_written(read, cells):
    assert values(read(one_column(cells)))["x"] == cells


def test_na_means_in_prediction_what_it_meant_in_training(read):
    countries, fuels = read(one_column(["US", "NA", "DE", "FR"])).types, read(one_column(["Gas", "NA", "Oil"])).types
    assert values(read(one_column(["NA"]), countries))["x"] == ["NA"]
    assert values(read(one_column(["NA"]), fuels))["x"] == [None]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2020-03-04", "2020-03-05"], "2020-03-04"),
        (["04/03/2020", "13/03/2020"], "2020-03-04"),
        (["3/4/20", "3/13/20"], "2020-03-04"),
        (["04.03.2020", "05.03.2020"], "2020-03-04"),
        (["Mar 4, 2020"], "2020-03-04"),
        (["04-Mar-20"], "2020-03-04"),
        (["2020년 3월 4일"], "2020-03-04"),
        (["20200304", "", "20201231"], "2020-03-04"),
        (["20200304.0", "2020-03-05"], "2020-03-04"),
        (["20200304"] * 9 + ["99999999"], "2020-03-04"),
        (["Apr-90", "May-90"], "1990-04-01"),
        (["3/14/2020 1:05 PM"], "2020-03-14 13:05"),
        (["2020-03-04T10:00:00.5+05:30"], "2020-03-04 04:30"),
    ],
)
def test_dates(read, cells, first):
    assert values(read(one_column(cells)))["x"][0] == datetime.datetime.fromisoformat(first)


@pytest.mark.parametrize("cells", [["20200304", "20201304"], ["$20200304"], ["20,200,304"], ["10200304"], ["43894"]])
def test_numbers_that_resemble_dates_stay(read, cells):
    assert read(one_column(cells)).types["x"].kind == "number"


def test_serial_numbers_are_dates_under_a_name_that_says_so(read):
    table = read("Order date,saleDate,update,due_date\n44929, 44929.5\xa0,44929,12\n")
    assert [type_.kind for type_ in table.types.values()] == ["date", "date", "number", "number"]


def test_prediction_reads_numbers_as_training_did(read):
    content, day = one_column(["20230103", "44929", "44929,5", "2023", "20230231"]), datetime.datetime(2023, 1, 3)
    table = read(content, {"x": ColumnType("date")})
    assert values(table)["x"] == [day, day, day.replace(hour=12), None, None]
    assert next(table.chunks(["x"])).unreadable["x"].tolist() == [False, False, False, True, True]
    assert values(read(one_column(["20230103"]), {"x": ColumnType("number")}))["x"] == [20230103]


def test_other_columns_settle_a_doubt(read):
    columns = values(read("a;b;c;d\n1.234;1,5;03/04/2020;31/01/2020\n"))
    assert (columns["a"], columns["c"]) == ([1234], [datetime.datetime(2020, 4, 3)])


@pytest.mark.parametrize(
    ("cell", "setting", "meant"),
    [("1.234", {"decimal": ","}, 1234), ("03/04/2020", {"date_order": "mdy"}, datetime.datetime(2020, 3, 4))],
)
def test_an_ambiguous_column_is_refused_only_when_it_is_used(read, cell, setting, meant):
    content = one_column(["", cell], ";")
    table = read(content)
    assert next(table.chunks(["n"])).n_rows == 2
    with pytest.raises(DataError, match=rf"line 3, column 'x': '{cell}'.*data\.{next(iter(setting))}="):
        table.chunks(["x"])
    settled = read(content, **setting)
    assert values(settled)["x"] == values(read(content, settled.types))["x"] == [None, meant]


def test_the_decimal_comma_is_noted_only_where_it_occurs(read):
    table = read("a;whole;price;big\n1,5;2;3,5 €;1.234\n2;3;4 €;5\n")
    assert "The decimal mark is a comma in 'a', 'price'." in table.notes
    assert "A point sets off thousands in 'big'." in table.notes
    assert values(read("whole;y\n1.234;1\n", table.types))["whole"] == [1234]


def test_training_s_spelling_only_breaks_a_tie(read):
    trained = read("x;y\n1,5;2\n").types
    assert values(read("x,y\n1.234,2\n", trained))["x"] == [1.234]
    assert values(read("x;y\n1.234;2\n", trained))["x"] == [1234]


@pytest.mark.parametrize("n_rows", [1, 2, 9])
@pytest.mark.parametrize("units", [",m,kg", "-,years,people", ",,%", "text,km/h,points"])
def test_prediction_skips_units_as_training_does(read, units, n_rows):
    content = f"name,x,y\n{units}\n" + "a,1,2\n" * n_rows
    trained = read(content)
    for table in (trained, read(content, trained.types, keep_empty_rows=True)):
        assert (table.n_rows, table.skipped) == (n_rows, {"label": 1})
    assert read("name,x,y\nb,abc,def\na,1,2\n", trained.types, keep_empty_rows=True).n_rows == 2


def test_prediction_keeps_kinds_rows_and_cells(read):
    expect = {"x": ColumnType("number"), "code": ColumnType("text"), "absent": ColumnType("date")}
    table = read("X,code\n,\nabc,007\n\n1.50,3.0\n,\n", expect, keep_empty_rows=True)
    assert values(table) == {"X": [None, None, 1.5, None], "code": [None, "007", "3", None]}
    assert next(table.chunks(["X"])).unreadable["X"].tolist() == [False, True, False, False]
    assert next(table.cells()).to_pydict() == {"X": ["", "abc", "1.50", ""], "code": ["", "007", "3.0", ""]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,y\n1,2\n3\n5,6\n", "line 3: expected 2 fields but found 1"),
        (b"x,y\n1,2\n3,4,\x1b5\n5,6\n", r"line 3: expected 2 fields but found 3, in '3,4,\\x1b5'"),
        (b"x,y,z\n1,2,3\n4,5,6\n7,8", "line 4"),
        (b'x,y\n1,"a\n2,b\n', "line 2: a quote is not closed"),
        (b'x,y\n1,"a\n2,b\n3,"c\n4,d\n', "line 2: a quote is not closed"),
        (bytes(range(256)) * 9, "binary"),
        (bytes(999), "binary"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"a," * limits.MAX_COLUMNS + b"a\n", "100,001 columns"),
        (b"a" * (limits.MAX_LINE_BYTES + 1), "line longer than"),
    ],
    ids=range(11),
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "setting", [{"decimal": "x"}, {"date_order": "x"}, {"separator": "ab"}, {"encoding": "x"}, {"header": 9}]
)
def test_impossible_settings_are_named(read, setting):
    with pytest.raises(DataError, match=f"data.{next(iter(setting))}"):
        read("x,y\n1,2\n", **setting)


def test_streaming_gives_the_in_memory_result(read, monkeypatch):
    rows = [f'{n / 8},"level\n{n % 7}",{n if n < 300 else f"id-{n}"},2020-01-{n % 28 + 1:02}' for n in range(3000)]
    rows[2500] = "oops,é,,never"
    content = "Title\na,b,c,d\n" + "\n".join(rows) + "\n\nSource: nobody\n"
    monkeypatch.setattr(limits, "CHUNK_CELLS", 0)
    kept = read(content)
    whole, cells = values(kept), list(kept.cells())

    monkeypatch.setattr(text, "BLOCK_BYTES", 16_000)
    monkeypatch.setattr(limits, "KEPT_TEXT_BYTES", 0)
    monkeypatch.setattr(limits, "KEPT_CHUNK_BYTES", 0)
    streamed = read(content)
    assert values(streamed) == whole
    assert whole["c"][:2] == ["0", "1"]
    assert list(streamed.cells()) == cells
    assert streamed.skipped == kept.skipped == {"title": 1, "empty": 1, "footer": 1}
    for table in (kept, streamed):
        assert [(chunk.start, chunk.n_rows) for chunk in table.chunks([])] == [(0, 2000), (2000, 1000)]
        assert [list(chunk.unreadable) for chunk in table.chunks(["a", "d"])] == [[], ["a", "d"]]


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


@quick
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from(["{}", "${}"]), st.booleans())
def test_numbers_are_rounded_correctly(read, numbers, form, with_comma):
    cells = [form.format(number).replace(".", "," if with_comma else ".") for number in [0.5, *numbers]]
    assert values(read(one_column(cells, ";")))["x"] == [0.5, *numbers]
