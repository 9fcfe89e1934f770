"""Tables that run along a time."""

import numpy as np
import pandas as pd

import tercet

SMALL = ["model=ensemble", "model.members=2", "model.hidden=[16]", "trainer.epochs=3"]


def daily(y):
    return pd.DataFrame({"date": pd.date_range("2020-01-01", periods=len(y)), "y": y})


def stores(n_days=240, n_stores=6, seed=0):
    """Growing sales with a busy weekend. Each store is five times the size of the one before."""
    random = np.random.default_rng(seed)
    day, store = (grid.ravel() for grid in np.mgrid[:n_days, :n_stores])
    table = pd.DataFrame({"date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})
    table["store"], table["price"] = [f"store {number}" for number in store], random.uniform(size=len(day))
    mean = 5.0 ** (store + 1) * (1 + day / 400) * np.where(table.date.dt.day_of_week > 4, 1.5, 1)
    return table.assign(y=mean * random.lognormal(0, 0.05, len(day)))


def split(table, n_days):
    later = table.date > table.date.max() - pd.Timedelta(days=n_days)
    return table[~later], table[later]


def trained(table, *overrides):
    return tercet.train(table, "y", ["data.time=date", "report=false", *overrides])


def rmse(actual, predicted):
    return np.sqrt(np.mean((np.asarray(actual) - predicted) ** 2))
