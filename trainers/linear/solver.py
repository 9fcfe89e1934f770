"""The exact least-squares, ridge or lasso solution, in the units of the table."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.fitted import Encoding, encode_with_target
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.trainers.linear.lasso import minimise_quadratic
from tercet.trainers.linear.matrices import invert_triangle, triangular_factor
from tercet.trainers.linear.penalties import Penalty, l1_factors
from tercet.trainers.linear.summarise import summarise_training_rows, summary_encoding
from tercet.trainers.linear.summary import Summary

# A combination of columns smaller than this, against the columns' own size, is rounding error: a few times that of
# a number saved with 15 digits, and far below the 1e-10 of the hardest certified problem.
RANK_CUTOFF = 1e-13
# Refinement costs two slow passes, so a large table gets it only where more digits are at stake.
REFINE_SMALL_ABOVE = 1e2
REFINE_LARGE_ABOVE = 1e4
SMALL_CELLS = 1e6
MIN_ENTERING = 50  # columns that a lasso may take in at once


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Array  # (d,)
    intercept: float
    squared_error: float
    centre: Array  # the columns' means, or zeros without an intercept
    # (d, rank). (X − centre) @ whitener, with the penalty's rows, has orthonormal columns.
    whitener: Array
    free: Array  # false for reference levels, whose coefficient is 0
    determined: Array  # false for columns that are linear combinations of others
    intercept_determined: bool

    @property
    def unique(self) -> bool:
        return bool(self.determined.all())


def free_columns(encoder: Encoder, intercept: bool, l2: float) -> Array:
    """Each category's first level is its reference. Without an intercept, the first category takes that part."""
    free = np.ones(len(encoder.names), dtype=bool)
    if not l2:
        free[[span.start for span in encoder.one_hot_spans][0 if intercept else 1 :]] = False
    return free


def solve(summary: Summary, free: Array, scale: Array, l2: float, intercept: bool) -> Solution:
    """Minimises the mean squared error plus l2 · ‖scale · coefficients‖². Of equal optima, gives the smallest."""
    columns = np.flatnonzero(free)
    d = len(columns)
    system = summary.root_about(centred=intercept)[:, [*columns, -1]]
    if l2:
        system = np.vstack([system, np.sqrt(summary.weight * l2) * scale[columns, None] * np.eye(d, d + 1)])
    if np.tril(system, -1).any():
        system = triangular_factor(system)
    sizes = np.hypot(
        np.linalg.norm(system[:, :-1], axis=0), intercept * np.sqrt(summary.weight) * summary.mean[columns]
    )
    sizes[sizes == 0] = 1
    upper, response = system[:d, :-1] / sizes, system[:d, -1]

    centre = summary.mean[:-1] * intercept
    determined, intercept_determined = np.ones(len(free), dtype=bool), True
    inverse = invert_triangle(upper) if len(upper) == d and (np.abs(np.diag(upper)) > RANK_CUTOFF).all() else None
    if inverse is not None and np.linalg.norm(inverse) < 1 / RANK_CUTOFF:
        inverse /= sizes[:, None]
    else:
        left, singular, right = np.linalg.svd(upper, full_matrices=False)
        kept = singular > RANK_CUTOFF * max(1, singular[0])
        determined[columns] = np.square(right[kept]).sum(axis=0) > 1 - 1e-9
        origin = centre[columns] / sizes * np.sqrt(summary.weight)
        intercept_determined = bool(np.linalg.norm(origin - right[kept].T @ (right[kept] @ origin)) < 1e-7)
        response = left[:, kept].T @ response
        inverse = right[kept].T / singular[kept] / sizes[:, None]
        # Move to the optimum that is smallest in the scaled columns, as descent from zero would.
        span = np.linalg.qr(right[kept].T * (sizes / scale[columns])[:, None])[0]
        inverse = span @ (span.T @ (inverse * scale[columns, None])) / scale[columns, None]

    whitener = np.zeros((len(free), inverse.shape[1]))
    whitener[columns] = inverse
    coefficients = whitener @ response
    offset = float(summary.mean[-1] * intercept - centre @ coefficients)
    error = float(summary.squared_error(coefficients, offset))
    return Solution(coefficients, offset, error, centre, whitener, free, determined, intercept_determined)


