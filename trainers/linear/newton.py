"""Steers linear models whose curvature changes as they train: classifiers, and regression by MAE or Huber's loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.linear.curvature import Curvature, Design, RowBlock
from tercet.trainers.losses import Loss, softmax
from tercet.trainers.member import Steering
from tercet.trainers.shape import Shape

# An epoch that gains less than this share of the starting loss is the last. A classifier's would next gain its square.
LEAST_GAIN, LEAST_GAIN_OF_CLASSIFIER = 1e-10, 1e-9
SATURATED = 1e-14
ROUNDING = 1e-17
MIN_RATE, MAX_RATE = 1e-6, 3


@dataclass(frozen=True)
class NewtonStep:
    direction: Array  # to be subtracted from the weights, `rate` times
    slope: float  # how fast the objective falls along it
    rate: float
    arrived: bool
    largest_change: Callable[[], float]  # at rate 1, of any output that still bends the loss


class Newton:
    """Finds Newton's direction from the weights alone, and a rate at which the objective falls.

    For MAE and Huber's loss, the curvature is that of a parabola above the loss: reweighted least squares.
    """

    def __init__(self, loss: Loss, shape: Shape, rows: Rows, row_weights: Array, penalty: Array) -> None:
        self._loss, self._d_out = loss, shape.d_out
        size = block_rows(4 * shape.d_in)
        spans = (slice(start, start + size) for start in range(0, len(row_weights), size))
        blocks = [RowBlock(rows.x[span], rows.y[span], row_weights[span], shape.intercept) for span in spans]
        self._design = Design(blocks, penalty.reshape(-1, shape.d_out)[:, :1])
        if not loss.for_classes:
            self._unit = float(row_weights @ loss.values(np.array([[row_weights @ rows.y]]), rows.y))
        else:
            self._unit = math.log(max(shape.d_out, 2))

    def __call__(self, weights: Array) -> Steering:
        step = self.step(weights)
        return Steering(step.rate, step.direction / math.sqrt(step.slope or math.inf), step.arrived)

    def step(self, weights: Array) -> NewtonStep:
        design, weights = self._design, weights.astype(np.float64).reshape(-1, self._d_out)
        outputs, losses, gradients, second_derivatives = zip(
            *in_threads(partial(self._derivatives, weights), design.blocks), strict=True
        )
        before = sum(losses) + np.sum(design.penalty * weights**2)
        gradient = sum(gradients) + 2 * design.penalty * weights
        direction = Curvature(design, second_derivatives).solve(gradient, self._tolerance)
        slope = max(float(np.vdot(gradient, direction)), 0.0)
        changes = list(in_threads(lambda block: block.outputs(direction), design.blocks))

        def gain_at(rate: float) -> float:
            losses = in_threads(partial(self._loss_after, rate), zip(design.blocks, outputs, changes, strict=True))
            return float(before - sum(losses) - np.sum(design.penalty * (weights - rate * direction) ** 2))

        rate, gain = _choose_rate(gain_at, slope, 1e-14 * before)
        arrived = gain < (LEAST_GAIN_OF_CLASSIFIER if self._loss.for_classes else LEAST_GAIN) * self._unit
        if arrived and self._loss.for_classes and before > 1.001 * self._unit:
            # A start with enormous logits has no curvature to follow. Weights of zero are better, and have some.
            direction, slope, rate, arrived = weights, float(np.vdot(gradient, weights)), 1.0, False

        def largest_change() -> float:
            # The logit of a far outlier swings with the slightest step, long after it has ceased to count.
            counted = (
                change[second * (1 - second) > SATURATED]
                for change, second in zip(changes, second_derivatives, strict=True)
            )
            return max(float(np.abs(change).max(initial=0)) for change in counted)

        return NewtonStep(direction.ravel(), slope, rate, arrived, largest_change)

    def _tolerance(self, gain: float) -> float:
        """Far from the optimum, a rough step is as good as an exact one."""
        return max(gain * min(0.02, gain / self._unit), ROUNDING * self._unit)

    def _loss_after(self, rate: float, piece: tuple[RowBlock, Array, Array]) -> float:
        block, outputs, change = piece
        return float(block.row_weights @ self._loss.values(outputs - rate * change, block.y))

    def _derivatives(self, weights: Array, block: RowBlock) -> tuple[Array, float, Array, Array]:
        """The block's outputs, its part of the loss and of the gradient, and its second derivatives."""
        outputs = block.outputs(weights)
        slopes = self._loss.first_derivatives(outputs, block.y)
        second_derivatives = softmax(outputs) if self._d_out > 1 else self._loss.curvatures(outputs, block.y)
        loss = float(block.row_weights @ self._loss.values(outputs, block.y))
        return outputs, loss, block.gradient(block.row_weights[:, None] * slopes), second_derivatives


def _choose_rate(gain_at: Callable[[float], float], slope: float, rounding: float) -> tuple[float, float]:
    """And its gain. On a parabola, rate 1 gains half the slope; where it gains more, the floor lies further on."""
    rate, gain = 1.0, gain_at(1.0)
    if gain > 0.54 * slope + 1e6 * rounding:
        while rate < MAX_RATE and (more := gain_at(1.5 * rate)) > gain:
            rate, gain = 1.5 * rate, more
    while not gain > -rounding:
        if (rate := rate / 2) < MIN_RATE:
            return 0.0, 0.0
        gain = gain_at(rate)
    return rate, gain
