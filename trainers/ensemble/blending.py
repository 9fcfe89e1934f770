"""Weighs the styles by their outputs on rows that they were not trained on."""

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.losses import Loss

MAX_CELLS = 2**17
MOST_IN_ONE_FOLD = 0.8  # of the rows of a class
# A style below this weight is not worth its place in the saved model.
LEAST_WEIGHT = 0.04
# Each member kept its best epoch on these very rows. On pure noise, that gains about this much χ² in each fold.
CHANCE_PER_FOLD = 3.0
# A few rows that happen to be separable must not make the model sure of itself. It takes many to double its logits.
CAUTION, ROWS_TO_DOUBLE = 2.0, 10_000


def blend(loss: Loss, outputs: Array, y: Array, weight: Array, folds: Array) -> tuple[Array, Array]:
    """Gives a centre and weights ≥ 0 for centre + Σ weightₛ · (outputsₛ − centre), from outputs (styles, rows, d_out).

    The weights need not add up to 1. Where there is little to learn they add up to less, and the model falls back
    towards predicting the same for every row.
    """
    from scipy.optimize import minimize

    d_out = outputs.shape[-1]
    # Half a row more of each class keeps a rare one from being ruled out.
    classes = np.arange(max(d_out, 2) * loss.for_classes)
    centre = loss.best_constant(np.append(y, classes), np.append(weight, 0 * classes + weight.mean() / 2), d_out)
    if loss.for_classes:
        weight = weight * _could_be_learned(y.astype(np.intp), folds)
    step = -(-outputs[0].size // MAX_CELLS)
    spreads, y, row_weights = outputs[:, ::step] - centre, y[::step], weight[::step] / weight[::step].sum()
    # In these units, a change of the loss is one of χ².
    noise = 0.5 if loss.for_classes else (loss.values(centre + spreads, y) @ row_weights).min() or 1.0
    row_weights = row_weights * len(y) / noise

    def objective(weights: Array) -> tuple[float, Array]:
        blended = centre + np.tensordot(weights, spreads, 1)
        gradient = np.tensordot(spreads, row_weights[:, None] * loss.first_derivatives(blended, y), 2)
        value = row_weights @ loss.values(blended, y) + CAUTION * weights.sum() ** 2
        return value, gradient + 2 * CAUTION * weights.sum()

    even = np.full(len(outputs), 1 / len(outputs))
    weights = minimize(objective, even, jac=True, bounds=[(0, None)] * len(even), tol=1e-12).x
    chance = CHANCE_PER_FOLD * (folds.max() + 1)
    gain = objective(0 * weights)[0] - objective(weights)[0]
    if gain <= chance:
        return centre, 0 * weights
    kept = np.where(weights >= min(LEAST_WEIGHT, weights.max()), weights, 0)
    total = min(weights.sum() * (1 - (chance / gain) ** 2), 1.1 + min(len(y) / ROWS_TO_DOUBLE, 0.9))
    # Rounded, the weights are the same on every backend.
    return centre, (kept * total / kept.sum()).round(3)


def balancing_shift(loss: Loss, outputs: Array, y: Array, weight: Array) -> float:
    """Under a log link, it makes the predictions add up to the targets. Early stops and blending lower their sum."""
    if loss.link != "log":
        return 0.0
    return float((loss.best_constant(y, weight) - loss.best_constant(np.exp(outputs[:, 0]), weight))[0])


def _could_be_learned(classes: Array, folds: Array) -> Array:
    """A mask. A class that appears late lies in one fold of times, so it says nothing about that fold's members."""
    counts = np.zeros((classes.max() + 1, folds.max() + 1))
    np.add.at(counts, (classes, folds), 1)
    is_spread: Array = (counts <= MOST_IN_ONE_FOLD * counts.sum(axis=1, keepdims=True))[classes, folds]
    return is_spread | ~is_spread.any()
