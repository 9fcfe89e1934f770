"""The curvature of a linear model's objective, and the Newton step that it gives. Weights are (D, d_out) matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads

# Curvatures below this share of the largest are left alone: one-hot sets have directions with none.
FLAT = 1e-11
MAX_DECOMPOSED = 200
DAMPING = 1e-9
MAX_ROUNDS = 200
# Each output's own curvature is always worked out below this many multiplications, and never above this many cells.
CHEAP_WORK, MAX_CELLS = 1e9, 2**25


@dataclass(frozen=True, eq=False)
class Block:
    """A few rows, which stay in the cache."""

    x: Array
    y: Array
    shares: Array  # of the whole loss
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

    blocks: Sequence[Block]
    penalty: Array  # (D, 1)

    @cached_property
    def products(self) -> Array:
        return _total(lambda block: block.products(block.shares), self.blocks)

    @cached_property
    def sizes(self) -> Array:
        """(D, D): about how large each curvature is, whatever the columns' units."""
        squares = _total(lambda block: np.einsum("n,nd,nd->d", block.shares, block.x, block.x), self.blocks)
        squares = np.append(squares, [1.0] * self.blocks[0].intercept)
        sizes = np.sqrt(np.where(squares > 0, squares, 1) + self.penalty[:, 0])
        return np.outer(sizes, sizes)

    def invert(self, products: Array) -> Array:
        """With the penalty's curvature, and only where it is not flat. A large one is damped, which is much faster."""
        curvature = (products + np.diag(2 * self.penalty[:, 0])) / self.sizes
        if len(curvature) <= MAX_DECOMPOSED:
            values, vectors = np.linalg.eigh(curvature)
            inverse = vectors * (np.abs(values) / (values**2 + (FLAT * values[-1]) ** 2 + 1e-300)) @ vectors.T
        else:
            curvature[np.diag_indices_from(curvature)] += DAMPING * curvature.diagonal().max()
            inverse = np.linalg.inv(curvature)
        return np.asarray(inverse / self.sizes)


class Curvature:
    """At one point. `bends` are each block's (rows, d_out): the second derivatives, or the classes' probabilities."""

    def __init__(self, design: Design, bends: Sequence[Array]) -> None:
        self._design, self._pieces, self._d_out = (
            design,
            list(zip(design.blocks, bends, strict=True)),
            bends[0].shape[1],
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
        def of_piece(piece: tuple[Block, Array]) -> Array:
            block, bends = piece
            change = block.outputs(direction)
            change *= bends
            if self._d_out > 1:
                change -= bends * change.sum(axis=1, keepdims=True)
            change *= block.shares[:, None]
            return block.gradient(change)

        return np.asarray(_total(of_piece, self._pieces) + 2 * self._design.penalty * direction)

    def _row_weights(self, piece: tuple[Block, Array]) -> Array:
        """(rows, d_out): the curvature of each output by itself."""
        block, bends = piece
        weights: Array = block.shares[:, None] * (bends * (1 - bends) if self._d_out > 1 else bends)
        return weights

    def _shared_inverse(self) -> Callable[[Array], Array]:
        """As if all rows bent alike."""
        means = _total(lambda piece: self._row_weights(piece).sum(axis=0), self._pieces) + 1e-100
        inverse = self._design.invert(means.mean() * self._design.products)
        return self._around_classes(lambda gradient: inverse @ gradient * (means.mean() / means))

    def _own_inverses(self) -> Callable[[Array], Array]:
        """As if the classes did not pull at each other. For one output, this is exact."""

        def of_piece(piece: tuple[Block, Array]) -> Array:
            return np.array([piece[0].products(weight) for weight in self._row_weights(piece).T])

        inverses = np.array([self._design.invert(products) for products in _total(of_piece, self._pieces)])
        return self._around_classes(lambda gradient: (inverses @ gradient.T[..., None])[..., 0].T)

    def _around_classes(self, inverse: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """Adding the same to every class's weights changes only the penalty."""
        penalty = np.where(self._design.penalty > 0, self._design.penalty, np.inf)

        def of_classes(gradient: Array) -> Array:
            common = gradient.mean(axis=1, keepdims=True)
            step = inverse(gradient - common)
            return np.asarray(step - step.mean(axis=1, keepdims=True) + common / (2 * penalty))

        return of_classes if self._d_out > 1 else inverse


def _total(function: Callable[[Any], Array], items: Sequence[Any]) -> Array:
    return reduce(np.add, in_threads(function, items))
