"""The level of each series over time, and its course beyond the last time, as backtests support it.

A candidate forecast is a recent mean, moved on by none, half or all of a recent slope, which is the series' own or
that of all series. Each is tried from many origins, and they are averaged by how well they did.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.table import Array

MAX_PERIODS, MIN_PERIODS = 512, 16
N_ORIGINS = 24
FIRST_ORIGIN, HORIZON = 0.35, 0.15  # as fractions of the periods
N_LEVEL_HALF_LIVES = 9
SLOPE_HALF_LIVES = (0.06, 0.2, 2.0)  # as fractions of the time that training covers
SLOPE_FRACTIONS = (0.5, 1.0)
# A candidate whose squared error is 10% larger gets about 40% of the weight.
SHARPNESS = 10.0
# The backtests know the seasons of later rows, so they underrate the one mean that needs none: a whole year's.
YEAR_PRIOR = 5.0


@dataclass(frozen=True, eq=False)
class Trends:
    """The last origin is the end of training, and the others are those of the backtests."""

    starts: Array  # (periods,): the first time of each
    history: Array  # (series, periods): the level as the other periods show it
    origins: Array  # the last time that each forecast saw
    levels: Array  # (origins, series)
    slopes: Array  # (origins, series), for each unit of time

    def level(self, series: Array, times: Array, origin: int = -1) -> Array:
        """As it is forecast from that origin, for the times after it."""
        ahead = times - self.origins[origin]
        periods = np.maximum(np.searchsorted(self.starts, times, side="right") - 1, 0)
        forecast = self.levels[origin, series] + self.slopes[origin, series] * ahead
        return np.where(ahead > 0, forecast, self.history[series, periods])


@dataclass(frozen=True, eq=False)
class _Grid:
    """Each series' weighted sums in each period. Time runs from -1 to 0."""

    totals: Array  # (series, periods)
    weights: Array
    times: Array  # (periods,)
    year: float | None  # its length, if there is a season of the year

    @cached_property
    def half_lives(self) -> Array:
        """Of each candidate's mean. That of the last whole year, if there is one, comes last."""
        return np.append(
            np.geomspace(0.4 / len(self.times), 2, N_LEVEL_HALF_LIVES), [self.year / 3] if self.year else []
        )

    def lines(self, kernels: Array) -> tuple[Array, Array, Array]:
        """For each column of `kernels`, each series' weighted mean, mean time and slope, as (series, columns)."""
        times = self.times[:, None]
        weight = np.maximum(self.weights @ kernels, 1e-300)
        mean, centre = self.totals @ kernels / weight, self.weights @ (kernels * times) / weight
        variance = self.weights @ (kernels * times**2) / weight - centre**2
        covariance = self.totals @ (kernels * times) / weight - mean * centre
        # A series that is much shorter than the others has less of a slope than it seems to.
        return mean, centre, covariance / np.maximum(variance, 0.5 * np.median(variance, axis=0) + 1e-9)

    def candidates(self, last: int, importance: Array) -> tuple[Array, Array]:
        """(series, half-lives, slopes): the level at the period `last`, and the slope, from the periods up to it."""
        ages = (self.times[last] - self.times)[:, None]
        mean, centre, _ = self.lines(_decay(ages, self.half_lives) * (ages >= 0))
        recent, _, slopes = self.lines(_decay(ages, np.array(SLOPE_HALF_LIVES)) * (ages >= 0))
        if self.year:  # whole years are not misled by a season that has changed
            years, middles, _ = self.lines(((ages < 0.995 * self.year * np.array([1, 2])) + 1e-100) * (ages >= 0))
            growth = -np.diff(years) / np.maximum(-np.diff(middles), 0.25 * self.year)
            mean[:, -1], centre[:, -1] = years[:, 0], middles[:, 0]
            recent, slopes = np.hstack([recent, years[:, :1]]), np.hstack([slopes, growth])
        shares = importance * self.weights[:, : last + 1].any(axis=1)
        # Series that are never negative share their rate of growth, and others their slope.
        sizes = recent if self.totals.min() >= 0 else np.ones_like(recent)
        shared = sizes * (shares @ slopes) / np.maximum(shares @ sizes, 1e-300)
        options = [fraction * slope for slope in (slopes, shared) for fraction in SLOPE_FRACTIONS]
        slopes = np.hstack([np.zeros((len(mean), 1)), *options])[:, None, :]
        return mean[..., None] + slopes * (self.times[last] - centre)[..., None], slopes

    def squared_errors(self, last: int, importance: Array) -> Array:
        """Of each candidate from that origin, in the periods that follow it."""
        levels, slopes = self.candidates(last, importance)
        later = slice(last + 1, last + 1 + max(1, round(HORIZON * len(self.times))))
        ahead, weights, totals = self.times[later] - self.times[last], self.weights[:, later], self.totals[:, later]
        shares = importance * self.weights[:, : last + 1].any(axis=1)

        def summed(cells: Array, power: int, factor: Array) -> Array:
            return np.tensordot(shares * (cells @ ahead**power), factor, 1)

        errors = shares @ (totals**2 / np.where(weights > 0, weights, 1)).sum(axis=1)
        errors = errors - 2 * summed(totals, 0, levels) - 2 * summed(totals, 1, slopes) + summed(weights, 0, levels**2)
        errors = errors + 2 * summed(weights, 1, levels * slopes) + summed(weights, 2, slopes**2)
        return np.asarray(np.maximum(errors, 1e-10 * (shares @ weights.sum(axis=1)) + 1e-300))

    def smoothed(self, half_life: float) -> Array:
        """A local line through the other periods, so that no row's own target is in its level."""
        kernels = _decay(self.times[:, None] - self.times, np.array(half_life)) * (1 - np.eye(len(self.times)) + 1e-200)
        mean, centre, slope = self.lines(kernels)
        smoothed: Array = mean + slope * np.clip(self.times - centre, -3 * half_life, 3 * half_life)
        return smoothed


