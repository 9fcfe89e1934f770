"""A trained model: all that prediction needs, whatever backend trained it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.encoding.background import Background
from tercet.data_modules.encoding.dates import SECONDS_PER_DAY
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Exposure
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.forecasting.forecast import Forecast
from tercet.data_modules.splits import as_times
from tercet.data_modules.table import Array, ColumnType, Values
from tercet.data_modules.threads import in_threads
from tercet.trainers.intervals import AdaptiveInterval, ClassicalInterval, ConformalInterval, Interval
from tercet.trainers.metrics import Scorer
from tercet.trainers.shape import Shape, forward

# The rows that go through a network at once take about this many numbers, to stay in the cache.
FORWARD_CELLS = 2**18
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
        inputs, cuts = x[:, self.columns], np.flatnonzero(~np.isnan(self.thresholds))
        inputs[:, cuts] = inputs[:, cuts] > self.thresholds[cuts]
        inputs -= self.offset.astype(x.dtype)
        inputs *= self.scale.astype(x.dtype)
        return inputs


@dataclass(frozen=True, eq=False)
class Networks:
    """Networks of one shape, computed in the precision of their weights. A linear model has no hidden layers."""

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

    def select(self, members: Array) -> "Networks":
        return replace(self, weights=self.weights[members])

    def outputs(self, x: Array) -> Array:
        if self.shape.is_linear:
            return forward(self.shape, self.weights, x)
        member_outputs = forward
        if self.weights.dtype == np.float32:
            from tercet.trainers.backends.numpy.single_precision import network_outputs  # brings numba

            member_outputs = network_outputs

        def predict_piece(piece: Array) -> Array:
            inputs = self.view.inputs(piece) if self.view else piece
            return np.array([member_outputs(self.shape, weights, inputs) for weights in self.weights])

        pieces = np.array_split(x, -(-len(x) * max(self.shape.widths) // FORWARD_CELLS))
        return np.concatenate(list(in_threads(predict_piece, pieces)), axis=1)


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
    limits: tuple[float | None, float | None] = (None, None)  # of the target, which an adaptive interval never passes
    time_column: str | None = None  # that of `data.time`, if the model reads it

    def with_target(self, target: Target) -> "Predictor":
        return replace(self, scorer=replace(self.scorer, target=target))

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

    @cached_property
    def forecast(self) -> Forecast | None:
        return next((feature for feature in self.encoder.features if isinstance(feature, Forecast)), None)

    @property
    def n_inputs(self) -> int:
        """The encoded columns that the parts read. After them come a forecast's two, and then the log exposure."""
        return len(self.encoder.names) - 2 * bool(self.forecast) - bool(self.exposure_column)

    def member_outputs(self, x: Array) -> Array:
        """(members, rows, d_out) of encoded rows."""
        x, rest = x[:, : self.n_inputs], x[:, self.n_inputs :]
        if self.scaling is not None:
            x = self.scaling.apply(x)
        by_part = [part.outputs(x) for part in self.parts]
        outputs = by_part[0] if len(by_part) == 1 else np.concatenate(by_part)
        outputs = self.target_scaling.undo(outputs) if self.target_scaling else outputs
        if self.forecast:
            outputs = rest[:, :1] + rest[:, 1:2] * outputs
        return outputs + rest[:, -1:] if self.exposure_column else outputs

    def blended(self, by_member: Array) -> Array:
        outputs: Array = by_member[0] if len(by_member) == 1 else np.einsum("m,mnd->nd", self.member_weights, by_member)
        return outputs

    def outputs(self, x: Array) -> Array:
        """(rows, d_out): values or logits."""
        return self.blended(self.member_outputs(x))

    def time_ahead(self, columns: Mapping[str, Values]) -> Array:
        """How far each row lies after the last time of training, in seconds for dates. Otherwise 0."""
        if self.time_column is None:
            return np.zeros(1)
        unit = SECONDS_PER_DAY if self.types[self.time_column].kind == "date" else 1
        times, last = as_times(np.asarray(columns[self.time_column])), self.ranges[self.time_column][1]
        ahead: Array = np.fmax(times - last * unit, 0)
        return ahead

    def error_units(self, x: Array, centres: Array) -> Array:
        """What makes the errors of large and small series alike, on the scale of intervals."""
        if not self.forecast:
            return np.ones(len(x))
        is_power_scale = self.scorer.target.variance_power not in (None, 2)
        return centres if is_power_scale else x[:, self.n_inputs + 1]

    def bounds(self, columns: Mapping[str, Values], x: Array, by_member: Array, level: float) -> Array:
        """(2, rows): the interval's ends in the table's units, from the rows, their encoding and `member_outputs`."""
        target = self.scorer.target
        centres = target.to_interval_scale(self.blended(by_member)[:, 0])
        match self.interval:
            case ClassicalInterval():
                weight = columns.get(self.weight_column or "")
                ends = self.interval.bounds(x, centres, None if weight is None else np.asarray(weight), level)
            case ConformalInterval():
                ends = self.interval.bounds(by_member[..., 0], level)
            case AdaptiveInterval():
                ends = self.interval.bounds(x, centres, self.error_units(x, centres), self.time_ahead(columns), level)
            case _:
                raise ValueError("The model has no interval.")
        bounds = target.from_interval_scale(np.array(ends))
        return bounds if self.limits == (None, None) else np.clip(bounds, *self.limits)
