"""The network's forward and backward passes over one tile of rows, for kernels.

Matrix products go to BLAS, and each loop between them does all its elementwise work in one pass.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled
from tercet.trainers.backends.numpy.functions import gelu_and_slope, relu_and_slope, sine_and_cosine, tanh_and_slope
from tercet.trainers.contract import NOISE_RANGE
from tercet.trainers.shape import Shape

ACTIVATIONS = ("relu", "tanh", "gelu")
RELU, TANH, GELU = range(len(ACTIVATIONS))
# Larger batches are taken in tiles of this many rows, which stay in the cache.
TILE_ROWS = 512


class WeightLayout(NamedTuple):
    """A `Shape` in types that numba takes."""

    widths: Array
    starts: Array  # where each layer's weights start in the flat vector, then where the embedding's do
    embedded_columns: Array  # the input column of each periodic feature
    activation: int


def describe(shape: Shape) -> WeightLayout:
    widths = np.array(shape.widths)
    starts = np.cumsum([0, *((widths[:-1] + 1) * widths[1:])])
    embedded_columns = np.arange(shape.d_in - shape.n_embedded, shape.d_in, dtype=np.uint32).repeat(shape.n_frequencies)
    return WeightLayout(widths, starts, embedded_columns, ACTIVATIONS.index(shape.activation))


def scratch_size(shape: Shape) -> tuple[int, int]:
    """A pass keeps, in a row each: what enters each layer and the outputs; as many slopes; three for the embedding."""
    return 2 * len(shape.widths) + 3, TILE_ROWS * max(shape.widths)


@compiled
def matrix(flat: Array, start: int, n_rows: int, n_columns: int) -> Array:
    return flat[start : start + n_rows * n_columns].reshape((n_rows, n_columns))


@compiled
def layer_parts(network: WeightLayout, flat: Array, layer: int) -> tuple[Array, Array]:
    d_from, d_to, end = network.widths[layer], network.widths[layer + 1], network.starts[layer + 1]
    return matrix(flat, network.starts[layer], d_from, d_to), flat[end - d_to : end]


@compiled
def layer_scratch(network: WeightLayout, scratch: Array, layer: int, n_rows: int) -> tuple[Array, Array]:
    """The values that enter a layer, and their slopes by the sums they came from."""
    width = network.widths[layer]
    return matrix(scratch[2 * layer], 0, n_rows, width), matrix(scratch[2 * layer + 1], 0, n_rows, width)


@compiled
def embedding_parts(network: WeightLayout, flat: Array) -> tuple[Array, Array, Array]:
    parts = matrix(flat, network.starts[-1], 3, len(network.embedded_columns))
    return parts[0], parts[1], parts[2]


@compiled
def embedding_scratch(network: WeightLayout, scratch: Array, n_rows: int) -> tuple[Array, Array, Array]:
    """Each periodic feature's input times 2π, its sine and its cosine."""
    n = len(network.embedded_columns)
    return matrix(scratch[-3], 0, n_rows, n), matrix(scratch[-2], 0, n_rows, n), matrix(scratch[-1], 0, n_rows, n)


@compiled
def forward(
    network: WeightLayout, weights: Array, x: Array, rows: Array, noise: Array, dropout: float, scratch: Array
) -> Array:
    """The outputs (n, d_out) of these rows. They lie in `scratch`, with all that `backward` needs."""
    n_rows, n_layers = len(rows), len(network.widths) - 1
    values, _ = layer_scratch(network, scratch, 0, n_rows)
    gather(x, rows, values.shape[1] - len(network.embedded_columns), values)
    if len(network.embedded_columns):
        embed(network, weights, x, rows, values, scratch)
    noise_column = 0
    for layer in range(n_layers):
        weight, bias = layer_parts(network, weights, layer)
        sums, slopes = layer_scratch(network, scratch, layer + 1, n_rows)
        np.dot(values, weight, sums)
        if layer == n_layers - 1:
            add_bias(sums, bias)
        else:
            activate(network.activation, sums, bias, slopes)
            if dropout:
                drop(sums, slopes, noise, noise_column, dropout)
                noise_column += len(bias)
        values = sums
    return values


