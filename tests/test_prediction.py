"""A row's prediction depends on that row alone, whatever holds it."""

import io
import sys
import warnings

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tercet
from support import mixed_table
from tercet.cli import main

N_ROWS = 150


def generated_table(random):
    """A column of each kind. Each moves the target, so that a misread cell shows."""
    steps = random.integers(0, 4, (12, N_ROWS))
    minutes, days = random.integers(0, 1440, N_ROWS), random.integers(0, 700, N_ROWS)
    start = pd.Timestamp("2023-01-01")
    columns = {
        "rate": np.float32([0.1, 0.1, 0.1, 2.7])[steps[0]] + np.float32(steps[0] == 3) * steps[1].astype(np.float32),
        "member": steps[1] > 1,
        "shop": 123456789012345678 + steps[2],
        "zip": np.array(["01234", "00501", "90210", "60601"])[steps[3]],
        "region": np.array(["NA", "EMEA", "APAC", "LATAM"])[steps[4]],
        "band": pd.arrays.IntervalArray.from_arrays(steps[5] * 1.5, steps[5] * 1.5 + 1.5),
        "quarter": pd.period_range("2022Q1", periods=4, freq="Q")[steps[6]],
        "wait": pd.to_timedelta(random.integers(60, 200_000, N_ROWS), "s"),
        "opens": (start + pd.to_timedelta(minutes, "min")).time,
        "seen": (start + pd.to_timedelta(days * 1440 + minutes, "min")).tz_localize("Asia/Seoul"),
        "day": (start + pd.to_timedelta(days[::-1], "D")).strftime(["%d/%m/%Y", "%m/%d/%y"][random.integers(2)]),
        "price": [f"{price:,}" for price in random.integers(500, 9000, N_ROWS)],
        "size": np.where(steps[7] == 0, np.nan, random.normal(size=N_ROWS).round(3)),
    }
    return pd.DataFrame(columns).assign(y=steps.sum(axis=0) + random.normal(size=N_ROWS))


def saved(write, name):
    write(name)
    return name


def as_workbook(table):
    """A sheet has no time zones, periods or long whole numbers, so people keep them as text."""
    table = table.astype(dict.fromkeys(["seen", "quarter", "shop"], str))
    return saved(lambda name: table.to_excel(name, index=False), "table.xlsx")


CONTAINERS = {
    "DataFrame": lambda table: table,
    "CSV": lambda table: saved(lambda name: table.to_csv(name, index=False), "table.csv"),
    "Parquet": lambda table: saved(table.to_parquet, "table.parquet"),
    "dict": lambda table: {name: list(column.to_numpy(object)) for name, column in table.items()},
    "dict of Series": dict,
    "Arrow stream": lambda table: pa.table(table).to_reader(),
    "Polars": lambda table: pl.from_pandas(table.astype({"band": str, "quarter": str})),
    "workbook": as_workbook,
}


