"""The losses for kernels. A kernel cannot take a Python object, so it gets the loss's number and its parameter."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled
from tercet.trainers.backends.numpy.functions import flush
from tercet.trainers.losses import LOSSES, ElementwiseLoss, Loss, Softmax

ELEMENTWISE = [kind for kind in LOSSES.values() if issubclass(kind, ElementwiseLoss)]
SOFTMAX = -1


class NumberedLoss(NamedTuple):
    number: int  # its place in ELEMENTWISE, or SOFTMAX
    parameter: float


def number_loss(loss: Loss) -> NumberedLoss:
    if isinstance(loss, Softmax):
        return NumberedLoss(SOFTMAX, 0.0)
    if not isinstance(loss, ElementwiseLoss) or type(loss) not in ELEMENTWISE:
        raise NotImplementedError(f"The NumPy backend cannot compute the loss {loss!r}.")
    return NumberedLoss(ELEMENTWISE.index(type(loss)), loss.parameter)


def _switch(kinds: Sequence[type[ElementwiseLoss]]) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the value and derivative of the loss at some place in `kinds`: a chain of `if`s."""
    formula, derivative = compiled(kinds[0].formula), compiled(kinds[0].derivative)

    @compiled
    def first(place: int, output: float, y: float, parameter: float) -> tuple[Any, Any]:
        return formula(np, output, y, parameter), derivative(output, y, parameter)

    if len(kinds) == 1:
        return first
    later = _switch(kinds[1:])

    @compiled
    def first_or_later(place: int, output: float, y: float, parameter: float) -> tuple[Any, Any]:
        return later(place - 1, output, y, parameter) if place else first(place, output, y, parameter)

    return first_or_later


_value_and_derivative = _switch(ELEMENTWISE)


@compiled
def loss_and_derivatives(loss: NumberedLoss, outputs: Array, y: Array, rows: Array, row_weights: Array) -> float:
    """The tile's part of the batch's loss. Its derivatives replace the outputs."""
    total, real = 0.0, outputs.dtype.type
    for i in range(len(rows)):
        target = y[rows[i]]
        if loss.number == SOFTMAX:
            value = softmax_and_derivatives(outputs[i], int(target))
        else:
            output = np.float64(outputs[i, 0])
            value, outputs[i, 0] = _value_and_derivative(loss.number, output, np.float64(target), loss.parameter)
        total += row_weights[i] * value
        for j in range(outputs.shape[1]):
            outputs[i, j] = flush(real(row_weights[i] * outputs[i, j]))
    return total


@compiled
def softmax_and_derivatives(logits: Array, label: int) -> Any:
    top, chosen, total = logits[0], logits[label], logits.dtype.type(0)
    for logit in logits:
        top = logit if logit > top else top
    for j in range(len(logits)):
        logits[j] = np.exp(logits[j] - top)
        total += logits[j]
    for j in range(len(logits)):
        logits[j] /= total
    logits[label] -= 1
    return np.log(total) + (top - chosen)
