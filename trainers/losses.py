"""Each row's loss and its derivative, in NumPy.

The losses of one output use only elementwise functions, so they serve whole arrays and numba's scalars alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tercet.data_modules.table import Array


def row_losses(loss: str, outputs: Array, y: Array) -> Array:
    """Losses (..., n) of outputs (..., n, d_out) against y (..., n). The leading axes of y broadcast."""
    losses: Array
    if loss == "softmax":
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        chosen = np.take_along_axis(shifted, _places(y, outputs), axis=-1)[..., 0]
        losses = np.log(np.exp(shifted, out=shifted).sum(axis=-1)) - chosen
    else:
        losses = ONE_OUTPUT[loss][0](outputs[..., 0], y)
    return losses


def loss_slopes(loss: str, outputs: Array, y: Array) -> Array:
    """The derivative (..., n, d_out) of each row's loss by its outputs."""
    slopes: Array
    if loss == "softmax":
        slopes, places = outputs - outputs.max(axis=-1, keepdims=True), _places(y, outputs)
        slopes /= np.exp(slopes, out=slopes).sum(axis=-1, keepdims=True)
        np.put_along_axis(slopes, places, np.take_along_axis(slopes, places, axis=-1) - 1, axis=-1)
    else:
        slopes = ONE_OUTPUT[loss][1](outputs, y[..., None])
    return slopes


def _places(y: Array, outputs: Array) -> Array:
    return np.broadcast_to(y.astype(np.intp), outputs.shape[:-1])[..., None]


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
