"""The losses. Each is one object that knows its link, its parameters and its derivatives."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError

# What a model's output is of its prediction.
Link = Literal["identity", "log", "logit", "softmax"]
# Keeps the curvature of a loss with a corner finite.
SMALLEST_RESIDUAL = 1e-7
TINY = 1e-30  # gives zero a finite logarithm, also in float32


@dataclass(frozen=True)
class Loss(ABC):
    """Its fields are its parameters, and are named like the keys of `model` that set them.

    The methods take outputs (..., n, d_out) and targets y (..., n), whose leading axes broadcast.
    """

    name: ClassVar[str]
    link: ClassVar[Link] = "identity"
    # The most that the second derivative can be. It gives gradient descent a safe rate.
    curvature_bound: ClassVar[float] = 1.0
    metric: ClassVar[str | None] = None  # its name among the metrics, besides `loss`
    smooth: ClassVar[bool] = True  # false if the first derivative jumps
    depends_on_scale: ClassVar[bool] = False  # whether scaling the target changes which model is best

    @property
    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def for_classes(self) -> bool:
        return self.link in ("logit", "softmax")

    def unit(self, scale: float) -> float:
        """What a loss of 1 is in the table's units, if the target was divided by `scale`."""
        return scale**2

    @abstractmethod
    def values(self, outputs: Array, y: Array) -> Array:
        """Each row's loss, (..., n)."""

    @abstractmethod
    def first_derivatives(self, outputs: Array, y: Array) -> Array:
        """Of each row's loss by its outputs, (..., n, d_out)."""

    @abstractmethod
    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        """Of each row's loss by each output alone, (..., n, d_out). They are 0 where the loss is straight."""

    def values_and_derivatives(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        """A loss overrides this where the two can share a slow function."""
        return self.values(outputs, y), self.first_derivatives(outputs, y)

    def curvatures(self, outputs: Array, y: Array) -> Array:
        """Positive second derivatives for Newton's method. Where the loss is straight, those of a parabola above it."""
        return self.second_derivatives(outputs, y)

    @abstractmethod
    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        """The output (d_out,) with the least weighted loss, if all rows must get the same."""


class ElementwiseLoss(Loss):
    """A loss of one output. Its two formulas are static, so that numba can compile them for scalars."""

    @staticmethod
    @abstractmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        """The loss, from the functions of `xp`, which is `numpy`, `torch` or `tf.math`."""

    @staticmethod
    @abstractmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        """By the output, in NumPy."""

    @cached_property
    def parameter(self) -> float:
        """The one parameter that the formulas can have."""
        return float(next(iter(self.parameters.values()), 0.0))

    def values(self, outputs: Array, y: Array) -> Array:
        values: Array = self.formula(np, outputs[..., 0], y, self.parameter)
        return values

    def first_derivatives(self, outputs: Array, y: Array) -> Array:
        derivatives: Array = self.derivative(outputs, y[..., None], self.parameter)
        return derivatives


class SquaredError(ElementwiseLoss):
    name = "mse"
    curvature_bound = 2.0

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return xp.square(output - y)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        residual = output - y
        return residual + residual

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        return np.full_like(outputs, 2)

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        return _mean(y, weight)


class AbsoluteError(ElementwiseLoss):
    name = "mae"
    smooth = False

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return xp.abs(output - y)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return np.sign(output - y)

    def unit(self, scale: float) -> float:
        return scale

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        return np.zeros_like(outputs)

    def curvatures(self, outputs: Array, y: Array) -> Array:
        return np.asarray(1 / np.maximum(np.abs(outputs - y[..., None]), SMALLEST_RESIDUAL))

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        return np.asarray(np.quantile(y, [0.5], weights=weight, method="inverted_cdf"))


class Huber(ElementwiseLoss):
    """Half the squared error up to a distance of 1, and straight from there on."""

    name = "huber"
    depends_on_scale = True

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        distance = xp.abs(output - y)
        near = xp.minimum(distance, 1)
        return near * (distance - near / 2)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return np.minimum(np.maximum(output - y, -1), 1)

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        return np.asarray(np.abs(outputs - y[..., None]) <= 1, outputs.dtype)

    def curvatures(self, outputs: Array, y: Array) -> Array:
        return np.asarray(1 / np.maximum(np.abs(outputs - y[..., None]), 1))

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        from scipy.optimize import brentq

        return np.array([brentq(lambda output: weight @ self.derivative(output, y, 0), y.min() - 1, y.max() + 1)])


@dataclass(frozen=True)
class Quantile(ElementwiseLoss):
    """The pinball loss: `quantile` times a shortfall of the output, or 1 − `quantile` times its excess."""

    quantile: float = 0.5
    name = "quantile"
    metric = "pinball"
    smooth = False

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return xp.abs(output - y) / 2 + (0.5 - parameter) * (output - y)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return np.sign(output - y) / 2 + (0.5 - parameter)

    def unit(self, scale: float) -> float:
        return scale

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        return np.zeros_like(outputs)

    def curvatures(self, outputs: Array, y: Array) -> Array:
        return AbsoluteError().curvatures(outputs, y) / 2

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        return np.asarray(np.quantile(y, [self.quantile], weights=weight, method="inverted_cdf"))


class Deviance(ElementwiseLoss):
    """Of a target with the mean exp(output), and a variance proportional to that mean to the `variance_power`."""

    link = "log"
    metric = "deviance"
    curvature_bound = 8.0  # there is none, so this is the curvature at four times the target's mean
    fixed_dispersion: ClassVar[bool] = False  # whether the variance has no factor to estimate

    @property
    @abstractmethod
    def variance_power(self) -> float: ...

    @abstractmethod
    def saturated_log_likelihoods(self, y: Array, precision: Array) -> Array:
        """Of each row if its mean were y itself. `precision` is its weight over the dispersion."""

    def unit(self, scale: float) -> float:
        return float(scale ** (2 - self.variance_power))

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        power = self.variance_power
        return np.asarray(
            2 * np.exp((1 - power) * outputs) * ((2 - power) * np.exp(outputs) + (power - 1) * y[..., None])
        )

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        return np.asarray(np.log(np.maximum(_mean(y, weight), TINY)))


class Poisson(Deviance):
    name = "poisson"
    variance_power = 1.0
    fixed_dispersion = True

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return 2 * (y * (xp.log(y + TINY) - output - 1) + xp.exp(output))

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return 2 * (np.exp(output) - y)

    def values_and_derivatives(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        derivatives = self.first_derivatives(outputs, y)
        return derivatives[..., 0] + 2 * y * (np.log(y + TINY) - outputs[..., 0]), derivatives

    def saturated_log_likelihoods(self, y: Array, precision: Array) -> Array:
        from scipy.special import gammaln, xlogy

        return np.asarray(precision * (xlogy(y, y) - y - gammaln(y + 1)))


class Gamma(Deviance):
    name = "gamma"
    variance_power = 2.0

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return 2 * (output - xp.log(y) + y * xp.exp(-output) - 1)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return 2 * (1 - y * np.exp(-output))

    def saturated_log_likelihoods(self, y: Array, precision: Array) -> Array:
        from scipy.special import gammaln

        return np.asarray(precision * (np.log(precision) - 1) - gammaln(precision) - np.log(y))


@dataclass(frozen=True)
class Tweedie(Deviance):
    """Between Poisson and gamma: a sum of a random number of costs, which is often zero."""

    power: float = 1.5
    name = "tweedie"

    @property
    def variance_power(self) -> float:
        return self.power

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        one, two = 1 - parameter, 2 - parameter
        return 2 * (y**two / (one * two) - y * xp.exp(one * output) / one + xp.exp(two * output) / two)

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return 2 * (np.exp((2 - parameter) * output) - y * np.exp((1 - parameter) * output))

    def saturated_log_likelihoods(self, y: Array, precision: Array) -> Array:
        """By the series of Dunn and Smyth (2005), which is Wright's generalised Bessel function."""
        from scipy.special import log_wright_bessel

        one, two, result = 1 - self.power, 2 - self.power, np.zeros(len(y))
        costs, precision = y[y > 0], precision[y > 0]
        series = log_wright_bessel(-two / one, 0, (-one / (precision * costs)) ** (two / one) * precision / two)
        result[y > 0] = precision * costs**two / (one * two) + series - np.log(costs)
        return result


class Logistic(ElementwiseLoss):
    """The log loss of one logit against y in {0, 1}."""

    name = "logistic"
    link = "logit"
    curvature_bound = 0.25

    @staticmethod
    def formula(xp: Any, output: Any, y: Any, parameter: float) -> Any:
        return xp.maximum(output, 0) - output * y + xp.log1p(xp.exp(-xp.abs(output)))

    @staticmethod
    def derivative(output: Any, y: Any, parameter: float) -> Any:
        return np.exp(np.minimum(output, 0)) / (1 + np.exp(-np.abs(output))) - y

    def values_and_derivatives(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        output = outputs[..., 0]
        odds, is_positive = np.exp(-np.abs(output)), ~np.signbit(output)
        values = (is_positive - y) * output + np.log1p(odds)
        return values, (is_positive - y - np.copysign(odds / (1 + odds), output))[..., None]

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        odds = np.exp(-np.abs(outputs))
        return np.asarray(odds / np.square(1 + odds))

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        return np.diff(_log_frequencies(y, weight, 2))


class Softmax(Loss):
    """The log loss of d_out logits against the class number y."""

    name = "softmax"
    link = "softmax"
    curvature_bound = 0.5

    def values(self, outputs: Array, y: Array) -> Array:
        shifted = outputs - outputs.max(axis=-1, keepdims=True)
        chosen = np.take_along_axis(shifted, _class_positions(y, outputs), axis=-1)[..., 0]
        return np.asarray(np.log(np.exp(shifted, out=shifted).sum(axis=-1)) - chosen)

    def first_derivatives(self, outputs: Array, y: Array) -> Array:
        derivatives, positions = softmax(outputs), _class_positions(y, outputs)
        np.put_along_axis(derivatives, positions, np.take_along_axis(derivatives, positions, axis=-1) - 1, axis=-1)
        return derivatives

    def values_and_derivatives(self, outputs: Array, y: Array) -> tuple[Array, Array]:
        odds, positions = outputs - outputs.max(axis=-1, keepdims=True), _class_positions(y, outputs)
        chosen = np.take_along_axis(odds, positions, axis=-1)
        total = np.exp(odds, out=odds).sum(axis=-1, keepdims=True)
        odds /= total
        np.put_along_axis(odds, positions, np.exp(chosen) / total - 1, axis=-1)
        return (np.log(total) - chosen)[..., 0], odds

    def second_derivatives(self, outputs: Array, y: Array) -> Array:
        chances = softmax(outputs)
        return np.asarray(chances * (1 - chances))

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        logits = _log_frequencies(y, weight, d_out)
        return np.asarray(logits - logits.mean())


LOSSES: dict[str, type[Loss]] = {
    kind.name: kind
    for kind in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie, Logistic, Softmax)
}


def create_loss(name: str, /, **settings: Any) -> Loss:
    """The loss takes its parameters from `settings`, and ignores the others."""
    if name not in LOSSES:
        raise ConfigError(f"There is no loss {name!r}. The losses are: {', '.join(LOSSES)}.")
    kind = LOSSES[name]
    return kind(**{field.name: settings[field.name] for field in fields(kind) if field.name in settings})


def softmax(logits: Array) -> Array:
    odds: Array = logits - logits.max(axis=-1, keepdims=True)
    odds /= np.exp(odds, out=odds).sum(axis=-1, keepdims=True)
    return odds


def _mean(y: Array, weight: Array) -> Array:
    return np.asarray(np.average(y, weights=weight, keepdims=True))


def _log_frequencies(y: Array, weight: Array, n_classes: int) -> Array:
    """A class without rows gets a finite logarithm."""
    return np.asarray(np.log(np.maximum(np.bincount(y.astype(np.intp), weight, n_classes) / weight.sum(), 1e-12)))


def _class_positions(y: Array, outputs: Array) -> Array:
    return np.broadcast_to(y.astype(np.intp), outputs.shape[:-1])[..., None]