def onnx_predictions(model, table):
    """The graph takes categories as text, and times as seconds."""
    model.export("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    day_first = model.predictor.types["day"].spelling["order"] == "dmy"
    moments = {
        "quarter": table.quarter.dt.start_time,
        "opens": pd.to_datetime("1970-01-01 " + table.opens.astype(str)),
        "seen": table.seen.dt.tz_localize(None),
        "day": pd.to_datetime(table.day, dayfirst=day_first, format="mixed"),
    }
    lengths = {name: column - pd.Timestamp(0) for name, column in moments.items()} | {"wait": table.wait}
    plain = table.assign(
        price=table.price.str.replace(",", ""), **{n: it.dt.total_seconds() for n, it in lengths.items()}
    )
    texts = {it.name: plain[it.name].astype(str).to_numpy(object) for it in session.get_inputs()}
    feed = {it.name: texts[it.name].astype(object if "string" in it.type else float) for it in session.get_inputs()}
    return session.run(None, feed)[0].ravel()


@pytest.mark.parametrize(("seed", "trained_on"), list(enumerate(["DataFrame", "CSV", "Polars"])))
def test_every_container_and_subset_gives_the_same_predictions(cli, seed, trained_on):
    random = np.random.default_rng(seed)
    table = generated_table(random)
    source = CONTAINERS[trained_on](table)
    run = tercet.train(source, "y", ["report=false", "model=mlp", "trainer.epochs=2"], out="run")
    model, expected = run.model, run.model.predict(source)
    assert set(model.features) == set(table) - {"y"}
    assert not model.predict_table(source).notes.str.contains("unreadable|unseen").any()

    for n_rows in (1, 2, 5, N_ROWS):
        rows = random.permutation(N_ROWS)[:n_rows]
        for name, container in CONTAINERS.items():
            with warnings.catch_warnings(action="ignore"):  # a few rows may all lack a size
                predicted = model.predict(container(table.iloc[rows]))
            np.testing.assert_allclose(predicted, expected[rows], rtol=1e-6, err_msg=f"{name}, rows {rows[:5]}")
    for row in rows[:3]:
        pairs = (f"{name}={column.iloc[row]!s}" for name, column in table.items())
        printed = pd.read_csv(io.StringIO(cli("predict", "run", "--row", *pairs).out))
        assert printed.prediction[0] == pytest.approx(expected[row], rel=1e-9)
    np.testing.assert_allclose(onnx_predictions(model, table), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("trained", "given"), [([False, True], [0, 1]), ([0, 1], [False, True]), ([0, 1], ["FALSE", "true"])]
)
def test_true_is_one(train, trained, given):
    model = tercet.load(train(pd.DataFrame({"x": trained * 20, "y": np.tile([0, 10], 20) + np.arange(40) / 1e3})).path)
    assert model.predict({"x": given}) == pytest.approx([0, 10], abs=0.1)


@pytest.mark.parametrize(
    ("column", "value", "cause"), [("a", "soon", "unreadable"), ("kind", "up", "unseen"), ("a", None, "missing")]
)
def test_a_wholly_unusable_column_is_a_warning(train, column, value, cause):
    table = mixed_table(60)
    features = table.drop(columns="y")
    for model in (tercet.load(train(table).path), tercet.Regressor().fit(features, table.y)):
        with pytest.warns(UserWarning, match=rf"No row has a usable value in '{column}' \({cause}\)"):
            model.predict(features.assign(**{column: value}))
        with warnings.catch_warnings(action="error"):
            model.predict(features.assign(**{column: [value, *features[column][1:]]}))


def test_an_estimator_takes_an_arrow_stream():
    table = mixed_table(60)
    features = pa.table(table.drop(columns="y"))
    estimator = tercet.Regressor().fit(features.to_reader(), table.y)
    assert estimator.predict(features.to_reader()) == pytest.approx(estimator.predict(table.drop(columns="y")))


def test_another_date_order_is_said(train, cli):
    days = pd.date_range("2023-01-01", periods=60)
    run = train(pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": np.arange(60.0)}))
    pd.DataFrame({"day": days.strftime("%m/%d/%Y")}).to_csv("new.csv", index=False)
    ended = cli("predict", run.path, "new.csv")
    assert "Unlike in training, dates start with the month in 'day'" in ended.err
    np.testing.assert_allclose(pd.read_csv(io.StringIO(ended.out)).prediction, np.arange(60), atol=1e-6)


def test_escape_codes_reach_a_file_but_not_a_terminal(train, cli, capfd, monkeypatch):
    run = train(mixed_table(60))
    mixed_table(2).assign(**{"re\x1b[2Jmark": "\x1b[31mred"}).to_csv("new.csv", index=False)
    assert "\x1b[31mred" in cli("predict", run.path, "new.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["predict", str(run.path), "new.csv"]) == 0
    shown = capfd.readouterr().out
    assert "\x1b" not in shown and r"\x1b[31mred" in shown
