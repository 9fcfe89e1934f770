"""The curvature of a linear model's objective, and the Newton step that it gives. Weights are (D, d_out) matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads

# Curvatures below this share of the largest are left alone: they are a one-hot set's, or a total's rounding.
FLAT = 1e-11
DAMPING = 1e-12
MAX_ROUNDS = 200
# Each output's own curvature is always worked out below this many multiplications, and never above this many cells.
CHEAP_WORK, MAX_CELLS = 1e9, 2**25


@dataclass(frozen=True, eq=False)
class RowBlock:
    """A few rows, which stay in the cache."""

    x: Array
    y: Array
    row_weights: Array  # of the whole loss
    intercept: bool

    def outputs(self, weights: Array) -> Array:
        """(rows, d_out) in column order, where NumPy is many times quicker to sum over classes."""
        outputs: Array = (weights[: self.x.shape[1]].T @ self.x.T).T
        if self.intercept:
            outputs += weights[-1]
        return outputs

    def gradient(self, slopes: Array) -> Array:
        by_column: Array = (slopes.T @ self.x).T
        return np.vstack([by_column, slopes.sum(axis=0)]) if self.intercept else by_column

    def products(self, weight: Array) -> Array:
        """(D, D): the rows' weighted cross-products."""
        root, d = np.sqrt(weight), self.x.shape[1]
        x, products = self.x * root[:, None], np.empty((d + self.intercept,) * 2)
        products[:d, :d] = x.T @ x
        if self.intercept:
            products[d] = products[:, d] = np.append(root @ x, weight.sum())
        return products


@dataclass(frozen=True, eq=False)
class Design:
    """What holds for any weights."""

    blocks: Sequence[RowBlock]
    penalty: Array  # (D, 1)

    @cached_property
    def basis(self) -> tuple[Array, Array]:
        """(D, rank): directions that are not flat, in which the cross-products and the penalty are diagonal.

        Also the penalty's curvature in each, (rank, 1). With the cross-product, it adds up to 1.
        """
        penalty = 2 * self.penalty
        products = _total(lambda block: block.products(block.row_weights), self.blocks) + np.diag(penalty[:, 0])
        sizes = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))[:, None]
        values, vectors = np.linalg.eigh(products / sizes / sizes.T)
        kept = values > FLAT * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept]) / sizes
        if not penalty.any():
            return basis, np.zeros((basis.shape[1], 1))
        row_weights, rotation = np.linalg.eigh(basis.T @ (penalty * basis))
        return basis @ rotation, row_weights.clip(0, 1)[:, None]


class Curvature:
    """At one point. Each block has second derivatives (rows, 1), or the classes' probabilities (rows, d_out)."""

    def __init__(self, design: Design, second_derivatives: Sequence[Array]) -> None:
        self._design, self._pieces, self._d_out = (
            design,
            list(zip(design.blocks, second_derivatives, strict=True)),
            second_derivatives[0].shape[1],
        )

    def solve(self, gradient: Array, tolerance: Callable[[float], float]) -> Array:
        """Newton's step. `tolerance` tells from the gain in sight how much of it may be left."""
        d, n_rows = len(gradient), sum(len(block.y) for block in self._design.blocks)
        affordable, step = self._d_out * d * d <= MAX_CELLS, np.zeros_like(gradient)
        # Finding each output's own curvature costs this many rounds. It is bought once half of that is spent in vain.
        price = d * self._d_out // (4 * max(self._d_out, 8))
        if not affordable or (price >= 4 and n_rows * d * d * self._d_out > CHEAP_WORK):
            inverses = self._shared_inverse()
            step, gradient, done = self._conjugate(
                gradient, inverses, tolerance, price // 2 if affordable else MAX_ROUNDS
            )
            if done or not affordable:
                return step
        inverses = self._own_inverses()
        if self._d_out == 1:
            return step + inverses(gradient)
        return step + self._conjugate(gradient, inverses, tolerance, MAX_ROUNDS)[0]

    def _conjugate(
        self, left: Array, inverse: Callable[[Array], Array], tolerance: Callable[[float], float], n_rounds: int
    ) -> tuple[Array, Array, bool]:
        """Conjugate gradients: the step, what is left of the gradient, and whether that is little enough."""
        step, guess = np.zeros_like(left), inverse(left)
        enough = tolerance(float(np.vdot(left, guess)))
        earlier: list[tuple[Array, Array]] = []
        for _ in range(n_rounds):
            # Against all earlier ones, or rounding errors would grow until backends disagree.
            direction = guess - sum(np.vdot(guess, bent) * other for other, bent in earlier)
            bent = self._times(direction)
            if not (curvature := np.vdot(direction, bent)) > 0:
                return step, left, True
            length = np.vdot(left, direction) / curvature
            step, left = step + length * direction, left - length * bent
            earlier.append((direction, bent / curvature))
            if np.vdot(left, guess := inverse(left)) <= enough:
                return step, left, True
        return step, left, False

    def _times(self, direction: Array) -> Array:
        def of_piece(piece: tuple[RowBlock, Array]) -> Array:
            block, second_derivatives = piece
            change = block.outputs(direction)
            change *= second_derivatives
            if self._d_out > 1:
                change -= second_derivatives * change.sum(axis=1, keepdims=True)
            change *= block.row_weights[:, None]
            return block.gradient(change)

        return np.asarray(_total(of_piece, self._pieces) + 2 * self._design.penalty * direction)

    def _row_weights(self, piece: tuple[RowBlock, Array]) -> Array:
        """(rows, d_out): the curvature of each output by itself."""
        block, second_derivatives = piece
        weights: Array = block.row_weights[:, None] * (
            second_derivatives * (1 - second_derivatives) if self._d_out > 1 else second_derivatives
        )
        return weights

    def _shared_inverse(self) -> Callable[[Array], Array]:
        """As if all rows bent alike."""
        means = _total(lambda piece: self._row_weights(piece).sum(axis=0), self._pieces) + 1e-100
        penalty = self._design.basis[1]
        return self._in_basis(lambda gradient: gradient / (means * (1 - penalty) + penalty))

    def _own_inverses(self) -> Callable[[Array], Array]:
        """As if the classes did not pull at each other. For one output, this is exact."""

        def of_piece(piece: tuple[RowBlock, Array]) -> Array:
            return np.array([piece[0].products(weight) for weight in self._row_weights(piece).T])

        basis, penalty = self._design.basis
        curvatures = basis.T @ _total(of_piece, self._pieces) @ basis
        damping = DAMPING * curvatures.max(axis=(1, 2), keepdims=True, initial=1e-100)
        inverses = np.linalg.inv(curvatures + np.eye(len(penalty)) * (penalty + damping))
        return self._in_basis(lambda gradient: (inverses @ gradient.T[..., None])[..., 0].T)

    def _in_basis(self, inverse: Callable[[Array], Array]) -> Callable[[Array], Array]:
        basis, penalty = self._design.basis

        def of_gradient(gradient: Array) -> Array:
            gradient = basis.T @ gradient
            if self._d_out == 1:
                return np.asarray(basis @ inverse(gradient))
            # Adding the same to every class's weights changes only the penalty.
            common = gradient.mean(axis=1, keepdims=True)
            step = inverse(gradient - common)
            step += common / np.where(penalty > FLAT, penalty, np.inf) - step.mean(axis=1, keepdims=True)
            return np.asarray(basis @ step)

        return of_gradient


def _total(function: Callable[[Any], Array], items: Sequence[Any]) -> Array:
    return reduce(np.add, in_threads(function, items))
