"""Counts, costs and quantiles with every model, from training to ONNX."""

import numpy as np
import onnxruntime
import pytest
from linear_cases import FEATURES, with_target
from pytest import approx
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import tercet
from support import BACKENDS

MODELS = {
    "linear": ["data.valid_size=0.2"],
    "mlp": ["model=mlp", "model.hidden=[16]", "trainer.epochs=30"],
    "ensemble": ["model=ensemble", "model.hidden=[16]", "model.members=4", "trainer.epochs=15"],
}
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("model", MODELS)
def test_predictions_are_proportional_to_the_exposure(train, model, loss):
    settings = [FEATURES, f"model.loss={loss}", "data.exposure=years", "data.interactions=[[kind,a]]", *MODELS[model]]
    table = with_target(loss, n_rows=2500)
    run, new = train(table[:1500], *settings), table[1500:].reset_index(drop=True)
    saved = tercet.load(run.path)
    predicted = saved.predict(new)
    assert saved.predict(new.assign(years=3 * new.years)) == approx(3 * predicted)
    assert predicted.mean() == approx(new.y.mean(), 0.15)
    assert saved.evaluate(new)["deviance"] == approx(mean_tweedie_deviance(new.y, predicted, power=POWERS[loss]))
    assert run.result["metrics"]["test"]["deviance"] < 0.85 * run.result["baseline"]["metrics"]["deviance"]
    held = run.csv("predictions.csv").query("split == 'test'")
    deviance = mean_tweedie_deviance(held.actual, held.prediction, power=POWERS[loss])
    assert run.result["metrics"]["test"]["deviance"] == approx(deviance)
    bounds = saved.predict_table(new, interval=0.8)
    assert ((bounds.lower <= new.y) & (new.y <= bounds.upper)).mean() == approx(0.8, abs=0.08)

    new.loc[:2, "years"] = [0, -1, np.nan]
    saved.export("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    exported = session.run(None, {given.name: new[given.name].to_numpy() for given in session.get_inputs()})[0]
    rounding = 1e-5 if model == "ensemble" else 1e-9  # its networks predict in float32
    np.testing.assert_allclose(exported, [np.nan] * 3 + predicted[3:].tolist(), rtol=rounding)
    assert saved.predict_table(new).notes[:3].str.fullmatch("no prediction; .*: years").all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_has_that_share_of_new_rows_below_it(train, model, quantile):
    settings = [FEATURES, "model.loss=quantile", f"model.quantile={quantile}", *MODELS[model]]
    table = with_target("gamma", n_rows=3500)
    run, new = train(table[:1500], *settings), table[1500:]
    saved = tercet.load(run.path)
    assert (new.y < saved.predict(new)).mean() == approx(quantile, abs=0.04)
    assert saved.evaluate(new)["pinball"] == approx(mean_pinball_loss(new.y, saved.predict(new), alpha=quantile))
    assert run.result["metrics"]["test"]["pinball"] < run.result["baseline"]["metrics"]["pinball"]


def test_an_ensemble_s_predictions_add_up_to_the_costs(train):
    table = with_target("tweedie", n_rows=600)
    table["y"] *= np.random.default_rng(0).lognormal(0, 1.5, len(table))
    run = train(table, FEATURES, "model.loss=tweedie", *MODELS["ensemble"])
    held = run.csv("predictions.csv").query("split == 'out_of_fold'")
    assert held.prediction.sum() == approx(held.actual.sum(), 1e-4)
    assert tercet.load(run.path).predict(table.iloc[held.row - 1]).sum() == approx(held.actual.sum(), 0.1)


def test_a_network_has_the_same_losses_on_every_backend(train):
    settings = [FEATURES, "model.loss=poisson", "data.exposure=years", "trainer.dtype=float64", *MODELS["mlp"]]
    first, *others = (
        train(with_target("poisson"), *settings, "trainer.epochs=3", f"backend={name}") for name in BACKENDS
    )
    for other in others:
        np.testing.assert_allclose(other.history, first.history, rtol=1e-9)
    assert first.history.valid_loss.min() == approx(first.result["metrics"]["valid"]["deviance"])


@pytest.mark.parametrize(
    ("loss", "column", "value"),
    [
        ("poisson", "y", -1),
        ("tweedie", "y", -1),
        ("gamma", "y", 0),
        *(("poisson", "years", bad) for bad in (0, -2, None)),
    ],
)
def test_an_impossible_cell_is_refused_with_its_row(train, loss, column, value):
    table = with_target(loss)
    table.loc[6, column] = value
    assert "row 7 has" in train(table, f"model.loss={loss}", "data.exposure=years", status=2).err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("data.exposure=years", "log link"),
        ("model.loss=poisson data.exposure=kind", "must hold numbers"),
        ("model.loss=poisson data.target_transform=log", "log link already"),
        ("model.loss=tweedie model.power=2", "below 2"),
        ("model.errors=clustered", "data.group"),
        ("model=mlp model.l1=0.1", "model=linear"),
        ("model.l1=0.1 optimizer=adam", "exact zeros"),
        ("data.interactions=[[a,b,kind]]", "pairs"),
        ("data.interactions=[[a,y]]", "among the features"),
    ],
)
def test_what_makes_no_sense_is_refused(train, settings, words):
    assert words in train(with_target("poisson"), *settings.split(), status=2).err


@pytest.mark.parametrize(("loss", "metric"), [("poisson", "deviance"), ("quantile", "pinball")])
def test_a_sweep_ranks_by_the_metric_of_its_loss(train, loss, metric):
    run = train(
        with_target("poisson"), "-m", FEATURES, f"model.loss={loss}", f"trainer.monitor={metric}", "model.l1=9,0"
    )
    assert (run.result["ranked_by"], run.result["best"]["trial"]) == (f"valid_{metric}", 1)


def test_counts_of_zero_and_one_are_no_classes(train):
    assert train(with_target("logistic"), FEATURES, "model.loss=poisson").result["task"] == "regression"


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_negative_predictions_name_the_loss_that_fits(train, loss):
    table = with_target(loss).eval("y = y * (a > 0)")
    assert f"model.loss={loss}" in train(table, FEATURES).err


def test_the_estimator_takes_the_exposure_from_its_columns():
    table = with_target("poisson")
    x = table[["a", "b", "years"]]
    named = tercet.Regressor(loss="poisson", exposure="years").fit(x, table.y)
    by_place = tercet.Regressor(loss="poisson", exposure=2).fit(x.to_numpy(), table.y)
    expected = table.years * np.exp(x[named.encoded_names_] @ named.coef_ + named.intercept_)
    np.testing.assert_allclose([named.predict(x), by_place.predict(x.to_numpy())], [expected] * 2)
