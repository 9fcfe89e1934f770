"""The counterpart of `Forecast`."""

from collections.abc import Sequence

import numpy as np

from tercet.data_modules.forecasting.forecast import CYCLES, LEAST_LEVEL, LEAST_SCALE, Forecast, Season
from tercet.export.graph import INT64, Tensor
from tercet.export.times import date_part, filled, last_not_above


def offset_and_scale(forecast: Forecast, times: Tensor, codes: Sequence[Tensor]) -> list[Tensor]:
    """`codes` are those of the series' factors. All tensors are (rows, 1)."""
    trends, n_series = forecast.trends, len(forecast.series.keys)
    times = filled(times, times, trends.origins[-1])
    keys = (times * 0.0).op("Cast", to=INT64)
    for factor, column in zip(forecast.series.factors, codes, strict=True):
        keys = keys.op("Min", column).op("Less", 0).where(-1, keys * factor.n_codes + column)
    series = keys.look_up(forecast.series.keys.tolist(), range(n_series), n_series)
    ahead, size = times - trends.origins[-1], series.pick(forecast.sizes)
    past = (series * len(trends.starts) + last_not_above(times, trends.starts)).pick(trends.history.ravel())
    future = series.pick(trends.levels[-1]) + series.pick(trends.slopes[-1]) * ahead
    level, seasonal = ahead.op("Greater", 0.0).where(future, past.as_double()), times * 0.0
    for season in forecast.seasons:
        seasonal += _effect(season, series, times)
    if forecast.form == "additive":
        offset = size * (level + seasonal)
        return [offset if forecast.lowest is None else offset.op("Max", forecast.lowest), size]
    unit = size * seasonal.op("Exp")
    if forecast.form == "log":
        return [(unit * level.op("Max", LEAST_LEVEL)).op("Log"), times * 0.0 + 1.0]
    return [unit * level.op("Max", LEAST_LEVEL), unit * level.op("Max", LEAST_SCALE)]


def _effect(season: Season, series: Tensor, seconds: Tensor) -> Tensor:
    cycle, table = CYCLES[season.cycle], season.table
    parts = (date_part(seconds, part) * float(factor) for part, factor in cycle.parts.items())
    positions = seconds.graph.op("Sum", *parts).op("Cast", to=INT64)
    if len(table) > 1:
        positions, table = series * cycle.n_positions + positions, np.pad(table, ((0, 1), (0, 0)))
    return positions.pick(table.ravel()).as_double()
