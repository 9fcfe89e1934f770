"""Minimises a quadratic plus an L1 penalty, with exact zeros, by an active set (Osborne and others, 2000)."""

import numpy as np

from tercet.data_modules.table import Array

# Keeps collinear columns solvable. It only shortens steps, so it does not move the optimum.
DAMPING = 1e-11
TOLERANCE = 1e-13
MAX_STEPS_PER_WEIGHT = 50


def minimise_quadratic(hessian: Array, linear: Array, l1: Array, start: Array) -> Array:
    """The w with the least w · hessian · w / 2 − linear · w + l1 · |w|. A near `start` saves steps."""
    sizes = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    hessian, linear, l1, weights = hessian / sizes / sizes[:, None], linear / sizes, l1 / sizes, start * sizes

    def value(candidate: Array) -> float:
        return float(candidate @ (hessian @ candidate / 2 - linear) + l1 @ np.abs(candidate))

    may_enter = True
    for _ in range(MAX_STEPS_PER_WEIGHT * len(weights)):
        gradient = hessian @ weights - linear
        tolerance = TOLERANCE * (np.abs(linear).max() + np.abs(weights).max())
        entering = (weights == 0) & (np.abs(gradient) > l1 + tolerance) & may_enter
        signs = np.where(entering, -np.sign(gradient), np.sign(weights))
        slope = np.where(signs != 0, gradient + l1 * signs, 0)
        if np.abs(slope).max() <= tolerance:
            if may_enter:
                break
            may_enter = True
            continue
        # A weight that would enter against its sign stays out, and the step is found again without it.
        while (wrong := entering & ((step := _newton_step(hessian, slope, signs != 0)) * signs * l1 < 0)).any():
            signs[wrong] = 0
        crossing = (l1 > 0) & (weights * (weights + step) < 0)
        if may_enter := not crossing.any():
            weights = weights + step
            continue
        # Stop where the first weight reaches zero, unless it is better to stop them all there.
        reach = np.where(crossing, -weights / np.where(crossing, step, 1), 1)
        first = np.where(reach == reach.min(), 0, weights + reach.min() * step)
        weights = min(first, np.where(crossing, 0, weights + step), key=value)
    return np.asarray(weights / sizes)


def _newton_step(hessian: Array, slope: Array, active: Array) -> Array:
    step = np.zeros(len(slope))
    step[active] = -np.linalg.solve(hessian[np.ix_(active, active)] + DAMPING * np.eye(active.sum()), slope[active])
    return step
