"""Weighs the styles by their outputs on rows that they were not trained on."""

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.losses import loss_slopes, row_losses

MAX_CELLS = 2**17
# A style below this weight is not worth its place in the saved model.
LEAST_WEIGHT = 0.04


def blend(loss: str, outputs: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """Gives a centre and weights ≥ 0 for centre + Σ weightₛ · (outputsₛ − centre), from outputs (styles, rows, d_out).

    The weights need not add up to 1. Where there is little to learn they add up to less, and the model falls back
    towards predicting the same for every row.
    """
    from scipy.optimize import minimize

    centre = np.average(outputs.mean(axis=0), axis=0, weights=weight)
    step = -(-outputs[0].size // MAX_CELLS)
    spreads, y, shares = outputs[:, ::step] - centre, y[::step], weight[::step] / weight[::step].sum()
    unit = shares @ row_losses(loss, centre + spreads.mean(axis=0), y) or 1.0

    def objective(weights: Array) -> tuple[float, Array]:
        blended = centre + np.tensordot(weights, spreads, 1)
        slopes = shares[:, None] * loss_slopes(loss, blended, y)
        return shares @ row_losses(loss, blended, y) / unit, np.tensordot(spreads, slopes, 2) / unit

    even = np.full(len(outputs), 1 / len(outputs))
    weights = minimize(objective, even, jac=True, bounds=[(0, 1.2)] * len(even), tol=1e-10).x
    if weights.any():
        kept = np.where(weights >= min(LEAST_WEIGHT, weights.max()), weights, 0)
        weights = kept * weights.sum() / kept.sum()
    # Rounded, the weights are the same on every backend.
    return centre, weights.round(3)
