"""Titles, the header, units and notes around the rows of a table."""

import pytest
from reading_support import XY, values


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


def test_a_repeated_header_of_numbers_is_no_row(read):
    table = read("0.5,1.5\n1,2\n0.5,1.5\n3,4\n", header=True)
    assert (table.n_rows, len(next(table.cells())), table.skipped) == (2, 2, {"repeated header": 1})


@pytest.mark.parametrize("n_rows", [1, 2, 9])
@pytest.mark.parametrize("units", [",m,kg", "-,years,people", ",,%", "text,km/h,points"])
def test_prediction_skips_units_as_training_does(read, units, n_rows):
    content = f"name,x,y\n{units}\n" + "a,1,2\n" * n_rows
    trained = read(content)
    for table in (trained, read(content, trained.types, keep_empty_rows=True)):
        assert (table.n_rows, table.skipped) == (n_rows, {"label": 1})
    assert read("name,x,y\nb,abc,def\na,1,2\n", trained.types, keep_empty_rows=True).n_rows == 2
