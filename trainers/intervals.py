"""Prediction intervals. All work on the scale of `Target.to_interval_scale`."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError


@dataclass(frozen=True)
class ClassicalInterval:
    """Of least squares with normal errors. The coefficients' covariance is variance · factor @ factor.T."""

    variance: float
    degrees_of_freedom: int
    centre_variance: float  # of the fit at `centre`, as a multiple of `variance`
    usual_weight: float  # for rows that bring none
    centre: Array
    factor: Array

    def bounds(self, x: Array, centres: Array, weight: Array | None, level: float) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        leverage = self.centre_variance + np.square((x - self.centre) @ self.factor).sum(axis=1)
        precision = self.usual_weight if weight is None else np.where(weight > 0, weight, self.usual_weight)
        half = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * np.sqrt(self.variance * (1 / precision + leverage))
        return centres - half, centres + half


@dataclass(frozen=True)
class ConformalInterval:
    """From absolute errors on rows that a model was not trained on. Only models of format 1 have it.

    With several folds this is CV+ (Barber, Candès, Ramdas and Tibshirani, 2021); with one, split conformal prediction.
    """

    n_rows: int
    fold_members: Array  # (folds, members): the weights that give each fold's model
    residuals: Array
    folds: Array  # of each residual

    def bounds(self, outputs: Array, level: float) -> tuple[Array, Array]:
        """`outputs` are (members, rows)."""
        place = _place_of_level(level, self.n_rows, len(self.residuals))
        centres = (self.fold_members @ outputs).T
        if len(self.fold_members) == 1:
            return centres[:, 0] - self.residuals[place], centres[:, 0] + self.residuals[place]

        def reach(sign: int) -> Array:
            pieces = np.array_split(sign * centres, -(-len(centres) // 256))
            ends = [np.partition(piece[:, self.folds] + self.residuals, place)[:, place].copy() for piece in pieces]
            return np.asarray(sign * np.concatenate(ends))

        return reach(-1), reach(1)


@dataclass(frozen=True, eq=False)
class Spread:
    """A row's usual error. Its logarithm is a broken line of the prediction, plus terms of some encoded columns."""

    knots: Array
    log_sizes: Array  # at the knots
    columns: Array
    mean: Array
    deviation: Array
    weights: Array  # of the terms

    def terms(self, x: Array) -> Array:
        """Each standardised column, and then its absolute value."""
        z = np.clip((x[:, self.columns] - self.mean) / self.deviation, -3, 3)
        return np.hstack([z, np.abs(z) - 0.8])

    def size(self, x: Array, centres: Array) -> Array:
        size: Array = np.exp(np.interp(centres, self.knots, self.log_sizes) + self.terms(x) @ self.weights)
        return size


@dataclass(frozen=True)
class Drift:
    """The usual error of a forecast level. Its square is a polynomial in the time ahead, as a fraction of `reach`."""

    reach: float
    coefficients: tuple[float, ...]  # from the constant up

    def size(self, ahead: Array) -> Array:
        size: Array = np.sqrt(np.polyval(self.coefficients[::-1], ahead / self.reach))
        return size


@dataclass(frozen=True, eq=False)
class AdaptiveInterval:
    """Conformal prediction with errors in units of a learned spread (Lei and others, 2018).

    Where rows allow, each range of predictions has its own signed scores, and the interval is their shortest stretch.
    """

    n_rows: int
    spread: Spread
    middles: Array  # (bins,): the median prediction of each
    scores: Array  # (bins, scores), in order, and thinned evenly
    symmetric: bool  # then there is one bin, of absolute scores
    drift: Drift | None = None

    def bounds(self, x: Array, centres: Array, units: Array, ahead: Array, level: float) -> tuple[Array, Array]:
        """The spread and the drift are in each row's `units`."""
        place = _place_of_level(level, self.n_rows, self.scores.shape[1])
        sizes = units * usual_errors(self.spread, self.drift, x, centres, ahead)
        if self.symmetric:
            return centres - sizes * self.scores[0, place], centres + sizes * self.scores[0, place]
        # Choosing the shortest stretch flatters it, which two more scores make up for.
        place = min(place + 2, self.scores.shape[1] - 1)
        lows, highs = self.scores[:, : self.scores.shape[1] - place], self.scores[:, place:]
        shortest = np.arange(len(lows)), np.argmin(highs - lows, axis=1)
        low, high = (np.interp(centres, self.middles, ends[shortest]) for ends in (lows, highs))
        return centres + sizes * np.minimum(low, 0), centres + sizes * np.maximum(high, 0)


Interval = ClassicalInterval | ConformalInterval | AdaptiveInterval


def usual_errors(spread: Spread, drift: Drift | None, x: Array, centres: Array, ahead: Array) -> Array:
    return np.hypot(spread.size(x, centres), drift.size(ahead)) if drift else spread.size(x, centres)


def _place_of_level(level: float, n_rows: int, n_kept: int) -> int:
    """Among the ordered scores that were kept of so many rows."""
    rank = math.ceil(level * (n_rows + 1) - 1e-9)
    if rank > n_rows:
        raise ConfigError(
            f"--interval {level:g} needs more than the {n_rows} validation rows that this model had. "
            "Ask for a lower level, or train with a larger data.valid_size."
        )
    return math.ceil((rank - 1) * (n_kept - 1) / max(n_rows - 1, 1))
