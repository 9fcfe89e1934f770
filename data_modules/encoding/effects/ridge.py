"""Sparse ridge regression for many targets at once, with a penalty for each group of coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads

MAX_ITERATIONS = 60
TOLERANCE = 3e-3
N_TUNING_ROUNDS, TUNING_ITERATIONS, N_PROBES = 6, 10, 3
PENALTY_RANGE = (1e-2, 1e6)
TARGETS_AT_ONCE = 8


@dataclass(frozen=True)
class Design:
    """The matrix `rows @ spread`, which is never formed: a word stands in many rows, and spreads to many terms."""

    rows: Any
    spread: Any
    groups: Array  # of each coefficient

    def times(self, coefficients: Array) -> Array:
        product: Array = self.rows @ (self.spread @ coefficients)
        return product

    def transposed_times(self, values: Array) -> Array:
        product: Array = self.spread.T @ (self.rows.T @ values)
        return product

    def diagonal(self, weights: Array) -> Array:
        """About that of XᵀWX, for each column of weights."""
        squares: Array = self.spread.power(2).T @ (self.rows.power(2).T @ weights)
        return squares


def solve(design: Design, targets: Array, weights: Array, penalties: Array, start: Array, n_iterations: int) -> Array:
    """By preconditioned conjugate gradients. Each column of `targets` has its own column of row `weights`."""
    penalty = penalties[design.groups, None].astype(np.float32)
    diagonal = design.diagonal(weights) + penalty

    def normal_product(vectors: Array) -> Array:
        return design.transposed_times(weights * design.times(vectors)) + penalty * vectors

    right = design.transposed_times(weights * targets)
    solution, residual = start.copy(), right - normal_product(start)
    direction = residual / diagonal
    size, enough = _dots(residual, direction), TOLERANCE**2 * _dots(right, right / diagonal)
    for _ in range(n_iterations):
        if (size <= enough).all():
            break
        product = normal_product(direction)
        step = _ratio(size, _dots(direction, product))
        solution += step * direction
        residual -= step * product
        preconditioned = residual / diagonal
        size, before = _dots(residual, preconditioned), size
        direction *= _ratio(size, before)
        direction += preconditioned
    return solution


def tune_penalties(design: Design, targets: Array, weight: Array, penalties: Array) -> tuple[Array, Array]:
    """The penalties that make the targets most probable, by MacKay's updates (1992), and that fit's residuals.

    A group's penalty is the noise's variance over its coefficients' variance. Both need the group's degrees of freedom,
    which the same regression shows when it is fitted to random signs (Hutchinson, 1990).
    """
    n_rows, d_out = targets.shape
    probes = (
        np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (n_rows, N_PROBES)) / np.sqrt(weight)[:, None]
    )
    columns, weights = np.hstack([targets, probes]), weight[:, None]
    probed = design.transposed_times(weights * probes)
    solution = np.zeros((len(design.groups), columns.shape[1]), np.float32)
    for _ in range(N_TUNING_ROUNDS):
        solution = solve(design, columns, weights, penalties, solution, TUNING_ITERATIONS)
        residuals = targets - design.times(solution[:, :d_out])
        freedom = np.bincount(design.groups, np.mean(probed * solution[:, d_out:], axis=1), len(penalties))
        squares = np.bincount(design.groups, np.mean(solution[:, :d_out] ** 2, axis=1), len(penalties))
        noise = weight @ np.mean(residuals**2, axis=1) / max(n_rows - freedom.sum(), 0.05 * n_rows)
        penalties = np.clip(noise * np.maximum(freedom, 0.1) / (squares + 1e-12), *PENALTY_RANGE)
    return penalties, residuals


def solve_folds(design: Design, targets: Array, weight: Array, penalties: Array, folds: Array) -> Array:
    """(columns of `design.rows`, folds, outputs): for each fold, the fit to the rows outside it."""
    n_folds, d_out = int(folds.max()) + 1, targets.shape[1]

    def solve_some(numbers: Array) -> Array:
        fold, output = np.divmod(numbers, d_out)
        weights = weight[:, None] * (folds[:, None] != fold)
        start = np.zeros((len(design.groups), len(numbers)), np.float32)
        solution: Array = design.spread @ solve(design, targets[:, output], weights, penalties, start, MAX_ITERATIONS)
        return solution

    batches = np.array_split(np.arange(n_folds * d_out), max(2, -(-n_folds * d_out // TARGETS_AT_ONCE)))
    return np.hstack(list(in_threads(solve_some, batches))).reshape(-1, n_folds, d_out)


def _dots(left: Array, right: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", left, right)
    return dots


def _ratio(top: Array, bottom: Array) -> Array:
    ratio: Array = top / np.where(bottom > 0, bottom, np.inf)
    return ratio
