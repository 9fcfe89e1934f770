"""A trained model: all that prediction needs, in NumPy and float64, whatever backend trained it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from tercet.data_modules.encoding.background import Background
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Exposure
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array, ColumnType
from tercet.data_modules.threads import in_threads
from tercet.trainers.intervals import Interval
from tercet.trainers.metrics import Scorer
from tercet.trainers.shape import Shape, forward

# The rows that go through a network at once take about this many numbers, to stay in the cache.
FORWARD_CELLS = 2**17
COST_OF_COSINE, COST_OF_INPUT = 300, 60  # in multiplications


class ModelPart(Protocol):
    """Some members of a model, all of one kind: networks of one shape, boosted trees, or a user's own model."""

    @property
    def n_members(self) -> int: ...

    @property
    def cost(self) -> float:
        """About how many multiplications a row takes."""

    def outputs(self, x: Array) -> Array:
        """(members, rows, d_out) of encoded and scaled rows."""

    def select(self, members: Array) -> "ModelPart":
        """With only these of its members."""


@dataclass(frozen=True, eq=False)
class View:
    """The inputs of a network: (value − offset) · scale of some encoded columns.

    Where an input has a threshold, its value is 1 if the column lies above it, and else 0.
    """

    columns: Array
    thresholds: Array  # NaN for none
    offset: Array
    scale: Array

    def inputs(self, x: Array) -> Array:
        inputs, cuts = x.take(self.columns, axis=1), np.flatnonzero(~np.isnan(self.thresholds))
        inputs[:, cuts] = inputs[:, cuts] > self.thresholds[cuts]
        inputs -= self.offset.astype(x.dtype)
        inputs *= self.scale.astype(x.dtype)
        return inputs


@dataclass(frozen=True, eq=False)
class Networks:
    """Networks of one shape. A linear model is one without hidden layers."""

    shape: Shape
    weights: Array  # (members, P)
    view: View | None = None

    @property
    def n_members(self) -> int:
        return len(self.weights)

    @property
    def cost(self) -> float:
        shape = self.shape
        return self.n_members * (shape.n_weights + COST_OF_COSINE * shape.n_embedded * shape.n_frequencies)

    @cached_property
    def _exact_weights(self) -> Array:
        return self.weights.astype(np.float64)

    def select(self, members: Array) -> "Networks":
        return replace(self, weights=self.weights[members])

    def outputs(self, x: Array) -> Array:
        if self.shape.is_linear:
            return forward(self.shape, self._exact_weights, x)
        members = self.weights if x.dtype == self.weights.dtype else self._exact_weights

        def of_piece(piece: Array) -> Array:
            inputs = self.view.inputs(piece) if self.view else piece
            return np.array([forward(self.shape, weights, inputs) for weights in members])

        pieces = np.array_split(x, -(-len(x) * max(self.shape.widths) // FORWARD_CELLS))
        return np.concatenate(list(in_threads(of_piece, pieces)), axis=1)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Encodes rows, scales them, and blends the outputs of its parts' members."""

    types: Mapping[str, ColumnType]  # of every column of the training table
    ranges: Mapping[str, tuple[float, float]]  # of numbers, and of dates in days, in training
    weight_column: str | None
    encoder: Encoder
    scaling: Scaling | None  # a linear model has none: its weights are in the table's units
    parts: tuple[ModelPart, ...]
    scorer: Scorer
    target_scaling: Scaling | None = None  # undone on each member's outputs
    blend: Array | None = None  # each member's weight; they add up to 1, and are equal by default
    interval: Interval | None = None
    background: Background | None = None  # models of format 1 have none

    def with_threshold(self, threshold: float) -> "Predictor":
        return replace(self, scorer=self.scorer.with_threshold(threshold))

    @property
    def d_out(self) -> int:
        return self.scorer.target.d_out

    @property
    def cost(self) -> float:
        """About how many multiplications a row takes."""
        return sum(part.cost for part in self.parts) + COST_OF_INPUT * len(self.encoder.names)

    @cached_property
    def member_weights(self) -> Array:
        n_members = sum(part.n_members for part in self.parts)
        return np.full(n_members, 1 / n_members) if self.blend is None else self.blend

    @property
    def line(self) -> Networks | None:
        """The one part of a linear model."""
        part = self.parts[0]
        return part if isinstance(part, Networks) and part.shape.is_linear else None

    @property
    def exposure_column(self) -> str | None:
        last = self.encoder.features[-1]
        return last.column if isinstance(last, Exposure) else None

    def member_outputs(self, x: Array, dtype: str = "float64") -> Array:
        """(members, rows, d_out) of encoded rows."""
        x, log_exposure = (x[:, :-1], x[:, -1:]) if self.exposure_column else (x, None)
        if self.scaling is not None:
            x = np.ascontiguousarray(self.scaling.apply(x), dtype)
        by_part = [part.outputs(x) for part in self.parts]
        outputs = by_part[0] if len(by_part) == 1 else np.concatenate(by_part)
        outputs = self.target_scaling.undo(outputs) if self.target_scaling else outputs
        return outputs if log_exposure is None else outputs + log_exposure

    def blended(self, by_member: Array) -> Array:
        outputs: Array = by_member[0] if len(by_member) == 1 else np.einsum("m,mnd->nd", self.member_weights, by_member)
        return outputs

    def outputs(self, x: Array) -> Array:
        """(rows, d_out): values or logits."""
        return self.blended(self.member_outputs(x))

    def quick_outputs(self, x: Array) -> Array:
        """For estimates. Members whose outputs are on the scale of training lose little in float32."""
        return self.blended(self.member_outputs(x, "float32" if self.target_scaling else "float64"))
