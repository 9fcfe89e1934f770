"""The ways in which one column of a table becomes columns of the model's input.

Each class is plain data, saved with a model as JSON. `write` fills `out`, which is (rows, len(names)).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tercet.data_modules.columns.levels import as_labels, locate, positions_of
from tercet.data_modules.table import Array

WEEKDAYS = ("Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")  # against Monday
DAYS_PER_YEAR = 365.2425
SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Number:
    """The number and its powers. A missing one is `fill`."""

    column: str
    fill: float
    degree: int = 1
    scaled: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [self.column, *(f"{self.column}^{power}" for power in range(2, self.degree + 1))]

    def write(self, values: Array, out: Array) -> None:
        _write_filled(values, self.fill, out[:, 0])
        for power in range(2, self.degree + 1):
            np.power(out[:, 0], power, out=out[:, power - 1])


@dataclass(frozen=True)
class Rank:
    """The normal score of the number's quantile, interpolated between knots, and its powers. A missing one is 0."""

    column: str
    knots: tuple[float, ...]
    scores: tuple[float, ...]
    degree: int = 1
    scaled: ClassVar[bool] = False

    @property
    def names(self) -> list[str]:
        return Number(f"{self.column}:quantile", 0, self.degree).names

    def write(self, values: Array, out: Array) -> None:
        Number(self.column, 0, self.degree).write(np.interp(values, self.knots, self.scores), out)


@dataclass(frozen=True)
class MissingFlag:
    column: str
    scaled: ClassVar[bool] = False

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:missing"]

    def write(self, values: Array, out: Array) -> None:
        out[:, 0] = np.isnan(values)


@dataclass(frozen=True)
class ValueFlags:
    """An indicator for each of a number's often repeated values."""

    column: str
    values: tuple[float, ...]
    scaled: ClassVar[bool] = False

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value!r}" for value in self.values]

    def write(self, values: Array, out: Array) -> None:
        out[:] = values[:, None] == np.array(self.values)


@dataclass(frozen=True)
class Levels:
    """One-hot: the levels, then the pooled rare ones, then the missing, where training had such rows.

    A value with no column of its own gets the training `shares` of all, which is the average level.
    """

    column: str
    levels: tuple[str, ...]
    has_other: bool
    has_missing: bool
    shares: tuple[float, ...]
    pooled: tuple[str, ...] = ()  # the most common of the rare levels, which are not unseen
    scaled: ClassVar[bool] = False

    @property
    def names(self) -> list[str]:
        levels = [*self.levels, *["(other)"] * self.has_other, *["(missing)"] * self.has_missing]
        return [f"{self.column}={level}" for level in levels]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return positions_of(self.levels + self.pooled)

    def unseen(self, values: Any) -> Array:
        unseen: Array = locate(as_labels(values), self._positions, -1, 0) < 0
        return unseen

    def write(self, values: Any, out: Array) -> None:
        n_levels = len(self.levels)
        located = locate(as_labels(values), self._positions, n_levels if self.has_other else -1, -2)
        np.minimum(located, n_levels, out=located)
        if self.has_missing:
            located[located == -2] = len(self.shares) - 1
        out.T[:] = np.arange(len(self.shares), dtype=np.int32)[:, None] == located.astype(np.int32)
        if located.min() < 0:
            out[located < 0] = self.shares


@dataclass(frozen=True)
class Calendar:
    """Some of a date's `calendar_parts`. A missing date gets their training means."""

    column: str
    parts: tuple[str, ...]
    fills: tuple[float, ...]
    scaled: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{part}" for part in self.parts]

    def write(self, values: Array, out: Array) -> None:
        parts = calendar_parts(values)
        for position, (part, fill) in enumerate(zip(self.parts, self.fills, strict=True)):
            _write_filled(parts[part], fill, out[:, position])


Feature = Number | Rank | MissingFlag | ValueFlags | Levels | Calendar


def days_since_1970(dates: Array) -> Array:
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / SECONDS_PER_DAY)


def calendar_parts(dates: Array) -> dict[str, Array]:
    """The trend in days, the season and the time of day as points on a circle, and the weekday."""
    days = days_since_1970(dates)
    whole_days = np.floor(days)
    season, time_of_day = days * (2 * math.pi / DAYS_PER_YEAR), (days - whole_days) * (2 * math.pi)
    weekday = (whole_days + 3) % 7  # 1970 began on a Thursday
    return {
        "days": days,
        "season_sin": np.sin(season),
        "season_cos": np.cos(season),
        "hour_sin": np.sin(time_of_day),
        "hour_cos": np.cos(time_of_day),
        **{name: (weekday == number) + 0 * days for number, name in enumerate(WEEKDAYS, 1)},
    }


def _write_filled(values: Array, fill: float, out: Array) -> None:
    out[:] = values
    if np.isnan(out.min()):
        out[np.isnan(out)] = fill
