"""The contract's update rules as pure elementwise steps, which serve whole arrays and numba's scalars alike."""

from typing import Any

import numpy as np

from tercet.trainers.contract import CLIP_EPSILON


def clip_factor(norm: Any, clip: Any) -> Any:
    return np.minimum(clip / (norm + CLIP_EPSILON), 1)


def sgd(weight: Any, first: Any, gradient: Any, rate: Any, momentum: Any) -> tuple[Any, Any]:
    first = momentum * first + gradient
    return weight - rate * first, first


def adam(weight: Any, first: Any, second: Any, gradient: Any, coefficients: Any) -> tuple[Any, Any, Any]:
    """Kingma and Ba (2015), given `adam_coefficients` in the weights' dtype."""
    keep_first, take_first, keep_second, take_second, step_size, epsilon = coefficients
    first = keep_first * first + take_first * gradient
    second = keep_second * second + take_second * gradient * gradient
    return weight - step_size * first / (np.sqrt(second) + epsilon), first, second
