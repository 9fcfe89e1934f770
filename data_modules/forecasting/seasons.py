"""The cycles of the day, the week and the year, from one sparse ridge regression.

Levels and the table's other columns take part only so that the seasons do not take their credit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from tercet.data_modules.encoding.dates import DAYS_PER_YEAR, SECONDS_PER_DAY
from tercet.data_modules.encoding.effects.ridge import MAX_ITERATIONS, Design, solve, tune_penalties
from tercet.data_modules.forecasting.forecast import CYCLES, Season, positions_in
from tercet.data_modules.lookup import one_hot
from tercet.data_modules.table import Array

YEAR = DAYS_PER_YEAR * SECONDS_PER_DAY
LEVEL_INTERVALS = (1, 4, 16, 64, 256)  # a level is a sum of broken lines with so many pieces
YEARS_FOR_SHARED_PIECES, YEARS_FOR_OWN_PIECES = 2.5, 5.0
HARMONIC_GROUPS = (1, 3, 6, 13, 26)  # the last of the year's harmonics that share each penalty
HALF_LIVES = (np.inf, 0.4, 0.15)  # of the rows' weights, as fractions of the time that training covers
LEAST_RECENCY_GAIN = 0.02
LEAST_RECENCY = 0.03
MOST_OPTIMISM = 1.5
MAX_TUNING_ROWS = 30_000
START_PENALTY = 3.0


@dataclass(frozen=True, eq=False)
class _Term:
    rows: Any  # sparse
    spread: Any = None  # as in `Design`; by default, each column has a coefficient of its own
    groups: Array | None = None
    cycle: str | None = None
    is_level: bool = False


@dataclass(frozen=True)
class FittedSeasons:
    seasons: tuple[Season, ...]
    effects: Array  # of the seasons and the other columns, in each row
    half_life: float
    optimism: float


def recency(times: Array, last: float, half_life: float) -> Array:
    """The weight of rows by their age."""
    return np.maximum(0.5 ** (np.maximum(last - times, 0) / half_life), LEAST_RECENCY)


class SeasonalRegression:
    """`others` are the codes of the other columns' levels or bins. Dates are in seconds."""

    def __init__(self, series: Array, times: Array, are_dates: bool, others: Sequence[Array]) -> None:
        self._series, self._times, self._span = series, times, float(np.ptp(times))
        seasons = list(_season_terms(series, times) if are_dates else ())
        self._terms = [
            *_level_terms(series, times, has_years=any(term.cycle == "day_of_year" for term in seasons)),
            *seasons,
            *(_Term(one_hot(codes, codes.max() + 1)) for codes in others),
        ]
        spreads = [sparse.eye_array(t.rows.shape[1]) if t.spread is None else t.spread for t in self._terms]
        groups: list[Array] = []
        for term, spread in zip(self._terms, spreads, strict=True):
            first = groups[-1].max() + 1 if groups else 0
            groups.append(first + (np.zeros(spread.shape[1], np.intp) if term.groups is None else term.groups))
        rows = sparse.hstack([term.rows for term in self._terms], "csr", np.float32)
        self._design = Design(rows, sparse.block_diag(spreads, "csr", np.float32), np.concatenate(groups))
        self._widths = [term.rows.shape[1] for term in self._terms]
        self._is_level = np.repeat([term.is_level for term in self._terms], self._widths)

    def fit(self, y: Array, weight: Array, multiplicative: bool) -> FittedSeasons:
        """`y` varies by about 1 at most in each series. Multiplicative effects are logarithms."""
        target = np.log(y + 0.02 + np.mean(y == 0)) if multiplicative else y
        centre = self._lines(target, weight)  # or a steep trend would drown the seasons in the solver's tolerance
        penalties = self._tuned_penalties(target - centre, weight)
        half_life, optimism = self._backtest(target - centre, weight, penalties)
        weight = weight * recency(self._times, self._times.max(), half_life)
        solution = self._solve(target - centre, weight[:, None], penalties)
        # Steps of Poisson regression, which takes zeros as they are and aims at the mean.
        for _ in range(2 * multiplicative):
            fitted = self._design.times(solution)[:, 0]
            mean = np.exp(fitted + centre)
            solution = self._solve(fitted + np.minimum(y / mean - 1, 3), (weight * mean)[:, None], penalties, solution)
        coefficients = (self._design.spread @ solution)[:, 0]
        seasons = tuple(
            Season(term.cycle, table.reshape(-1, CYCLES[term.cycle].n_positions))
            for term, table in zip(self._terms, np.split(coefficients, np.cumsum(self._widths)[:-1]), strict=True)
            if term.cycle
        )
        return FittedSeasons(seasons, self._design.rows @ (coefficients * ~self._is_level), half_life, optimism)

    def _lines(self, target: Array, weight: Array) -> Array:
        """Each row's value on its series' straight line."""

        def means(values: Array) -> Array:
            by_series = np.bincount(self._series, weight * values) / np.bincount(self._series, weight)
            return np.asarray(by_series[self._series])

        times = (self._times - means(self._times)) / self._span
        return np.asarray(means(target) + times * means(times * target) / (means(times**2) + 1e-6))

    def _tuned_penalties(self, target: Array, weight: Array) -> Array:
        rows = np.sort(np.random.default_rng(0).permutation(len(target))[:MAX_TUNING_ROWS])
        design = replace(self._design, rows=self._design.rows[rows])
        penalties = np.full(design.groups.max() + 1, START_PENALTY)
        targets = (target[rows, None] / (target.std() or 1)).astype(np.float32)
        for _ in range(2):
            penalties, _ = tune_penalties(design, targets, weight[rows].astype(np.float32), penalties)
        return penalties

    def _backtest(self, target: Array, weight: Array, penalties: Array) -> tuple[float, float]:
        """The best half-life, and the optimism: by how the effects of the earlier rows fit the latest fifth.

        The level in that fifth comes from a fit to all rows, so that only the effects are judged.
        """
        origin = np.quantile(self._times, 0.8, method="lower")
        if not (later := self._times > origin).any():
            return np.inf, 1.0
        weights = [recency(self._times, origin, self._span * fraction) * ~later for fraction in HALF_LIVES]
        solutions = self._solve(target, weight[:, None] * np.column_stack([*weights, np.ones(len(later))]), penalties)
        coefficients = self._design.spread @ solutions
        coefficients[self._is_level] = coefficients[self._is_level, -1:]
        residuals = target[later, None] - self._design.rows[later] @ coefficients
        residuals -= np.average(residuals, 0, weight[later])
        *errors, in_sample = weight[later] @ residuals**2 + 1e-12
        best = np.argmin(errors * (1 + LEAST_RECENCY_GAIN * np.arange(len(errors))))
        return self._span * HALF_LIVES[best], float(np.clip(np.sqrt(errors[best] / in_sample), 1, MOST_OPTIMISM))

    def _solve(self, target: Array, weights: Array, penalties: Array, start: Array | None = None) -> Array:
        if start is None:
            start = np.zeros((len(self._design.groups), weights.shape[1]), np.float32)
        targets = target[:, None].astype(np.float32)
        return solve(self._design, targets, weights.astype(np.float32), penalties, start, MAX_ITERATIONS)


