"""A trained model: all that prediction needs, in NumPy and float64, whatever backend trained it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array, ColumnType
from tercet.data_modules.threads import in_threads
from tercet.trainers.intervals import Interval
from tercet.trainers.metrics import Scorer
from tercet.trainers.shape import Shape, forward

# The rows that go through a network at once take about this many numbers, to stay in the cache.
FORWARD_CELLS = 2**17


@dataclass(frozen=True)
class CutIndicators:
    """Indicators of scaled columns lying above thresholds. They enter the network before the embedded columns."""

    columns: Array
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Predictor:
    types: Mapping[str, ColumnType]  # of every column of the training table
    ranges: Mapping[str, tuple[float, float]]  # of numbers, and of dates in days, in training
    weight_column: str | None
    encoder: Encoder
    scaling: Scaling | None  # a linear model has none: its weights are in the table's units
    shape: Shape
    weights: Array  # (members, P); the last layer gives the target unscaled
    scorer: Scorer
    interval: Interval | None = None
    steps: CutIndicators | None = None

    @cached_property
    def _exact_weights(self) -> Array:
        return self.weights.astype(np.float64)

    def member_outputs(self, x: Array) -> Array:
        """(members, rows, d_out) of encoded rows."""
        if self.scaling is None:
            return forward(self.shape, self._exact_weights, x)
        x = np.ascontiguousarray(self.scaling.apply(x))
        if self.steps:
            d_plain = x.shape[1] - self.shape.n_embedded
            x = np.hstack([x[:, :d_plain], x[:, self.steps.columns] > self.steps.thresholds, x[:, d_plain:]])
        pieces = np.array_split(x, -(-len(x) * max(self.shape.widths) // FORWARD_CELLS))

        def of_piece(piece: Array) -> Array:
            return np.array([forward(self.shape, own, piece) for own in self._exact_weights])

        return np.concatenate(list(in_threads(of_piece, pieces)), axis=1)

    def outputs(self, x: Array) -> Array:
        """(rows, d_out): the mean of the members' values or logits."""
        outputs = self.member_outputs(x)
        mean: Array = outputs[0] if len(outputs) == 1 else outputs.mean(axis=0)
        return mean
