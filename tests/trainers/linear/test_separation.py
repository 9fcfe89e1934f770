import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_tweedie_deviance

import tercet
from tercet.config.compose import Request
from tercet.runs.table_cache import TableCache
from tercet.trainers.fits import create_fit


def rare_levels(n_rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: [f"{name}{k}" for k in random.zipf(1.3, n_rows) % 50] for name in "abc"}), random


@pytest.mark.parametrize("seed", range(3))
def test_rare_classes_in_rare_levels_do_not_stall_the_path_or_give_false_statistics(seed):
    table, random = rare_levels(1500, seed)
    table["y"] = random.choice(list("pqrstu"), len(table), p=[0.001, 0.004, 0.02, 0.03, 0.055, 0.89])
    config = Request(given={"data": "file", "data.target": "y", "data.test_size": 0}).config()
    path = create_fit(TableCache(table).dataset(config), config.settings)._unpenalised
    shares = np.tile(table.y.value_counts(normalize=True).sort_index(), (len(table), 1))
    assert path.iterate(30).loss < log_loss(table.y, shares)
    assert tercet.Classifier(errors="classical").fit(table[["a", "b", "c"]], table.y).statistics_ is None


def test_rare_large_costs_get_a_prior_as_strong_as_their_dispersion():
    table, random = rare_levels(6000, seed=0)
    costs = random.lognormal(8, 2, len(table)) * (random.random(len(table)) < 0.03)
    predicted = tercet.Regressor(loss="tweedie").fit(table[:3000], costs[:3000]).predict(table[3000:])
    model, mean = (mean_tweedie_deviance(costs[3000:], p, power=1.5) for p in (predicted, [costs.mean()] * 3000))
    assert model < 2 * mean  # the columns are noise
