"""Shifts and scales encoded columns, and the target, by their training rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array

ROUNDING = 1e-14  # a spread below this fraction of a column's size is a constant's rounding error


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
    methods: Array, mean: Array, deviation: Array, extremes: Callable[[], Array], centre: bool, soft_limit: float | None
) -> Scaling:
    """Each column by its own method. `extremes` gives (lowest, highest). Without `centre`, zero stays zero."""
    offset, scale = (mean, deviation) if centre else (0 * mean, np.hypot(mean, deviation))
    if (by_range := methods == "minmax").any():
        low, high = extremes()
        offset = np.where(by_range, low * centre, offset)
        scale = np.where(by_range, high - low if centre else np.maximum(-low, high), scale)
    scaled = methods != "none"
    varies = scale > ROUNDING * np.abs(mean)
    return Scaling(np.where(scaled, offset, 0.0), np.where(scaled & varies, scale, 1.0), soft_limit)