@compiled
def backward(network: WeightLayout, weights: Array, n_rows: int, scratch: Array, gradient: Array) -> None:
    """Fill `gradient`, given the loss's slopes in place of the outputs. Each layer's slopes replace its values."""
    n_layers = len(network.widths) - 1
    deltas, slopes = layer_scratch(network, scratch, n_layers, n_rows)
    slopes.fill(1)
    for layer in range(n_layers - 1, -1, -1):
        weight, _ = layer_parts(network, weights, layer)
        weight_gradient, bias_gradient = layer_parts(network, gradient, layer)
        chain(deltas, slopes, bias_gradient)
        values, slopes = layer_scratch(network, scratch, layer, n_rows)
        np.dot(values.T, deltas, weight_gradient)
        if not layer:  # only the periodic features have weights before this layer
            values = matrix(scratch[0], 0, n_rows, len(network.embedded_columns))
        if values.shape[1]:
            np.dot(deltas, weight[-values.shape[1] :].T, values)
        deltas = values
    if len(network.embedded_columns):
        embed_backward(network, weights, deltas, scratch, gradient)


@compiled
def gather(x: Array, rows: Array, n_columns: int, values: Array) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for j in range(n_columns):
            values[i, j] = x[row, j]


@compiled
def embed(network: WeightLayout, weights: Array, x: Array, rows: Array, values: Array, scratch: Array) -> None:
    frequency, phase, amplitude = embedding_parts(network, weights)
    inputs, sines, cosines = embedding_scratch(network, scratch, len(rows))
    columns, tau = network.embedded_columns, x.dtype.type(math.tau)
    for i in range(len(rows)):
        row, features = x[rows[i]], values[i, -len(columns) :]
        for j in range(len(columns)):
            inputs[i, j] = tau * row[columns[j]]
        for j in range(len(columns)):
            sines[i, j], cosines[i, j] = sine_and_cosine(frequency[j] * inputs[i, j] + phase[j])
        for j in range(len(columns)):
            features[j] = amplitude[j] * cosines[i, j]


@compiled
def embed_backward(network: WeightLayout, weights: Array, deltas: Array, scratch: Array, gradient: Array) -> None:
    amplitude = embedding_parts(network, weights)[2]
    by_frequency, by_phase, by_amplitude = embedding_parts(network, gradient)
    inputs, sines, cosines = embedding_scratch(network, scratch, len(deltas))
    gradient[network.starts[-1] :].fill(0)
    for i in range(len(deltas)):
        by_feature = deltas[i]
        for j in range(len(amplitude)):
            by_angle = -by_feature[j] * amplitude[j] * sines[i, j]
            by_frequency[j] += by_angle * inputs[i, j]
            by_phase[j] += by_angle
        for j in range(len(amplitude)):
            by_amplitude[j] += by_feature[j] * cosines[i, j]


@compiled
def add_bias(sums: Array, bias: Array) -> None:
    for i in range(len(sums)):
        for j in range(len(bias)):
            sums[i, j] += bias[j]


@compiled
def activate(activation: int, sums: Array, bias: Array, slopes: Array) -> None:
    # The choice stays outside the inner loops, so that each of them is vectorised.
    for i in range(len(sums)):
        if activation == RELU:
            for j in range(len(bias)):
                sums[i, j], slopes[i, j] = relu_and_slope(sums[i, j] + bias[j])
        elif activation == TANH:
            for j in range(len(bias)):
                sums[i, j], slopes[i, j] = tanh_and_slope(sums[i, j] + bias[j])
        else:
            for j in range(len(bias)):
                sums[i, j], slopes[i, j] = gelu_and_slope(sums[i, j] + bias[j])


@compiled
def drop(values: Array, slopes: Array, noise: Array, noise_column: int, dropout: float) -> None:
    real: Any = values.dtype.type
    threshold, scale = np.int32(math.ceil(dropout * NOISE_RANGE)), real(1 / (1 - dropout))
    for i in range(len(values)):
        draws = noise[i, noise_column:]
        for j in range(values.shape[1]):
            factor = scale if draws[j] >= threshold else real(0)
            values[i, j] *= factor
            slopes[i, j] *= factor


@compiled
def chain(deltas: Array, slopes: Array, bias_gradient: Array) -> None:
    """Carry the loss's slopes from a layer's activations to its sums."""
    bias_gradient.fill(0)
    for i in range(len(deltas)):
        for j in range(len(bias_gradient)):
            deltas[i, j] *= slopes[i, j]
            bias_gradient[j] += deltas[i, j]
