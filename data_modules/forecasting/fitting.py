"""Fits a forecast to the training rows, and takes it out of the target that a model learns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tercet.data_modules.columns.levels import as_labels
from tercet.data_modules.dataset import DROPPED, TRAIN, Dataset, Offsets, per_dataset
from tercet.data_modules.encoding.effects.candidates import bins_of
from tercet.data_modules.encoding.saved import SavedEncoding, given_encoding
from tercet.data_modules.encoding.wild import wild_targets
from tercet.data_modules.forecasting.forecast import Forecast, Form
from tercet.data_modules.forecasting.seasons import YEAR, SeasonalRegression, recency
from tercet.data_modules.forecasting.series import find_series
from tercet.data_modules.forecasting.trends import fit_trends
from tercet.data_modules.table import Array, Values

MIN_TIMES = 3
MAX_OTHER_COLUMNS = 32
IMPORTANCE_RANGE = (0.2, 20.0)  # a large series is less noisy for its size, so it tells more about the seasons
# From so many rows of one series, networks learn the day and the week better, with what holidays and the like change.
ROWS_FOR_SHORT_CYCLES = 2000
CLOCK_CORRELATION = 0.9  # a number that follows time so closely, such as the year, leaves its effect to the level


@per_dataset
def with_forecast(dataset: Dataset) -> Dataset:
    """The same rows, for a model that learns what the forecast leaves. A resumed fit keeps the forecast that it had."""
    saved = given_encoding(dataset)
    forecast = saved.forecast if saved else fit_forecast(dataset)
    if not isinstance(forecast, Forecast):
        return dataset
    assert dataset.splitter.times is not None
    rows = dataset.rows_with_outliers(dataset.part != DROPPED)
    offset, scale = np.zeros(len(dataset.y)), np.ones(len(dataset.y))
    offset[rows], scale[rows] = forecast.offset_and_scale(dataset.gather(rows, forecast.columns))
    weight = recency(np.nan_to_num(dataset.splitter.times), forecast.trends.origins[-1], forecast.half_life or np.inf)
    relative = replace(dataset, offsets=Offsets(forecast, offset, scale, weight))
    relative.memo[SavedEncoding] = saved
    return relative


def fit_forecast(dataset: Dataset) -> Forecast | None:
    """None for classes, for too few times, or if the time is no feature."""
    time, rows = dataset.named.get("time"), dataset.rows(TRAIN)
    if time is None or time not in dataset.inputs or dataset.roles[time] == "categorical" or dataset.target.classes:
        return None
    assert dataset.splitter.times is not None
    if len(np.unique(dataset.splitter.times[rows])) < MIN_TIMES:
        return None
    found = find_series(dataset)
    others = [name for name in dataset.inputs if dataset.roles[name] in ("numeric", "categorical")]
    others = [name for name in others if name not in (time, *found.columns)][:MAX_OTHER_COLUMNS]
    columns = dataset.gather(rows, [time, *found.columns, *others])
    series, times, y = found.numbers(columns, len(rows)), dataset.splitter.times[rows], dataset.training_targets(rows)
    weight = np.ones(len(rows)) if dataset.loss_weight is None else dataset.loss_weight[rows]
    is_wild = wild_targets(y) & wild_targets(y / _sizes(series, np.abs(y), np.ones(len(y)))[series])
    weight, y = np.where(is_wild, 0, weight / weight.mean()) + 1e-6, np.where(is_wild, np.median(y), y)

    codes = _codes({name: columns[name] for name in others}, dataset.roles, times)
    regression = SeasonalRegression(series, times, dataset.roles[time] == "date", codes)
    is_amount = y.min() >= 0 and not dataset.target.transform
    means = np.bincount(series, weight * y) / np.bincount(series, weight)
    deviations = _sizes(series, np.abs(y - means[series]), weight)
    importance = np.clip(deviations / deviations[-1], *IMPORTANCE_RANGE)[series]

    def fit(form: Form) -> tuple[float, Forecast]:
        """With its squared error in the training rows."""
        if form == "additive":
            sizes = deviations
            fitted = regression.fit(y / sizes[series], weight * importance, multiplicative=False)
            shifts, factors = fitted.effects, np.ones(len(y))
        else:
            sizes = _sizes(series, y, weight)
            fitted = regression.fit(y / sizes[series], weight * importance, multiplicative=True)
            shifts, factors = np.zeros(len(y)), np.exp(fitted.effects)
        year = YEAR if any(season.cycle == "day_of_year" for season in fitted.seasons) else None
        totals = weight * (y / sizes[series] - shifts)
        trends = fit_trends(series, times, totals, weight * factors, deviations[:-1], year)
        errors = y - sizes[series] * (trends.level(series, times) * factors + shifts)
        half_life, lowest = fitted.half_life if fitted.half_life < np.inf else None, 0.0 if is_amount else None
        seasons = fitted.seasons
        if len(rows) >= ROWS_FOR_SHORT_CYCLES and not found.factors and (codes or year):
            seasons = tuple(season for season in seasons if season.cycle == "day_of_year")
        forecast = Forecast(time, found, sizes, trends, seasons, form, lowest, half_life, fitted.optimism)
        return float(weight @ (errors**2 / deviations[series])), forecast

    forms: list[Form] = ["multiplicative", "additive"] if is_amount else ["additive"]
    if dataset.target.has_log_link:
        forms = ["log"]
    return min(map(fit, forms), key=lambda fitted: fitted[0])[1]


def _sizes(series: Array, magnitudes: Array, weight: Array) -> Array:
    """Each series' mean magnitude, and then their median, which also stands in for one that is 0."""
    sizes = np.bincount(series, weight * magnitudes) / np.bincount(series, weight)
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    return np.append(np.where(sizes > 1e-9 * usual, sizes, sizes[sizes > 1e-9 * usual].min(initial=usual)), usual)


def _codes(columns: Mapping[str, Values], roles: Mapping[str, str], times: Array) -> list[Array]:
    """The levels of each category, and the bins of each number."""
    codes = []
    for name, values in columns.items():
        if roles[name] == "categorical":
            codes.append(as_labels(values).codes + 1)
        elif np.ptp(bins := bins_of(np.asarray(values))) and abs(np.corrcoef(bins, times)[0, 1]) < CLOCK_CORRELATION:
            codes.append(bins)
    return codes
