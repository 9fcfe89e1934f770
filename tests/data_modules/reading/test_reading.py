"""Numbers, dates and categories in text files."""

import csv
import datetime
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading_support import values

from tercet.data_modules.table import ColumnType
from tercet.errors import DataError

quick = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def one_column(cells, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("x", "n"), *((cell, 7) for cell in cells)])
    return out.getvalue()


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
        (["2020-03-04T10:00:00.5+05:30"], "2020-03-04 10:00"),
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


@quick
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from(["{}", "${}"]), st.booleans())
def test_numbers_are_rounded_correctly(read, numbers, form, with_comma):
    cells = [form.format(number).replace(".", "," if with_comma else ".") for number in [0.5, *numbers]]
    assert values(read(one_column(cells, ";")))["x"] == [0.5, *numbers]
