"""Models that train with `data.time` predict later rows."""

import json

import numpy as np
import pandas as pd
import pytest
from time_tables import SMALL, daily, rmse, split, stores, trained

import tercet

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder

MLP = ["model=mlp", "model.hidden=[8]", "trainer.epochs=3"]
DAYS = np.arange(1300)
NOISE = np.random.default_rng(0).normal(0, 2, 1300)


@pytest.mark.parametrize(
    "course",
    [0.1 * DAYS, 700 - 0.5 * DAYS, 0.05 * DAYS - 20 + 5 * (DAYS % 7 > 4) + 8 * np.sin(DAYS * 2 * np.pi / 365.25)],
)
def test_a_trend_goes_on_with_its_seasons(course):
    earlier, later = split(daily(course + NOISE), 300)
    predicted = trained(earlier, *SMALL).model.predict_table(later, interval=0.9)
    assert rmse(later.y, predicted.prediction) < 3
    assert later.y.between(predicted.lower, predicted.upper).mean() > 0.8


@pytest.mark.parametrize("model", [SMALL, MLP])
def test_the_saved_model_holds_the_latest_level(model):
    table = daily(np.where(DAYS < 850, 100, 200) + NOISE)[:1000]
    run = trained(table, *model)
    assert run.metrics["test"]["rmse"] > 50  # the scored model never saw the step
    assert run.model.predict({"date": ["2022-10-01", "2023-03-01"]}) == pytest.approx(200, abs=20)
    assert trained(table, *model, "trainer.refit=false").model.predict({"date": "2022-10-01"}) < 110


@pytest.mark.parametrize("more", [[], ["model.loss=poisson"], ["model.loss=mae"], ["data.target_transform=log"]])
def test_series_of_very_different_sizes_are_all_fitted(more):
    earlier, later = split(stores(), 30)
    run = trained(earlier, *SMALL, *more)
    assert run.result["forecast"]["series"] == ["store"]
    assert (abs(run.model.predict(later) / later.y - 1).groupby(later.store).mean() < 0.07).all()


def test_series_are_found_in_whole_numbers_and_pairs_of_columns():
    table, random = stores(60), np.random.default_rng(0)
    number = table.pop("store").str[-1].astype(int)
    table = table.assign(shop=number // 3, item=np.array(["a", "b", "c"])[number % 3], sale=random.integers(0, 2, 360))
    assert sorted(trained(table, *MLP).result["forecast"]["series"]) == ["item", "shop"]


def test_a_number_can_be_the_time():
    table = pd.DataFrame({"date": 1900 + DAYS[:100], "y": 3 * DAYS[:100] + NOISE[:100]})
    assert trained(table, *SMALL).model.predict({"date": 2019}) == pytest.approx(357, abs=5)


def test_networks_take_every_later_date_for_the_last_one():
    encoder = trained(stores(60).assign(y=lambda table: table.price > 0.5), *MLP).model.predictor.encoder
    [calendar] = [feature for feature in encoder.features if "date:days" in feature.names]
    out = np.empty((2, len(calendar.names)))
    calendar.write(out, np.array(["2020-02-29", "2031-01-01"], "datetime64[s]"))
    assert out[0, 0] == out[1, 0]


def test_recent_rows_count_for_more_only_where_the_pattern_changes():
    weekend = 10 * (DAYS % 7 > 4)
    assert trained(daily(weekend + NOISE), *MLP).result["forecast"]["half_life"] is None
    assert trained(daily(weekend * (1 - DAYS / 600) + NOISE), *MLP).result["forecast"]["half_life"]


@pytest.mark.parametrize("model", [SMALL, MLP, []])
def test_later_targets_change_no_earlier_score(model):
    table = stores(100)
    changed = table.assign(y=table.y.where(table.index < 480, table.y[::-1].to_numpy() * 3))
    runs = [trained(rows, *model, "trainer.folds=2") for rows in (table, changed)]
    first, second = (run.result for run in runs)
    assert first["rows"]["test"] == 120 and first["metrics"]["test"] != second["metrics"]["test"]
    assert first["metrics"]["train"] == second["metrics"]["train"]
    assert first["cross_validation"] == second["cross_validation"]
    predictions = [pd.read_csv(run.path / "predictions.csv").prediction for run in runs]
    pd.testing.assert_series_equal(*predictions)
    bounds = [json.loads((run.path / "timeline.json").read_text())["total"]["upper"] for run in runs]
    assert bounds[0] == bounds[1]


def test_the_baseline_is_the_best_naive_forecast_of_each_series():
    table = stores(100)
    earlier, later = split(table, 20)
    last_week = earlier.groupby(["store", earlier.date.dt.day_of_week]).y.last()
    expected = last_week[list(zip(later.store, later.date.dt.day_of_week, strict=True))]
    baseline = trained(table).result["baseline"]
    assert baseline["forecast"] == "last week's value"
    assert baseline["metrics"]["rmse"] == pytest.approx(rmse(later.y, expected.to_numpy()))

    months = pd.date_range("2010-01-01", periods=120, freq="MS")
    baseline = trained(pd.DataFrame({"date": months, "y": months.month**2})).result["baseline"]
    assert (baseline["forecast"], baseline["metrics"]["rmse"]) == ("last year's value", 0)
    assert trained(daily(DAYS[:50] + NOISE[:50] / 10)).result["baseline"]["forecast"] == "the last value"


@pytest.mark.parametrize("model", [SMALL, MLP])
def test_a_resumed_run_keeps_its_forecast(model):
    earlier, later = split(stores(60), 10)
    whole = trained(earlier, *model, "optimizer.schedule=constant")
    begun = trained(earlier, *model, "optimizer.schedule=constant", "trainer.epochs=2")
    resumed = tercet.resume(begun.path, earlier, overrides=["trainer.epochs=3"])
    assert "retrained" not in resumed.result
    assert resumed.metrics["test"] == pytest.approx(whole.metrics["test"])
    np.testing.assert_allclose(resumed.model.predict(later), whole.model.predict(later), rtol=1e-5)


@pytest.mark.parametrize("n_days", [4, 5, 9, 20])
@pytest.mark.parametrize("model", [SMALL, MLP, []])
def test_few_times_with_zeros_and_a_new_series_train(n_days, model):
    table = stores(n_days)
    table.loc[table.store == "store 0", "y"] = 0
    table = table[(table.store != "store 5") | (table.date == table.date.max())]
    predicted = trained(table, *model).model.predict_table(stores(30, 7), interval=0.5)
    assert np.isfinite(predicted[["prediction", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("signs", [[1], [1, -1, 0.1]])
def test_a_year_and_a_half_show_the_season(signs):
    weather = np.convolve(NOISE, np.ones(7) / 2, "same")[:640]  # it lasts for days
    season = 25 * np.cos(DAYS[:640] * 2 * np.pi / 365.25)
    table = pd.concat(daily(sign * season + weather).assign(city=f"city {sign}") for sign in signs)
    earlier, later = split(table, 90)
    assert rmse(later.y, trained(earlier, *MLP).model.predict(later)) < 6