def fit_trends(
    series: Array, times: Array, totals: Array, weights: Array, importance: Array, year: float | None
) -> Trends:
    """A level is a sum of `totals` over a sum of `weights`. `importance` is what each series counts for in backtests.

    One more series comes last, which stands for those that are new: the median of the others.
    """
    moments, n_series = np.unique(times), len(importance)
    n_periods = min(len(moments), MAX_PERIODS, max(MIN_PERIODS, 4 * len(times) // n_series))
    firsts = np.arange(n_periods) * len(moments) // n_periods
    starts, ends, span = moments[firsts], moments[np.append(firsts[1:], 0) - 1], moments[-1] - moments[0]
    cells = series * n_periods + np.searchsorted(starts, times, side="right") - 1
    sums = [np.bincount(cells, values, n_series * n_periods).reshape(n_series, -1) for values in (totals, weights)]
    middles = (starts + ends) / 2
    grid = _Grid(sums[0], sums[1], (middles - moments[-1]) / span, year and year / span)

    tried = np.unique(np.linspace(int(FIRST_ORIGIN * n_periods), n_periods - 2, N_ORIGINS).round().astype(np.intp))
    # By logarithms, so that one origin before a shock that nothing foresaw does not drown the others.
    errors = np.average([np.log(grid.squared_errors(last, importance)) for last in tried], 0, 1 + tried - tried[0] / 2)
    blend = np.exp(-SHARPNESS * (errors - errors.min()))
    blend[:, 0] *= (blend.shape[1] - 1) / 2  # one candidate without a slope stands against many with one
    blend[-1] *= YEAR_PRIOR if year else 1
    blend /= blend.sum()

    lasts, levels, slopes = np.append(tried, n_periods - 1), [], []
    for last in lasts:
        level, slope = ((part * blend).sum(axis=(1, 2)) for part in grid.candidates(last, importance))
        levels.append(level + slope * (ends[last] - middles[last]) / span)
        slopes.append(slope / span)
    history = grid.smoothed(max(float(np.exp(blend.sum(axis=1) @ np.log(grid.half_lives))), 1 / n_periods))

    def with_median(values: Array, axis: int) -> Array:
        return np.concatenate([values, np.median(values, axis, keepdims=True)], axis)

    history = with_median(history, 0).astype(np.float32)
    return Trends(starts, history, ends[lasts], with_median(np.array(levels), 1), with_median(np.array(slopes), 1))


def _decay(ages: Array, half_lives: Array) -> Array:
    """It never reaches 0, so a series that ended long ago keeps a level."""
    weights: Array = 0.5 ** np.minimum(np.abs(ages) / half_lives, 300)
    return weights
