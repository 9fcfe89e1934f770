"""Forecasts without a model: each series' last value, its last at the same time of the week or year, the mean."""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.data_modules.encoding.dates import SECONDS_PER_DAY, date_part
from tercet.data_modules.forecasting.series import find_series
from tercet.data_modules.lookup import find_sorted
from tercet.data_modules.table import Array

WEEK = 7 * SECONDS_PER_DAY


def naive_forecasts(dataset: Dataset, earlier: Array, later: Array) -> Iterator[tuple[str, Array]]:
    """Each one's name, and its values for the `later` rows, from the `earlier` ones. Both are masks."""
    assert dataset.splitter.times is not None
    found, rows = find_series(dataset), np.flatnonzero(earlier | later)
    series, times = found.numbers(dataset.gather(rows, found.columns), len(rows)), dataset.splitter.times[rows]
    exposure = np.ones(len(rows)) if dataset.exposure is None else dataset.exposure[rows]
    y, known, wanted = dataset.y[rows] / exposure, earlier[rows], later[rows]

    def latest(keys: Array, otherwise: Array) -> Array:
        """The mean of the latest known rows with the same key."""
        distinct, places = np.unique(keys[known], return_inverse=True)
        last = np.full(len(distinct), -np.inf)
        np.maximum.at(last, places, times[known])
        is_last = times[known] == last[places]
        means = np.bincount(places, y[known] * is_last) / np.bincount(places, is_last)
        matches = find_sorted(distinct, keys[wanted])
        return np.where(matches < 0, otherwise, means[matches])

    last_values = latest(series, latest(0 * series, np.zeros(1)))
    yield "the last value", last_values * exposure[wanted]
    yield "the mean", np.average(y[known], weights=exposure[known]) * exposure[wanted]
    if dataset.tables.main.types[dataset.named["time"]].kind == "date":
        seconds = np.nan_to_num(times).astype(np.int64)
        days = date_part(seconds.astype("datetime64[s]"), "day_of_year").astype(np.int64)
        for name, length, places in (
            ("last week's value", WEEK, seconds % WEEK),
            ("last year's value", 52 * WEEK, seconds % (52 * WEEK)),
            ("last year's value", 52 * WEEK, days * SECONDS_PER_DAY + seconds % SECONDS_PER_DAY),
        ):
            if np.ptp(seconds[known]) >= 0.9 * length:
                yield name, latest(series * 54 * WEEK + places, last_values) * exposure[wanted]
