"""Every way to the optimum ends where Newton's method on all rows does, also from an array that is not copied."""

import numpy as np
import pandas as pd
import pytest
from linear_cases import ALL_ROWS, FEATURES, with_target
from numpy.testing import assert_allclose

import tercet
from tercet.trainers.linear import quasi_newton, summarise


def awkward_table(loss):
    """It has a far outlier and a rare level, both in rows that an evenly spaced sample lacks."""
    table = with_target(loss, n_rows=4000)
    table.loc[1::100, "kind"] = "rare"
    table.loc[3, "a"] = 300
    return table.assign(close=table.b + table.w / 10)


@pytest.mark.parametrize("preconditioner", ["sample", "diagonal"])
@pytest.mark.parametrize("loss", ["logistic", "softmax", "poisson", "gamma"])
def test_a_cheap_preconditioner_gives_the_same_optimum(train, monkeypatch, loss, preconditioner):
    settings = [awkward_table(loss), ALL_ROWS, "data.features=[a,b,close,kind]"]
    settings += [f"model.loss={loss}"] * (loss in ("poisson", "gamma"))
    newton = train(*settings)
    if preconditioner == "sample":
        monkeypatch.setattr(quasi_newton, "MIN_SAMPLE_ROWS", 400)
    else:
        monkeypatch.setattr(quasi_newton, "CHEAP_PRICE", 0)
    other = train(*settings)
    assert (newton.result["method"], other.result["method"]) == ("Newton", "L-BFGS") and other.result["epochs"] < 60
    x = settings[0].drop(index=3)
    outputs = [
        getattr(model, "predict_proba" if len(settings) == 3 else "predict")(x)
        for model in map(tercet.load, (other.path, newton.path))
    ]
    assert_allclose(*outputs, rtol=1e-6)


@pytest.mark.parametrize("loss", ["poisson", "quantile"])
def test_a_resumed_path_ends_like_an_unbroken_one(train, cli, loss):
    settings = [with_target("poisson"), FEATURES, f"model.loss={loss}"]
    whole, short = train(*settings), train(*settings, "trainer.epochs=2")
    cli("resume", short.path, "trainer.epochs=1000")
    assert short.weights == whole.weights and short.history.equals(whole.history)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"l1": "auto"},
        {"loss": "huber"},
        {"loss": "poisson", "l1": 0.05, "l2": 0.1},
        {"loss": "poisson", "degree": 2},
    ],
)
@pytest.mark.parametrize("flaw", [None, "gap", "constant", "offset"])
def test_an_array_gives_the_model_that_its_columns_do(parameters, flaw):
    random = np.random.default_rng(0)
    x = random.integers(-20, 40, (300, 4)) * np.array([1.0, 10, 100, 2])
    y, weight = random.poisson(np.exp(x[:, 0] / 30 + x[:, 2] / 9000)), random.uniform(0.5, 2, 300)
    x[:, 1] = {"gap": np.where(weight > 1.9, np.nan, x[:, 1]), "constant": 5, "offset": x[:, 1] + 1e9}.get(
        flaw, x[:, 1]
    )
    before = x.copy()
    mixed = pd.DataFrame(x).astype({0: int})  # so it is no one array
    in_place, by_column = (tercet.Regressor(**parameters).fit(table, y, weight) for table in (x, mixed))
    assert_allclose(in_place.predict(x), by_column.predict(mixed), rtol=1e-7)
    assert np.array_equal(x, before, equal_nan=True)


@pytest.mark.parametrize("key", ["model.l1", "model.l2"])
def test_folds_of_cross_products_choose_the_penalty_that_factorised_ones_do(train, monkeypatch, key):
    settings = [awkward_table("mse"), "data.features=[a,b,close,kind,w]", "data.outlier_z=3", f"{key}=auto"]
    factorised = train(*settings).result["auto"][key]
    monkeypatch.setattr(summarise, "MAX_FACTORISED_ROWS", 0)
    monkeypatch.setattr(summarise, "CROSS_PRODUCT_WORK", 0)
    assert train(*settings).result["auto"][key] == pytest.approx(factorised)
