"""Who decides the decimal mark and the order of a date."""

import datetime

import numpy as np
import pytest
from reading_support import one_column, values

from tercet.data_modules.reading import read_table
from tercet.errors import DataError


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


def test_commas_between_fields_speak_for_a_decimal_point(read):
    trained = read("x;y\n1,5;2\n").types
    assert values(read("x,y\n1.234,2\n", trained))["x"] == [1.234]
    assert values(read("x;y\n1.234;2\n", trained))["x"] == [1234]


PRICES = [f"{n},500" for n in range(1, 100)]
FIRSTS = [f"01/{month:02}/{year}" for month in range(2, 13) for year in range(2015, 2024)]


@pytest.mark.parametrize("place", [0, 50, 99])
def test_a_typo_does_not_decide_a_column_in_training(read, place):
    table = read(one_column([*PRICES[:place], "4,50", *PRICES[place:]]))
    assert [price for price in values(table)["x"] if price] == list(range(1500, 100_000, 1000))
    assert (table.unreadable["x"].count, table.unreadable["x"].examples) == (1, ("4,50",))
    with pytest.raises(DataError, match="date_order=dmy"):
        values(read(one_column([*FIRSTS[:place], "05/13/2023", *FIRSTS[place:]])))


def test_a_typo_does_not_decide_another_column():
    assert values(read_table({"x": PRICES, "n": [*["7"] * 98, "4,5"]}))["x"][0] == 1500


@pytest.mark.parametrize(
    ("training", "cells", "first"),
    [
        (["25/12/2023"], ["01/12/2023", "02/11/2023", "05/13/2023"], datetime.datetime(2023, 12, 1)),
        (["12/25/2023"], ["01/12/2023", "12/24/2023", "13/05/2023"], datetime.datetime(2023, 1, 12)),
        (["12/25/23"], [*["01/12/23"] * 50, *["13/05/23"] * 3], datetime.datetime(2023, 1, 12)),
        (["1,500", "2,000"], ["2,500", "3,500", "4,50"], 2500),
        (["1.500,5", "2.000"], ["2.500", "3.500", "4.50"], 2500),
    ],
)
def test_a_stray_cell_is_unreadable_and_leaves_the_others_alone(read, training, cells, first):
    trained = read(one_column(training)).types
    for table in (read(one_column(cells), trained), read_table({"x": cells}, expect=trained)):
        assert values(table)["x"][0] == first
        assert next(table.chunks(["x"])).unreadable["x"][-1]
        assert not table.changes(["x"])


@pytest.mark.parametrize(
    ("training", "cells", "first", "change"),
    [
        ("25/12/2023", ["01/12/2023", "05/13/2023", "05/14/2023"], datetime.datetime(2023, 1, 12), "with the month"),
        ("2.5", ["1,234", "0,5", "12,25"], 1.234, "is a comma"),
        ("2,5", ["1.234", "0.5", "12.25"], 1.234, "is a point"),
    ],
)
def test_a_file_plainly_in_another_spelling_is_read_so_and_says_so(read, training, cells, first, change):
    table = read(one_column(cells, ";"), read(one_column([training], ";")).types)
    assert values(table)["x"][0] == first
    assert change in table.changes(["x"])[0]


def test_a_file_in_two_spellings_is_refused(read):
    cells = ["01/12/2023", "25/12/2023", "12/25/2023"] * 10
    with pytest.raises(DataError, match="line 2, column 'x': '01/12/2023' could be several dates"):
        values(read(one_column(cells), read(one_column(["25/12/2023"])).types))


def test_typed_values_follow_training(read):
    trained = read("x;day\n1,5;12/25/2023\n").types
    row = read_table({"x": "1.234", "day": "03.04.2024"}, expect=trained)
    assert values(row) == {"x": [1234], "day": [datetime.datetime(2024, 3, 4)]}


@pytest.mark.parametrize("cells", [[1.234], [np.float64(1.234)], [np.float32(1.234)], [1.234, "n/a", "n/a"]])
def test_a_stored_number_has_no_spelling(read, cells):
    trained = read("x;y\n1,5;2\n").types
    assert values(read_table({"x": cells}, expect=trained))["x"][0] == 1.234
