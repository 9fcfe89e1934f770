"""Steers linear models whose curvature changes as they train: classifiers, and regression by MAE or Huber's loss."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.trainers.losses import loss_slopes, row_losses
from tercet.trainers.member import Steering
from tercet.trainers.metrics import probabilities

# An epoch that gains less than this share of the starting loss is the last.
LEAST_GAIN = 1e-10
# Curvatures below this share of the largest are left alone: one-hot sets and softmax have directions with none.
FLAT = 1e-11
SMALLEST_RESIDUAL = 1e-7


@dataclass(frozen=True, eq=False)
class Newton:
    """Preconditions by the inverse curvature, and halves the rate until the objective falls.

    For MAE and Huber's loss, the curvature is that of a parabola above the loss: reweighted least squares.
    """

    loss: str
    x: Array  # (n, d), with the intercept's column of ones last, which matches the layout of the weights
    y: Array
    shares: Array
    penalty: Array
    d_out: int

    def __call__(self, weights: Array) -> Steering:
        weights = weights.astype(np.float64)
        outputs = self.x @ weights.reshape(-1, self.d_out)
        slopes = self.shares[:, None] * loss_slopes(self.loss, outputs, self.y)
        gradient = (self.x.T @ slopes).ravel() + 2 * self.penalty * weights
        sizes = np.outer(self._sizes, self._sizes)
        values, vectors = np.linalg.eigh((self._curvature(outputs) + np.diag(2 * self.penalty)) / sizes)
        inverse = vectors * (np.abs(values) / (values**2 + (FLAT * values[-1]) ** 2)) @ vectors.T / sizes
        change = inverse @ gradient
        output_change = self.x @ change.reshape(-1, self.d_out)
        before = self._objective(outputs, weights)
        for rate in 0.5 ** np.arange(20):
            gain = before - self._objective(outputs - rate * output_change, weights - rate * change)
            if gain > -1e-14 * before:
                return Steering(float(rate), inverse, gain < LEAST_GAIN * self._starting_loss)
        return Steering(0.0, inverse, True)

    @cached_property
    def _sizes(self) -> Array:
        squares = np.repeat(np.einsum("n,nd,nd->d", self.shares, self.x, self.x), self.d_out) + self.penalty
        sizes: Array = np.sqrt(np.where(squares > 0, squares, 1))
        return sizes

    @cached_property
    def _starting_loss(self) -> float:
        level = self.y.mean() if self.loss in ("mae", "huber") else 0.0
        return self._objective(np.full((len(self.y), self.d_out), level), 0 * self.penalty)

    def _objective(self, outputs: Array, weights: Array) -> float:
        return float(self.shares @ row_losses(self.loss, outputs, self.y) + self.penalty @ weights**2)

    def _curvature(self, outputs: Array) -> Array:
        d, n_weights = self.x.shape[1], len(self.penalty)
        curvature, step = np.zeros((n_weights, n_weights)), block_rows(n_weights)
        for start in range(0, len(self.y), step):
            x, y, shares, own = (array[start : start + step] for array in (self.x, self.y, self.shares, outputs))
            if self.loss == "softmax":
                x = x * np.sqrt(shares)[:, None]
                spread = (x[:, :, None] * probabilities(own)[:, None, :]).reshape(len(x), n_weights)
                curvature -= spread.T @ spread
                within = (spread.T @ x).reshape(d, self.d_out, d)
                for index in range(self.d_out):
                    curvature[index :: self.d_out, index :: self.d_out] += within[:, index]
                continue
            if self.loss == "logistic":
                bend = probabilities(own).prod(axis=1)
            else:
                bend = 1 / np.maximum(np.abs(own[:, 0] - y), 1 if self.loss == "huber" else SMALLEST_RESIDUAL)
            x = x * np.sqrt(shares * bend)[:, None]
            curvature += x.T @ x
        return curvature