def _level_terms(series: Array, times: Array, has_years: bool) -> Iterator[_Term]:
    place, n_series = (times - times.min()) / np.ptp(times), series.max() + 1
    for owners in [0 * series, series][: 1 + (n_series > 1)]:
        most = min(len(np.unique(times)), len(times) / (owners.max() + 1)) / (8 if owners.any() else 2)
        # Shorter pieces could pass for the season, unless several years show it.
        if has_years and np.ptp(times) < YEAR * (YEARS_FOR_OWN_PIECES if owners.any() else YEARS_FOR_SHARED_PIECES):
            most = min(most, np.ptp(times) / YEAR)
        for n_intervals in (n for n in LEVEL_INTERVALS if n <= max(most, 1)):
            left = np.minimum(place * n_intervals, n_intervals - 1).astype(np.intp)
            fraction = place * n_intervals - left
            knots, width = owners * (n_intervals + 1) + left, (owners.max() + 1) * (n_intervals + 1)
            hats = one_hot(knots, width, 1 - fraction) + one_hot(knots + 1, width, fraction)
            yield _Term(hats, is_level=True)


def _season_terms(series: Array, times: Array) -> Iterator[_Term]:
    """Of the cycles that the dates both cover and are dense enough to show."""
    span, step, n_series = np.ptp(times), np.median(np.diff(np.unique(times))), series.max() + 1
    for name, cycle in CYCLES.items():
        if span < cycle.least_days * SECONDS_PER_DAY or step > cycle.longest_step * SECONDS_PER_DAY:
            continue
        positions, n_positions = positions_in(name, times), cycle.n_positions
        basis, groups = np.eye(n_positions, dtype=np.float32), np.zeros(n_positions, np.intp)
        if cycle.n_harmonics:
            harmonics = np.arange(1, np.clip(round(YEAR / step / 2), 1, cycle.n_harmonics) + 1)
            angles = 2 * np.pi * np.outer(np.arange(n_positions) / n_positions, harmonics)
            basis = np.hstack([np.sin(angles), np.cos(angles)])
            groups = np.tile(np.searchsorted(HARMONIC_GROUPS, harmonics), 2)
        if cycle.shared:
            yield _Term(one_hot(positions, n_positions), sparse.csr_array(basis), groups, name)
        if cycle.by_series and 1 < n_series <= len(times) / len(groups):
            rows = one_hot(series * n_positions + positions, n_series * n_positions)
            spread = sparse.kron(sparse.eye_array(n_series), sparse.csr_array(basis), "csr")
            yield _Term(rows, spread, np.tile(groups, n_series), name)
