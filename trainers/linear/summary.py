"""All that least squares needs to know of any number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.linear.matrices import triangular_factor


@dataclass(frozen=True, eq=False)
class Summary:
    """Of the table [X y]: root.T @ root is the weighted cross-product of its centred columns."""

    n_rows: int
    weight: float
    mean: Array  # (d + 1,)
    root: Array  # (at most d + 1, d + 1)

    @staticmethod
    def from_table(table: Array, weight: Array | None) -> "Summary":
        """Overwrites `table`."""
        total, mean = centre_in_place(table, weight)
        return Summary(len(table), total, mean, triangular_factor(table))

    @staticmethod
    def merge(parts: Sequence["Summary"]) -> "Summary":
        if len(parts) == 1:
            return parts[0]
        weights, means = np.array([part.weight for part in parts]), np.array([part.mean for part in parts])
        mean = means[0] + weights @ (means - means[0]) / weights.sum()
        stacked = np.concatenate([*(part.root for part in parts), np.sqrt(weights)[:, None] * (means - mean)])
        return Summary(sum(part.n_rows for part in parts), float(weights.sum()), mean, triangular_factor(stacked))

    @property
    def deviation(self) -> Array:
        deviation: Array = np.linalg.norm(self.root, axis=0) / np.sqrt(self.weight)
        return deviation

    def root_about(self, centred: bool) -> Array:
        """A root of the cross-product about the mean, or else about zero."""
        return self.root if centred else np.vstack([self.root, np.sqrt(self.weight) * self.mean])

    def squared_error(self, coefficients: Array, intercept: Array | float) -> Array:
        """The weighted sum of squared residuals, for coefficients (d,) or (d, models)."""
        within = np.square((self.root[:, :-1] @ coefficients).T - self.root[:, -1]).sum(axis=-1)
        error: Array = within + self.weight * np.square(self.mean[:-1] @ coefficients + intercept - self.mean[-1])
        return error

    @property
    def spread(self) -> Array:
        """The rows mean ± spread have the mean squared error and gradient of the whole table, for any weights."""
        spread: Array = np.sqrt(len(self.root) / self.weight) * self.root
        return spread


def centre_in_place(table: Array, weight: Array | None) -> tuple[float, Array]:
    """Centres the columns and multiplies each row by the root of its weight. Gives the total weight and the mean."""
    row_weights = np.full(len(table), 1 / len(table)) if weight is None else weight / weight.sum()
    # Measured from the first row, a large common offset costs no digits and a constant becomes exactly zero.
    origin = table[0].copy()
    table -= origin
    mean = row_weights @ table
    table -= mean
    if weight is not None:
        table *= np.sqrt(weight)[:, None]
    return float(len(table) if weight is None else weight.sum()), origin + mean
