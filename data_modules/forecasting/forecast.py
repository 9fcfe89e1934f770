"""A fitted forecast, which is saved with a model as its last feature."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from tercet.data_modules.encoding.dates import date_part
from tercet.data_modules.forecasting.series import Series
from tercet.data_modules.forecasting.trends import Trends
from tercet.data_modules.splits import as_times
from tercet.data_modules.table import Array, Values

# Where seasons multiply a level, it and the scale are at least these fractions of the series' usual size.
LEAST_LEVEL, LEAST_SCALE = 0.001, 0.1

Form = Literal["additive", "multiplicative", "log"]  # the last is multiplicative, for a model with a log link


@dataclass(frozen=True)
class Cycle:
    """A date's position is the sum of its `parts`, each times its factor, rounded down."""

    parts: Mapping[str, float]
    n_positions: int
    least_days: float  # that training must cover
    longest_step: float  # in days, between the times of training
    shared: bool = True  # by all series
    by_series: bool = False
    n_harmonics: int = 0  # of a smooth cycle; without them, each position has an effect of its own


CYCLES = {
    "weekday": Cycle({"weekday": 1}, 7, 14, 3.5, by_series=True),
    "hour": Cycle({"hour_of_day": 1}, 24, 2, 0.6, by_series=True),
    "minute": Cycle({"minute_of_day": 1}, 24 * 60, 2, 0.03),
    "hour_of_week": Cycle({"weekday": 24, "hour_of_day": 1}, 7 * 24, 14, 0.6, by_series=True),
    "day_of_year": Cycle({"day_of_year": 1}, 12 * 31, 400, 190, n_harmonics=26),
    "half_month": Cycle({"day_of_year": 1 / 15.499}, 24, 400, 190, shared=False, by_series=True, n_harmonics=6),
}


def positions_in(cycle: str, seconds: Array) -> Array:
    dates = seconds.astype(np.int64).astype("datetime64[s]")
    parts = [date_part(dates, part) * factor for part, factor in CYCLES[cycle].parts.items()]
    return np.array(np.sum(parts, axis=0), np.intp)


@dataclass(frozen=True, eq=False)
class Season:
    cycle: str
    table: Array  # (series, positions), or one row that all series share

    def effect(self, series: Array, seconds: Array) -> Array:
        positions = positions_in(self.cycle, seconds)
        return self.table[0, positions] if len(self.table) == 1 else self.table[series, positions] * (series >= 0)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Writes an offset and a scale. They are no inputs: a model's output is offset + scale · what its members give.

    A row without a time counts as one at the last time of training.
    """

    time: str
    series: Series
    sizes: Array  # the unit of each series' level, and last that of a new series
    trends: Trends
    seasons: tuple[Season, ...]
    form: Form
    lowest: float | None  # of an additive forecast
    half_life: float | None  # of the rows' weights in training, in the unit of time
    optimism: float  # how many times larger the errors are in rows that the seasons were not fitted to
    scaled: ClassVar[bool] = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.time, *self.series.columns)

    @property
    def names(self) -> list[str]:
        return [f"{self.time}:forecast", f"{self.time}:scale"]

    def write(self, out: Array, /, *values: Any) -> None:
        out[:, 0], out[:, 1] = self.offset_and_scale(dict(zip(self.columns, values, strict=True)))

    def offset_and_scale(self, columns: Mapping[str, Values], origin: int = -1) -> tuple[Array, Array]:
        """An earlier `origin` of the trends gives the forecast of a backtest."""
        times = np.nan_to_num(as_times(np.asarray(columns[self.time])), nan=self.trends.origins[-1])
        series = self.series.numbers(columns, len(times))
        level, size = self.trends.level(series, times, origin), self.sizes[series]
        seasonal = np.sum([np.zeros(len(times)), *(season.effect(series, times) for season in self.seasons)], axis=0)
        if self.form == "additive":
            return np.maximum(size * (level + seasonal), -np.inf if self.lowest is None else self.lowest), size
        forecast = size * np.maximum(level, LEAST_LEVEL) * np.exp(seasonal)
        if self.form == "log":
            return np.log(forecast), np.ones(len(times))
        return forecast, size * np.maximum(level, LEAST_SCALE) * np.exp(seasonal)
