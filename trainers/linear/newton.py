"""Steers linear models whose curvature changes as they train: classifiers, and regression by MAE or Huber's loss."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tercet.data_modules.matrix import Rows
from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.losses import loss_slopes, row_losses
from tercet.trainers.member import Steering
from tercet.trainers.metrics import probabilities
from tercet.trainers.shape import Shape, forward

# An epoch that gains less than this share of the starting loss is the last.
LEAST_GAIN = 1e-10
# Curvatures below this share of the largest are left alone: one-hot sets and softmax have directions with none.
FLAT = 1e-11
SMALLEST_RESIDUAL = 1e-7
MAX_DECOMPOSED = 500
DAMPING = 1e-9


@dataclass(frozen=True)
class _Block:
    x: Array
    y: Array
    shares: Array  # of the whole loss


class Newton:
    """Preconditions by the inverse curvature, and halves the rate until the objective falls.

    For MAE and Huber's loss, the curvature is that of a parabola above the loss: reweighted least squares.
    """

    def __init__(self, loss: str, shape: Shape, rows: Rows, shares: Array, penalty: Array) -> None:
        self._loss, self._shape, self._penalty = loss, shape, penalty
        step = block_rows(4 * shape.n_weights)
        spans = (slice(start, start + step) for start in range(0, len(shares), step))
        self._blocks = [_Block(rows.x[span], rows.y[span], shares[span]) for span in spans]
        squares = np.append(np.einsum("n,nd,nd->d", shares, rows.x, rows.x), [1.0] * shape.intercept)
        sizes = np.sqrt(np.repeat(np.where(squares > 0, squares, 1), shape.d_out) + penalty)
        self._sizes = np.outer(sizes, sizes)
        level = np.full((1, shape.d_out), shares @ rows.y if loss in ("mae", "huber") else 0.0)
        self._least_gain = LEAST_GAIN * float(shares @ row_losses(loss, level, rows.y))

    def __call__(self, weights: Array) -> Steering:
        weights = weights.astype(np.float64)
        before, gradient = self._penalty @ weights**2, 2 * self._penalty * weights
        curvature = np.diag(2 * self._penalty)
        for loss, slopes, bends in in_threads(partial(self._derivatives, weights), self._blocks):
            before, gradient, curvature = before + loss, gradient + slopes, curvature + bends
        inverse = _invert(curvature / self._sizes) / self._sizes
        for rate in 0.5 ** np.arange(20):
            after = weights - rate * (inverse @ gradient)
            gain = before - self._penalty @ after**2 - sum(in_threads(partial(self._loss_of, after), self._blocks))
            if gain > -1e-14 * before:
                return Steering(float(rate), inverse, gain < self._least_gain)
        return Steering(0.0, inverse, True)

    def _loss_of(self, weights: Array, block: _Block) -> float:
        return float(block.shares @ row_losses(self._loss, forward(self._shape, weights, block.x), block.y))

    def _derivatives(self, weights: Array, block: _Block) -> tuple[float, Array, Array]:
        """The block's part of the loss, its gradient and its curvature."""
        shape, outputs = self._shape, forward(self._shape, weights, block.x)
        slopes = block.shares[:, None] * loss_slopes(self._loss, outputs, block.y)
        gradient = np.append(block.x.T @ slopes, slopes.sum(axis=0))[: shape.n_weights]
        if self._loss == "logistic":
            odds = np.exp(-np.abs(outputs[:, 0]))
            bend = odds / (1 + odds) ** 2
        elif self._loss == "softmax":
            bend = 1
        else:
            bend = 1 / np.maximum(np.abs(outputs[:, 0] - block.y), 1 if self._loss == "huber" else SMALLEST_RESIDUAL)
        # With the intercept's column last, the columns match the layout of the weights.
        x, root = np.empty((len(block.y), shape.d_in + shape.intercept)), np.sqrt(block.shares * bend)[:, None]
        np.multiply(block.x, root, out=x[:, : shape.d_in])
        x[:, shape.d_in :] = root
        curvature = _softmax_curvature(x, probabilities(outputs)) if self._loss == "softmax" else x.T @ x
        return float(block.shares @ row_losses(self._loss, outputs, block.y)), gradient, curvature


def _invert(curvature: Array) -> Array:
    """Where it is not flat. A large one is damped instead, which is less exact and twenty times faster."""
    if len(curvature) <= MAX_DECOMPOSED:
        values, vectors = np.linalg.eigh(curvature)
        return np.asarray(vectors * (np.abs(values) / (values**2 + (FLAT * values[-1]) ** 2)) @ vectors.T)
    from scipy.linalg import inv

    curvature[np.diag_indices_from(curvature)] += DAMPING * curvature.diagonal().max()
    return np.asarray(inv(curvature, overwrite_a=True, check_finite=False))


def _softmax_curvature(x: Array, shares: Array) -> Array:
    d, n_classes = x.shape[1], shares.shape[1]
    spread = (x[:, :, None] * shares[:, None, :]).reshape(len(x), d * n_classes)
    curvature: Array = -(spread.T @ spread)
    within = (spread.T @ x).reshape(d, n_classes, d)
    for index in range(n_classes):
        curvature[index::n_classes, index::n_classes] += within[:, index]
    return curvature
