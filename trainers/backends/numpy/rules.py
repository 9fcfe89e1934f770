"""The contract's update rules as pure elementwise steps, which serve whole arrays and numba's scalars alike."""

from typing import Any

import numpy as np

from tercet.trainers.contract import ADAM_EPSILON, CLIP_EPSILON


def clip_factor(norm: Any, clip: Any) -> Any:
    return np.minimum(clip / (norm + CLIP_EPSILON), 1)


def sgd(weight: Any, first: Any, gradient: Any, rate: Any, momentum: Any) -> tuple[Any, Any]:
    first = momentum * first + gradient
    return weight - rate * first, first


def adam_constants(rate: Any, momentum: Any, beta2: Any, step: Any) -> tuple[Any, ...]:
    """What `adam` needs for the step with this number, counted from 1. Work them out in float64, then round."""
    root = np.sqrt(1 - beta2**step)
    return momentum, 1 - momentum, beta2, 1 - beta2, rate * root / (1 - momentum**step), ADAM_EPSILON * root


def adam(weight: Any, first: Any, second: Any, gradient: Any, constants: Any) -> tuple[Any, Any, Any]:
    """Kingma and Ba (2015), with both bias corrections moved into the step size and epsilon."""
    keep_first, take_first, keep_second, take_second, step_size, epsilon = constants
    first = keep_first * first + take_first * gradient
    second = keep_second * second + take_second * gradient * gradient
    return weight - step_size * first / (np.sqrt(second) + epsilon), first, second
