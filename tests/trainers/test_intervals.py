"""Intervals cover as often as they say, for small predictions as for large ones."""

import numpy as np
import pandas as pd
import pytest
from time_tables import SMALL, daily, trained

import tercet
from tercet.trainers.intervals import AdaptiveInterval, ClassicalInterval

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder


def table_with(noise, n_rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.uniform(size=n_rows), "z": random.uniform(size=n_rows)})
    return table.assign(y=noise(5 + 100 * table.x, table.z, random))


def intervals(noise, *overrides):
    model = tercet.train(table_with(noise, 6000, 0), "y", ["report=false", *overrides]).model
    new = table_with(noise, 10_000, 1)
    predicted = model.predict_table(new, interval=0.9)
    return model, predicted.assign(z=new.z, covered=new.y.between(predicted.lower, predicted.upper))


@pytest.mark.parametrize("model", [[], SMALL, ["model=mlp", "model.hidden=[16]", "trainer.epochs=10"]])
def test_skewed_errors_that_grow_with_the_prediction(model):
    _, rows = intervals(lambda mean, _, random: random.gamma(2, mean / 2), *model)
    assert rows.covered.groupby(pd.qcut(rows.prediction, 5), observed=True).mean().between(0.85, 0.95).all()
    assert rows.lower.min() >= 0


def test_errors_that_depend_on_another_column():
    _, rows = intervals(lambda mean, z, random: random.normal(mean, 0.2 + 2 * z), *SMALL, "trainer.epochs=10")
    assert rows.covered.groupby(pd.qcut(rows.z, 5), observed=True).mean().between(0.85, 0.95).all()


def test_least_squares_keeps_the_classical_interval_only_if_the_residuals_bear_it_out():
    even, _ = intervals(lambda mean, _, random: random.normal(mean, 3))
    uneven, _ = intervals(lambda mean, _, random: random.normal(mean, mean / 10))
    assert isinstance(even.predictor.interval, ClassicalInterval)
    assert isinstance(uneven.predictor.interval, AdaptiveInterval)


def test_an_interval_stays_within_a_scale_of_ratings():
    _, rows = intervals(lambda mean, _, random: np.clip(random.normal(mean / 20, 1).round(), 1, 5))
    assert (rows.lower.min(), rows.upper.max()) == (1, 5)


@pytest.mark.parametrize("model", [[], SMALL])
def test_intervals_of_a_random_walk_widen_with_distance(model):
    walk = daily(np.random.default_rng(0).normal(size=1000).cumsum())
    rows = trained(walk, *model).model.predict_table({"date": ["2022-09-28", "2022-12-01", "2023-09-01"]}, interval=0.9)
    near, middle, far = rows.upper - rows.lower
    assert near < middle < far and far > 1.5 * near
