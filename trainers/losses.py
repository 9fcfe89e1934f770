"""Each row's loss and its derivative, in NumPy.

The losses of one output use only elementwise functions, so they serve whole arrays and numba's scalars alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tercet.data_modules.table import Array


def row_losses(loss: str, outputs: Array, y: Array) -> Array:
    """Losses (..., n) of outputs (..., n, d_out) against y (..., n). Leading axes broadcast."""
    losses: Array
    if loss == "softmax":
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        chosen = np.where(_one_hot(y, outputs.shape[-1]), shifted, 0).sum(axis=-1)
        losses = np.log(np.exp(shifted).sum(axis=-1)) - chosen
    else:
        losses = ONE_OUTPUT[loss][0](outputs[..., 0], y)
    return losses


def loss_slopes(loss: str, outputs: Array, y: Array) -> Array:
    """The derivative (..., n, d_out) of each row's loss by its outputs."""
    slopes: Array
    if loss == "softmax":
        odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        slopes = odds / odds.sum(axis=-1, keepdims=True) - _one_hot(y, outputs.shape[-1])
    else:
        slopes = ONE_OUTPUT[loss][1](outputs, y[..., None])
    return slopes


def _one_hot(y: Array, n_classes: int) -> Array:
    hot: Array = y[..., None] == np.arange(n_classes, dtype=y.dtype)
    return hot


def mse(output: Any, y: Any) -> Any:
    return np.square(output - y)


def mse_slope(output: Any, y: Any) -> Any:
    residual = output - y
    return residual + residual


def mae(output: Any, y: Any) -> Any:
    return np.abs(output - y)


def mae_slope(output: Any, y: Any) -> Any:
    return np.sign(output - y)


def huber(output: Any, y: Any) -> Any:
    distance = np.abs(output - y)
    near = np.minimum(distance, 1)
    return near * (distance - near / 2)


def huber_slope(output: Any, y: Any) -> Any:
    return np.minimum(np.maximum(output - y, -1), 1)


def logistic(output: Any, y: Any) -> Any:
    return np.maximum(output, 0) - output * y + np.log1p(np.exp(-np.abs(output)))


def logistic_slope(output: Any, y: Any) -> Any:
    return np.exp(np.minimum(output, 0)) / (1 + np.exp(-np.abs(output))) - y


ONE_OUTPUT: dict[str, tuple[Callable[[Any, Any], Array], Callable[[Any, Any], Array]]] = {
    "mse": (mse, mse_slope),
    "mae": (mae, mae_slope),
    "huber": (huber, huber_slope),
    "logistic": (logistic, logistic_slope),
}
