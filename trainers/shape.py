"""The one model family: a multilayer perceptron whose weights lie in one flat vector.

A linear model has no hidden layer. The last `n_embedded` input columns do not reach the first layer directly:
each gets a periodic embedding of `n_frequencies` learned features, amplitude * cos(2π * frequency * x + phase).
These follow the other columns.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.table import Array

EMBEDDING_PARTS = ("frequency", "phase", "amplitude")


@dataclass(frozen=True)
class Shape:
    d_in: int
    hidden: tuple[int, ...] = ()
    d_out: int = 1
    activation: str = "relu"  # relu, tanh, or gelu in its tanh form
    intercept: bool = True  # only a linear model can go without
    n_embedded: int = 0
    n_frequencies: int = 0

    @property
    def is_linear(self) -> bool:
        return not self.hidden

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The width that enters each layer, then the width of the output."""
        return (self.d_in + self.n_embedded * (self.n_frequencies - 1), *self.hidden, self.d_out)

    @cached_property
    def parts(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each part of the flat vector, in order. Matrices are (inputs, outputs), row-major."""
        parts: dict[str, tuple[int, ...]] = {}
        for layer, (d_from, d_to) in enumerate(zip(self.widths, self.widths[1:], strict=False)):
            parts[f"weight{layer}"] = (d_from, d_to)
            if self.intercept:
                parts[f"bias{layer}"] = (d_to,)
        if self.n_embedded:
            parts.update(dict.fromkeys(EMBEDDING_PARTS, (self.n_embedded, self.n_frequencies)))
        return parts

    @cached_property
    def n_weights(self) -> int:
        return sum(math.prod(size) for size in self.parts.values())

    def split(self, flat: Array) -> dict[str, Array]:
        """Views of the parts of `flat`, which is (..., n_weights)."""
        views, start = {}, 0
        for name, size in self.parts.items():
            end = start + math.prod(size)
            views[name] = flat[..., start:end].reshape(*flat.shape[:-1], *size)
            start = end
        return views

    def matrix_mask(self) -> Array:
        """1 at the entries of the weight matrices, 0 elsewhere: where decay and penalties apply."""
        mask = np.zeros(self.n_weights)
        for name, view in self.split(mask).items():
            view[...] = name.startswith("weight")
        return mask


def forward(shape: Shape, weights: Array, x: Array) -> Array:
    """Outputs (..., n, d_out) of weights (..., n_weights) on rows (n, d_in), without dropout."""
    parts = shape.split(weights)
    if shape.n_embedded:
        frequency, phase, amplitude = (parts[name][..., None, :, :] for name in EMBEDDING_PARTS)
        features = amplitude * np.cos(2 * math.pi * frequency * x[:, -shape.n_embedded :, None] + phase)
        plain = np.broadcast_to(x[:, : -shape.n_embedded], (*features.shape[:-2], shape.d_in - shape.n_embedded))
        x = np.concatenate(
            [plain, features.reshape(*features.shape[:-2], shape.n_embedded * shape.n_frequencies)], axis=-1
        )
    for layer in range(len(shape.hidden) + 1):
        x = x @ parts[f"weight{layer}"]
        if shape.intercept:
            x += parts[f"bias{layer}"][..., None, :]
        if layer < len(shape.hidden):
            x = _activate(shape.activation, x)
    return x


def linear_outputs(shape: Shape, weights: Array, x: Array) -> Array:
    """`forward` of one linear model. It is in column order, where NumPy is many times quicker to sum over classes."""
    matrix = weights.reshape(-1, shape.d_out)
    outputs: Array = (matrix[: shape.d_in].T @ x.T).T
    if shape.intercept:
        outputs += matrix[-1]
    return outputs


def linear_gradient(shape: Shape, x: Array, by_output: Array) -> Array:
    """The gradient (n_weights,) of a linear model, from the derivatives (n, d_out) by its outputs."""
    return np.append((by_output.T @ x).T, by_output.sum(axis=0))[: shape.n_weights]


def _activate(name: str, z: Array) -> Array:
    activated: Array
    if name == "relu":
        activated = np.maximum(z, 0, out=z)
    elif name == "tanh":
        activated = np.tanh(z, out=z)
    else:
        # z · (1 + tanh u) / 2 is z / (1 + exp(−2u)), which takes a third of the time when done in place.
        activated = z * z
        activated *= -2 * math.sqrt(2 / math.pi) * 0.044715
        activated -= 2 * math.sqrt(2 / math.pi)
        activated *= z
        np.exp(np.minimum(activated, 80, out=activated), out=activated)
        activated += 1
        np.divide(z, activated, out=activated)
    return activated
