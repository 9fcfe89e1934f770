"""Totals are left out, and rows that only resemble them stay."""

import pytest
from reading_support import values

from tercet.data_modules.reading.formats import text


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
