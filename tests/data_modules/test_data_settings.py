"""Roles, splits and the other `data` settings, through whole runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.model_selection import train_test_split

import tercet
from support import REAL_DATA, mixed_table, needs_real_data

WILD = json.loads((REAL_DATA / "wild" / "expected.json").read_text()) if REAL_DATA.is_dir() else {}


def held_rows(run, split="test"):
    predictions = run.csv("predictions.csv")
    return list(predictions.row[predictions.split == split] - 1)


def test_regression_holds_out_what_scikit_learn_would(train):
    rest, test = train_test_split(range(300), test_size=0.25, random_state=7)
    run = train(mixed_table(), "data.test_size=0.25", "data.split_seed=7", "data.valid_size=0.1")
    assert held_rows(run) == sorted(test)
    assert len(held_rows(run, "valid")) == 23 and set(held_rows(run, "valid")) < set(rest)


def test_roles(cli):
    random, n_rows = np.random.default_rng(0), 60
    columns = {
        "": (range(n_rows), "id"),
        "CustomerID": (random.permutation(9000)[:n_rows], "id"),
        "email": ([f"person{number}@example.com" for number in range(n_rows)], "id"),
        "No.": (range(1, n_rows + 1), "id"),
        "store_id": (random.integers(3, size=n_rows), "categorical"),
        "Year": (range(1950, 1950 + n_rows), "numeric"),
        "x": (range(n_rows), "numeric"),
        "paid": (random.permutation(n_rows), "numeric"),
        "day": (pd.date_range("2020-01-01", periods=n_rows), "date"),
        "country": (["Peru"] * n_rows, "constant"),
    }
    pd.DataFrame({name: values for name, (values, _) in columns.items()}).to_csv("table.csv", index=False)
    printed = json.loads(cli("inspect", "table.csv", "--json").out)
    assert [column["role"] for column in printed["columns"].values()] == [role for _, role in columns.values()]
    assert (printed["rows"], printed["columns"]["x"]["mean"]) == (n_rows, 29.5)


def test_a_named_feature_is_always_used(train):
    table = mixed_table().assign(id=range(300))
    assert "id" not in train(table).result["linear"]["coefficients"]
    assert list(train(table, "data.features=[ID, a]").result["linear"]["coefficients"]) == ["id", "a"]


def test_levels_are_merged_pooled_and_capped(train):
    table = mixed_table(600)
    messy = table.assign(kind=[f" {kind.upper()}" if row % 5 == 0 else kind for row, kind in enumerate(table.kind)])
    assert train(messy).result["linear"] == train(table).result["linear"]
    table["kind"] = [f"town{row % 30 if row > 20 else 100 + row}" for row in range(600)]
    for limit, n_levels in ((100, 30), (10, 10)):
        names = [
            name for name in train(table, f"data.max_levels={limit}").result["linear"]["coefficients"] if "=" in name
        ]
        assert len(names) == n_levels + 1 and names[-1] == "kind=(other)"


def test_numbers_as_categories(train):
    names = train("data=tips", "data.categorical=[size]", "data.features=[size]").result["linear"]["coefficients"]
    assert list(names) == [f"size={size}" for size in range(1, 7)]


@pytest.mark.parametrize("model", ["linear", "mlp", "ensemble"])
def test_the_test_file_changes_no_weight(train, model):
    table = mixed_table()
    table.loc[::9, "a"] = np.nan
    mixed_table(50, 1).to_csv("one.csv", index=False)
    mixed_table(80, 2).assign(a=1e6, kind="south", c=np.nan).iloc[:, ::-1].to_csv("other.csv", index=False)
    settings = [f"model={model}", "trainer.epochs=5", "data.outlier_z=3", "data.scale=quantile"]
    one, other = (train(table, *settings, f"data.test_path={name}.csv") for name in ("one", "other"))
    assert one.weights == other.weights and (one.result["rows"]["test"], other.result["rows"]["test"]) == (50, 80)
    assert (one.path / "model/model.json").read_text() == (other.path / "model/model.json").read_text()


def test_held_out_rows_change_no_weight(train):
    table = mixed_table()
    first = train(table, "model.l2=auto")
    table.loc[held_rows(first), ["a", "kind", "y"]] = [np.nan, "south", 1e4]
    assert train(table, "model.l2=auto").weights == first.weights


def test_groups_stay_on_one_side(train):
    table = mixed_table().assign(patient=np.random.default_rng(0).integers(40, size=300))
    run = train(table, "data.group=patient", "data.valid_size=0.2")
    test, valid = (set(table.patient[held_rows(run, split)]) for split in ("test", "valid"))
    assert not test & valid and 45 < run.result["rows"]["test"] < 75
    assert table.patient.isin(test | valid).sum() == 300 - run.result["rows"]["train"]
    assert "patient" not in run.result["linear"]["coefficients"]


def test_time_holds_out_the_latest_rows_and_a_random_split_is_checked_against_them(train):
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=300)
    table = pd.DataFrame({"day": days, "y": np.minimum(np.arange(300), 240) + random.normal(size=300)})
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    by_time, at_random = train(table, "data.time=day"), train(table)
    assert set(table.day[held_rows(by_time)]) == set(days[240:])
    assert at_random.result["latest"]["metrics"] == approx(by_time.result["metrics"]["test"], 1e-6)
    assert at_random.result["metrics"]["test"]["r2"] > 0.9 and "data.time=day" in at_random.err


def test_dates_give_trend_season_and_weekday(train):
    days = pd.date_range("2018-01-01", periods=1000)
    y = np.arange(1000) / 100 + 5 * np.sin(2 * np.pi * days.day_of_year / 365.25) + 3 * (days.day_of_week == 5)
    result = train(pd.DataFrame({"day": days, "y": y})).result
    assert result["metrics"]["test"]["r2"] > 0.999
    assert result["linear"]["coefficients"]["day:Saturday"] == approx(3, 0.01)


def test_a_flattering_score_is_pointed_out(train):
    table = mixed_table()
    assert "near perfect" in train(table.assign(leak=table.y * 2)).err
    assert train(table).result["duplicate_test_rows"] == 0
    twice = train(pd.concat([table, table], ignore_index=True))
    held = set(held_rows(twice))
    assert twice.result["duplicate_test_rows"] == sum((row + 300) % 600 not in held for row in held) > 0
    assert "duplicate" in twice.err


def test_whole_weights_are_repeated_rows(train):
    table = mixed_table().assign(w=np.arange(300) % 4)
    settings = ["data.test_size=0", "model.l2=0.1"]
    weighted = train(table, "data.weight=w", *settings)
    assert weighted.line == approx(
        train(table.loc[table.index.repeat(table.w)].drop(columns="w"), *settings).line, 1e-9
    )
    assert weighted.result["rows"]["dropped"] == {"no weight": 75}


def test_a_log_target_comes_back_in_its_own_units(train):
    table = mixed_table()
    logged, run = train(table.assign(y=np.log(table.y))), train(table, "data.target_transform=log")
    predictions = run.csv("predictions.csv")
    np.testing.assert_allclose(predictions.prediction, np.exp(logged.csv("predictions.csv").prediction), rtol=1e-9)
    assert run.result["metrics"]["test"]["mae"] == approx((predictions.prediction - predictions.actual).abs().mean())


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_refit_keeps_the_score_and_saves_the_model_of_all_rows(train, model):
    table = mixed_table()
    plain, refit = (train(table, f"model={model}", f"trainer.refit={flag}") for flag in ("false", "true"))
    whole = train(
        table,
        f"model={model}",
        "data.test_size=0",
        "data.valid_size=0",
        f"trainer.epochs={plain.result['best_epoch'] if model == 'mlp' else 1000}",
    )
    assert refit.result["metrics"] == plain.result["metrics"]
    np.testing.assert_allclose(tercet.load(refit.path).predict(table), tercet.load(whole.path).predict(table), 1e-9)


def test_inspect_shows_the_rows_as_the_model_sees_them(cli):
    printed = cli("inspect", "experiment=ozone", "--encoded", "--json").out
    encoded = pd.DataFrame(json.loads(printed)["encoded"])
    assert list(encoded) == ["Solar.R", "Wind", "Temp", "Ozone"] and encoded.stack().between(0, 1).all()
    assert "16.99" in (text := cli("inspect", "data=tips").out) and "18.78" in text


@needs_real_data
@pytest.mark.parametrize("name", WILD)
def test_files_as_people_saved_them(cli, train, name):
    expected, file = WILD[name], REAL_DATA / "wild" / name
    facts = json.loads(cli("inspect", file, "--target", expected["target"], "--json").out)
    target = facts["columns"][str(expected["target"]).strip()]
    assert (facts["rows"], target["count"]) == (expected["rows"], expected["target_count"])
    assert target["sum"] == approx(expected["target_sum"])
    assert all(facts["columns"][str(column)]["role"] == "id" for column in expected["id"])
    run = train(file, "--target", expected["target"])
    assert run.result["exact"]["gap"] < 1e-9
    cli("predict", run.path, file, "--output", "out.csv")
    predicted, own = pd.read_csv(Path("out.csv")), run.csv("predictions.csv")
    assert len(predicted) == expected["rows"]
    np.testing.assert_allclose(predicted.prediction[own.row - 1], own.prediction, rtol=1e-9)


def test_the_users_own_choice_of_columns_beats_the_configs(train):
    assert list(train("experiment=ozone", "data.drop=[wind]").result["linear"]["coefficients"]) == ["Solar.R", "Temp"]
    assert list(train("data.features=[B]").result["linear"]["coefficients"]) == ["B"]


def test_a_test_file_needs_no_groups(train):
    mixed_table(20).to_csv("test.csv", index=False)
    run = train(mixed_table().assign(site=np.arange(300) % 9), "data.group=site", "data.test_path=test.csv")
    assert run.result["rows"]["test"] == 20


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["data.numeric=[kind]"], "no numbers"),
        (["data.numeric=[a]", "data.categorical=[a]"], "also"),
        (["data.numeric=[z]"], "no column"),
    ],
)
def test_what_cannot_be_numeric(train, settings, words):
    assert words in train(mixed_table(), *settings, status=2).err
