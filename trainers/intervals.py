"""Prediction intervals. All work on the target as it was trained: its logarithm, if it has that transform."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError

MAX_RESIDUALS = 2048


@dataclass(frozen=True)
class ClassicalInterval:
    """Of least squares with normal errors. The coefficients' covariance is variance · factor @ factor.T."""

    variance: float
    degrees_of_freedom: int
    centre_variance: float  # of the fit at `centre`, as a multiple of `variance`
    usual_weight: float  # for rows that bring none
    centre: Array
    factor: Array

    def bounds(self, x: Array, outputs: Array, weight: Array | None, level: float) -> tuple[Array, Array]:
        """`outputs` are (members, rows)."""
        from scipy.special import stdtrit

        leverage = self.centre_variance + np.square((x - self.centre) @ self.factor).sum(axis=1)
        precision = self.usual_weight if weight is None else np.where(weight > 0, weight, self.usual_weight)
        half = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * np.sqrt(self.variance * (1 / precision + leverage))
        return outputs[0] - half, outputs[0] + half


@dataclass(frozen=True)
class ConformalInterval:
    """From absolute errors on rows that a model was not trained on.

    With several folds this is CV+ (Barber, Candès, Ramdas and Tibshirani, 2021); with one, split conformal prediction.
    """

    n_rows: int
    fold_members: Array  # (folds, members): the weights that give each fold's model
    residuals: Array
    folds: Array  # of each residual

    @staticmethod
    def of(fold_members: Array, errors: Array, folds: Array) -> "ConformalInterval":
        """Many errors are thinned evenly by size, which keeps their quantiles."""
        order = np.argsort(np.abs(errors), kind="stable")
        order = order[np.linspace(0, len(order) - 1, min(len(order), MAX_RESIDUALS)).round().astype(np.intp)]
        return ConformalInterval(len(errors), fold_members, np.abs(errors[order]), folds[order].astype(np.int32))

    def bounds(self, x: Array, outputs: Array, weight: Array | None, level: float) -> tuple[Array, Array]:
        rank = math.ceil(level * (self.n_rows + 1) - 1e-9)
        if rank > self.n_rows:
            raise ConfigError(
                f"--interval {level:g} needs more than the {self.n_rows} validation rows that this model had. "
                "Ask for a lower level, or train with a larger data.valid_size."
            )
        place = math.ceil((rank - 1) * (len(self.residuals) - 1) / max(self.n_rows - 1, 1))
        centres = (self.fold_members @ outputs).T
        if len(self.fold_members) == 1:
            return centres[:, 0] - self.residuals[place], centres[:, 0] + self.residuals[place]

        def reach(sign: int) -> Array:
            pieces = np.array_split(sign * centres, -(-len(centres) // 256))
            ends = [np.partition(piece[:, self.folds] + self.residuals, place)[:, place].copy() for piece in pieces]
            return np.asarray(sign * np.concatenate(ends))

        return reach(-1), reach(1)


Interval = ClassicalInterval | ConformalInterval