class Lasso:
    """Minimises the mean squared error plus both penalties on scale · coefficients. Each fit starts from the last."""

    def __init__(self, summary: Summary, encoding: Encoding, intercept: bool) -> None:
        self._summary, self._encoder, self._intercept = summary, encoding.encoder, intercept
        self._scale = encoding.feature_scaling.scale
        # With these, the mean squared error is half of ‖root · weights − response‖².
        root = summary.root_about(centred=intercept) * np.sqrt(2 / summary.weight)
        self._root, self._response = root[:, :-1] / self._scale, root[:, -1]
        self._weights = np.zeros(len(self._scale))

    @property
    def largest_l1(self) -> float:
        """From this penalty on, every coefficient is zero."""
        return float(np.abs(self._response @ self._root).max())

    def solve(self, penalty: Penalty) -> Solution:
        """On a growing set of columns, because the cross-products of all may not fit in memory."""
        summary, weights, d = self._summary, self._weights, len(self._scale)
        l1, used = penalty.l1 * l1_factors(self._encoder, self._intercept, penalty.l2), weights != 0
        for attempt in count():
            excess = np.where(used, 0, np.abs((self._root @ weights - self._response) @ self._root) - l1)
            if excess.max() <= 0 and (attempt or not used.any()):
                break
            entering = np.argsort(-excess)[: MIN_ENTERING + used.sum()]
            used[entering[excess[entering] > 0]] = True
            root = self._root[:, used]
            hessian = root.T @ root + 2 * penalty.l2 * np.eye(used.sum())
            weights[used] = minimise_quadratic(hessian, self._response @ root, l1[used], weights[used])
        coefficients, centre = self._weights / self._scale, summary.mean[:-1] * self._intercept
        offset = float(summary.mean[-1] * self._intercept - centre @ coefficients)
        error, every = float(summary.squared_error(coefficients, offset)), np.ones(d, dtype=bool)
        return Solution(coefficients, offset, error, centre, np.empty((d, 0)), every, every, True)


def solve_summary(summary: Summary, encoding: Encoding, penalty: Penalty, intercept: bool) -> Solution:
    if penalty.l1:
        return Lasso(summary, encoding, intercept).solve(penalty)
    free = free_columns(encoding.encoder, intercept, penalty.l2)
    return solve(summary, free, encoding.feature_scaling.scale, penalty.l2, intercept)


@per_dataset
def solve_dataset(dataset: Dataset, penalty: Penalty, intercept: bool) -> Solution:
    found, encoding = summarise_training_rows(dataset), summary_encoding(dataset, intercept)
    solution, scale = solve_summary(found.train, encoding, penalty, intercept), encoding.feature_scaling.scale
    small = found.train.n_rows * len(scale) <= SMALL_CELLS
    if (
        variance_inflation(found.train, solution, intercept).max()
        > (REFINE_SMALL_ABOVE if small else REFINE_LARGE_ABOVE) ** 2
    ):
        return _refine(dataset, solution, penalty.l2 * scale**2, intercept)
    return solution


def variance_inflation(summary: Summary, solution: Solution, intercept: bool) -> Array:
    """How many times the other columns multiply each coefficient's variance."""
    norms = np.linalg.norm(summary.root_about(centred=intercept)[:, :-1], axis=0)
    inflation: Array = np.square(norms * np.linalg.norm(solution.whitener, axis=1))
    return inflation


def _refine(dataset: Dataset, solution: Solution, penalty: Array, intercept: bool) -> Solution:
    """Newton steps whose gradient comes from the rows themselves, in extended precision."""
    found = summarise_training_rows(dataset)
    coefficients, offset = solution.coefficients.astype(np.longdouble), np.longdouble(solution.intercept)

    def slopes(block: Block) -> Array:
        table = encode_with_target(dataset, found.encoder, block).astype(np.longdouble)
        residuals = table[:, -1] - table[:, :-1] @ coefficients - offset
        weighted = residuals if dataset.weight is None else residuals * dataset.weight[block.rows]
        return np.append(weighted @ (table[:, :-1] - solution.centre), [weighted.sum(), weighted @ residuals])

    for _ in range(2):
        sums = np.sum(list(dataset.scan(dataset.part == TRAIN, slopes, found.encoder.columns, 4 * len(penalty))), 0)
        slope = sums[:-2] - found.train.weight * penalty * coefficients
        change = solution.whitener @ (solution.whitener.T @ slope)
        coefficients = coefficients + change
        offset += intercept * sums[-2] / found.train.weight - solution.centre @ change
    return replace(
        solution, coefficients=coefficients.astype(np.float64), intercept=float(offset), squared_error=float(sums[-1])
    )
