"""Totals are left out, and rows that only resemble them stay."""

import numpy as np
import pandas as pd
import pytest
from reading_support import values

import tercet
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


def areas(random, n_rows, **constants):
    counts = pd.DataFrame(random.integers(1000, 90_000, (n_rows, 2)), columns=["homes", "shops"])
    return pd.DataFrame({"place": [f"Area {n}" for n in range(n_rows)], **constants, **counts, "is_data": "yes"})


def total_of(rows, **cells):
    return rows[:1].assign(place="Land", homes=rows.homes.sum(), shops=rows.shops.sum(), is_data="no", **cells)


def assert_only_data_is_read(read, table):
    kept = read(table.drop(columns="is_data").to_csv(index=False))
    assert values(kept)["homes"] == table.homes[table.is_data == "yes"].tolist()
    assert kept.skipped == {"total": (table.is_data == "no").sum()}


@pytest.mark.parametrize("n_rows", [4, 17, 6000])
@pytest.mark.parametrize("share_above", [0, 0.5, 1])
@pytest.mark.parametrize("left_out", [[], ["place"], ["shops", "year", "rate"]])
def test_an_exact_sum_is_a_total_wherever_it_stands(read, n_rows, share_above, left_out):
    random = np.random.default_rng(n_rows)
    rows, cut = areas(random, n_rows, year=2020, rate=random.random(n_rows)), int(share_above * n_rows)
    table = pd.concat([rows[:cut], total_of(rows, rate=0.5), rows[cut:]])
    assert_only_data_is_read(read, table.drop(columns=left_out))


@pytest.mark.parametrize("sizes", [[5, 3, 8], [2] * 30, [4, 1, 6], [9] * 700], ids=str)
@pytest.mark.parametrize("order", [1, -1])
def test_exact_subtotals_and_their_total_need_no_label(read, sizes, order):
    random = np.random.default_rng(0)
    groups = [areas(random, size, rate=random.random(size)) for size in sizes]
    table = pd.concat([*(it for group in groups for it in (group, total_of(group))), total_of(pd.concat(groups))])
    assert_only_data_is_read(read, table[::order])


def test_each_year_may_have_its_total_in_any_order(read):
    random = np.random.default_rng(0)
    years = [areas(random, 6, year=year) for year in range(2015, 2020)]
    assert_only_data_is_read(read, pd.concat([*years, *map(total_of, years)]).sample(frac=1, random_state=0))


def test_one_group_may_have_a_subtotal(read):
    rows = areas(np.random.default_rng(0), 60)
    assert_only_data_is_read(read, pd.concat([rows[:20], total_of(rows[20:30]), rows[20:]]))


def sales(random, n_rows):
    """Sorted by product, so that the amounts of one sale are often the exact sum of those before it."""
    count, price = random.integers(1, 6, n_rows), np.sort(random.choice(random.uniform(50, 5000, 3).round(2), n_rows))
    return np.column_stack([count, count * price, (0.19 * count * price).round(2)])


def refunds(random, n_rows):
    return (np.repeat(random.uniform(5, 900, n_rows).round(2), 3) * np.tile([1, -1, 1], n_rows))[:n_rows, None]


CHANCES = {
    "small counts": lambda random, n: random.poisson(2, (n, random.integers(1, 4))),
    "signed": lambda random, n: random.integers(-50, 50, (n, 2)),
    "heavy tail": lambda random, n: (10 * random.pareto(1, (n, 1))).round(),
    "grid": lambda random, n: np.outer(np.arange(n) - random.integers(-1, n), [1, np.pi, 2.5]),
    "doses": lambda random, n: np.column_stack([np.resize([100, 200, 300], n), random.normal(size=n)]),
    "fibonacci": lambda random, n: np.array([[round(1.618033988749895**k / 5**0.5)] for k in range(1, min(n, 40))]),
    "sales": sales,
    "refunds": refunds,
}


@pytest.mark.parametrize("kind", CHANCES)
def test_no_row_is_lost_to_chance(read, kind):
    random = np.random.default_rng(0)
    for n_rows in [3, 4, 5, 6, 8, 12, 30, 300] * 3:
        table = pd.DataFrame(CHANCES[kind](random, n_rows)).add_prefix("x").assign(kind="a")
        assert read(table.to_csv(index=False)).n_rows == len(table)


@pytest.mark.parametrize("label", ["Total", "Nationwide"])
def test_a_frame_or_parquet_file_loses_its_total_only_in_training(tmp_path, label):
    parts = pd.DataFrame(np.random.default_rng(0).integers(1000, 90_000, (17, 3)), columns=["homes", "shops", "y"])
    table = pd.concat([parts, parts.sum().to_frame().T], ignore_index=True)
    table.insert(0, "place", [*(f"Area {n}" for n in range(17)), label])
    table.to_parquet(tmp_path / "a.parquet")
    for source in (table, tmp_path / "a.parquet"):
        run = tercet.train(source, "y", ["report=false"], out=tmp_path / type(source).__name__)
        assert run.result["rows"]["read"] == 17 and len(run.model.predict(source)) == 18
    kept = tercet.train(table, "y", ["report=false", "data.keep_totals=true"], out=tmp_path / "kept")
    assert kept.result["rows"]["read"] == 18
    assert len(tercet.Regressor().fit(table.drop(columns="y"), table.y).predict(table.drop(columns="y"))) == 18
