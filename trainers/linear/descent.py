"""Sets up gradient descent on a linear regression: its coordinates, its safe rate, and when it has arrived."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.disk_array import map_rows
from tercet.data_modules.encoding.matrix import Matrix, Rows, load_matrix
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array
from tercet.trainers.linear.matrices import spectral_norm
from tercet.trainers.linear.penalties import Penalty
from tercet.trainers.linear.solver import Solution, solve_dataset
from tercet.trainers.linear.summarise import summarise_training_rows, summarise_validation_rows, summary_encoding
from tercet.trainers.linear.summary import Summary

# Descent has arrived when its distance from the optimum is this fraction of the target's standard deviation.
TOLERANCE = {"float64": 1e-12, "float32": 1e-6}


@dataclass(frozen=True, eq=False)
class Descent:
    """The problem in the coordinates that the backend sees: columns (x − offset) @ basis, and the scaled target.

    The basis is diagonal, and kept as a vector, for the scaled columns. For whitened columns it makes the curvature
    the same in every direction, which is preconditioning with no special code in any backend.
    """

    train: Summary
    solution: Solution
    target: Scaling
    offset: Array
    basis: Array
    penalty: Array  # on each weight, without the intercept
    intercept: bool

    @property
    def whitened(self) -> bool:
        return self.basis.ndim == 2

    def project(self, x: Array) -> Array:
        projected: Array = x @ self.basis if self.whitened else x * self.basis
        return projected

    def rows_of(self, summary: Summary) -> Rows:
        """A few rows that stand for all of the summary's."""
        spread = summary.spread
        centre, across = self.project(summary.mean[:-1] - self.offset), self.project(spread[:, :-1])
        x = np.empty((2, *across.shape))
        np.add(centre, across, out=x[0])
        np.subtract(centre, across, out=x[1])
        y = summary.mean[-1] + np.concatenate([spread[:, -1], -spread[:, -1]])
        return Rows(x.reshape(len(y), -1), self.target.apply(y))

    @cached_property
    def rows(self) -> Rows:
        return self.rows_of(self.train)

    def in_table_units(self, weights: Array) -> tuple[Array, float]:
        scaled = weights[: len(self.penalty)].astype(np.float64) * self.target.scale
        coefficients = self.basis @ scaled if self.whitened else self.basis * scaled
        at_offset = self.target.undo(weights[-1].astype(np.float64))[0] if self.intercept else 0.0
        return coefficients, float(at_offset - self.offset @ coefficients)

    def from_table_units(self, coefficients: Array, intercept: float) -> Array:
        """Weights that predict the same on the training rows."""
        if not (coefficients.any() or intercept - self.target.offset[0]):
            return np.zeros(len(self.full_penalty))
        spread = self.train.spread[:, :-1] @ coefficients
        predicted = self.train.mean[:-1] @ coefficients + intercept + np.concatenate([spread, -spread])
        return np.linalg.lstsq(self._with_ones(self.rows.x[:]), self.target.apply(predicted))[0]

    @cached_property
    def full_penalty(self) -> Array:
        return np.append(self.penalty, [0.0] * self.intercept)

    @cached_property
    def largest_curvature(self) -> float:
        if self.whitened:
            return 2.0
        rows = self._with_ones(self.rows.x[:]) / math.sqrt(len(self.rows.y))
        return (
            2
            * spectral_norm(np.vstack([rows, np.diag(np.sqrt(self.full_penalty))]) if self.penalty.any() else rows) ** 2
        )

    @cached_property
    def condition(self) -> float:
        """The largest curvature over the smallest."""
        return 1.0 if self.whitened else self.largest_curvature / 2 * spectral_norm(self._preconditioner) ** 2

    def converged(self, weights: Array) -> Array:
        """For weights (epochs, P): is the preconditioned gradient, the distance to the optimum, down to rounding?"""
        x, y, d = self.rows.x[:], self.rows.y, len(self.penalty)
        residuals = weights[:, :d] @ x.T + (weights[:, d:] if self.intercept else 0) - y
        gradient = np.column_stack([residuals @ x, residuals.sum(axis=1)][: 1 + self.intercept]) / len(y)
        gradient += self.full_penalty * weights
        distance = np.linalg.norm(gradient if self.whitened else gradient @ self._preconditioner, axis=1)
        rounding = 4 * np.finfo(weights.dtype).eps * math.sqrt(y @ y / len(y))
        arrived: Array = distance <= TOLERANCE[weights.dtype.name] * y.std() + rounding
        return arrived

    @cached_property
    def _preconditioner(self) -> Array:
        """Its product with its transpose inverts half the curvature of the scaled columns."""
        whitener = self.solution.whitener * math.sqrt(self.train.weight)
        scaled = whitener / np.where(self.basis == 0, 1, self.basis)[:, None]
        if not self.intercept:
            return scaled
        return np.block([[scaled, np.zeros((len(scaled), 1))], [(self.offset - self.solution.centre) @ whitener, 1]])

    def _with_ones(self, x: Array) -> Array:
        return np.column_stack([x, np.ones(len(x))]) if self.intercept else x


@per_dataset
def descent_of(dataset: Dataset, l2: float, intercept: bool, columns: str) -> Descent:
    """`columns` is `scaled`, `free` (scaled, with reference levels held at zero) or `whitened`."""
    train, encoding = summarise_training_rows(dataset).train, summary_encoding(dataset, intercept)
    solution, scaling = solve_dataset(dataset, Penalty(l2=l2), intercept), encoding.feature_scaling
    if columns != "whitened":
        basis = (solution.free if columns == "free" else 1) / scaling.scale
        return Descent(
            train, solution, encoding.target_scaling, scaling.offset, basis, np.full(len(basis), l2), intercept
        )
    basis = solution.whitener * math.sqrt(train.weight)
    penalty = np.zeros(basis.shape[1])
    if l2:  # rotate until the penalty falls on each weight alone
        scaled = basis * scaling.scale[:, None]
        penalty, rotation = np.linalg.eigh(l2 * scaled.T @ scaled)
        basis = basis @ rotation
    return Descent(train, solution, encoding.target_scaling, solution.centre, basis, penalty, intercept)


@per_dataset
def descent_rows(dataset: Dataset, descent: Descent, dtype: str, real_rows: bool) -> Matrix:
    """The rows for the backend: the summaries' stand-ins, or the `real_rows` that batches and metrics need."""
    if real_rows:
        encoding = summary_encoding(dataset, descent.intercept)
        matrix, features = load_matrix(dataset, encoding, "float64", False), encoding.feature_scaling

        def project(x: Array) -> Array:
            return descent.project(features.undo(x) - descent.offset).astype(dtype)

        projected = map_rows(project, matrix.rows.x, dataset.memory_limit)
        return replace(matrix, rows=Rows(projected, matrix.rows.y.astype(dtype), matrix.rows.weight))
    x, y = descent.rows.x[:], descent.rows.y
    if valid := summarise_validation_rows(dataset):
        held = descent.rows_of(valid)
        x, y = np.concatenate([x, held.x[:]]), np.concatenate([y, held.y])
    positions, n_train = np.arange(len(y)), len(descent.rows.y)
    rows = Rows(np.ascontiguousarray(x, dtype), y.astype(dtype))
    return Matrix(rows, positions[:0], positions[:n_train], positions[n_train:])
