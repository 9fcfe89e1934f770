"""Shifts and scales encoded columns, and the target, by their training rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array


@dataclass(frozen=True)
class Scaling:
    """z = (x − offset) / scale; with a `soft_limit` L, then z / √(1 + (z/L)²), which tames outliers."""

    offset: Array
    scale: Array
    soft_limit: float | None = None

    def apply(self, x: Array) -> Array:
        z: Array = (x - self.offset) / self.scale
        if self.soft_limit is not None:
            z /= np.sqrt(1 + (z / self.soft_limit) ** 2)
        return z

    def undo(self, z: Array) -> Array:
        x: Array = z * self.scale + self.offset
        return x


def fit_scaling(
    method: str, chosen: Array, mean: Array, deviation: Array, extremes: Callable[[], Array], centre: bool
) -> Scaling:
    """Of the `chosen` columns. `extremes` gives (lowest, highest). Without `centre`, zero stays zero."""
    if method == "minmax":
        low, high = extremes()
        offset, scale = (low, high - low) if centre else (0 * low, np.maximum(-low, high))
    else:
        offset, scale = (mean, deviation) if centre else (0 * mean, np.hypot(mean, deviation))
    chosen = chosen & (method != "none")
    # The spread of a constant is rounding error.
    return Scaling(np.where(chosen, offset, 0.0), np.where(chosen & (scale > 1e-14 * np.abs(mean)), scale, 1.0))
