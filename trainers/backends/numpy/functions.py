"""Functions of one number, for kernels.

A call to the C library keeps a loop from using vector instructions, so in float32 ratios of polynomials stand in.
Constants are rounded with `type(x)(...)`, because a bare one would turn float32 arithmetic into float64.
"""

import math
from typing import Any

import numpy as np

from tercet.trainers.backends.numpy.compiling import compiled

# Fitted for the least greatest error, which is below float32's rounding. Coefficients of x², the highest power first.
TANH_LIMIT = 9.0
TANH_NUMERATOR = (1.34195676e-08, 2.06610823e-05, 0.00349898526, 0.133839712, 1.0)
TANH_DENOMINATOR = (7.80462624e-07, 0.000329102059, 0.0258901654, 0.467172927, 1.0)
SINE = (0.0772199478, -0.598045084, 2.55003136, -5.16770688, 3.14159258)
COSINE = (0.219696122, -1.33187987, 4.05841188, -4.93479286, 0.999999953)


@compiled
def polynomial(coefficients: Any, x: Any) -> Any:
    """Of degree 4, by Horner's rule."""
    a, b, c, d, e = coefficients
    real = type(x)
    return (((real(a) * x + real(b)) * x + real(c)) * x + real(d)) * x + real(e)


@compiled
def tanh(x: Any) -> Any:
    if not isinstance(x, np.float32):
        return np.tanh(x)
    limit = np.float32(TANH_LIMIT)
    x = limit if x > limit else -limit if x < -limit else x
    ratio = x * polynomial(TANH_NUMERATOR, x * x) / polynomial(TANH_DENOMINATOR, x * x)
    return ratio if abs(x) != limit else x / limit


@compiled
def sine_and_cosine(angle: Any) -> tuple[Any, Any]:
    if not isinstance(angle, np.float32):
        return np.sin(angle), np.cos(angle)
    turns = angle * np.float32(1 / math.tau)
    turns -= np.rint(turns)
    # These are of half the angle, where short polynomials are enough.
    sine, cosine = turns * polynomial(SINE, turns * turns), polynomial(COSINE, turns * turns)
    return (sine + sine) * cosine, cosine * cosine - sine * sine


@compiled
def relu_and_slope(z: Any) -> tuple[Any, Any]:
    real = type(z)
    return real(0) if z <= real(0) else z, real(1) if z > real(0) else real(0)


@compiled
def tanh_and_slope(z: Any) -> tuple[Any, Any]:
    value = tanh(z)
    return value, type(z)(1) - value * value


@compiled
def gelu_and_slope(z: Any) -> tuple[Any, Any]:
    real = type(z)
    linear, cubic = real(math.sqrt(2 / math.pi)), real(0.044715 * math.sqrt(2 / math.pi)) * z * z
    value, slope = tanh_and_slope(z * (linear + cubic))
    gate = real(0.5) * (real(1) + value)
    return z * gate, gate + real(0.5) * z * slope * (linear + real(3) * cubic)


@compiled
def flush(x: Any) -> Any:
    """Zero in place of a number that is about to become denormal, which many processors are very slow on."""
    return type(x)(0) if abs(x) < type(x)(1e-32 if isinstance(x, np.float32) else 1e-300) else x
