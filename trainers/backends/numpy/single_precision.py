"""The outputs of a trained network in float32, the same for a row whatever other rows come with it.

BLAS would add up in an order that depends on a row's place. Here the rows of a tile lie side by side in the lanes of
the vector instructions, and all take the same steps.
"""

import math

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled, kernel
from tercet.trainers.backends.numpy.functions import gelu_and_slope, relu_and_slope, sine_and_cosine, tanh
from tercet.trainers.backends.numpy.network import RELU, TANH, WeightLayout, describe, embedding_parts, layer_parts
from tercet.trainers.shape import Shape

TILE_ROWS = 256


def network_outputs(shape: Shape, weights: Array, x: Array) -> Array:
    """(rows, d_out) of one network."""
    by_column = np.zeros((shape.d_in, len(x) + -len(x) % TILE_ROWS), np.float32)
    by_column[:, : len(x)] = x.T
    outputs = np.empty((shape.d_out, by_column.shape[1]))
    _forward(describe(shape), weights.copy(), by_column, outputs)
    return outputs[:, : len(x)].T


@kernel
def _forward(network: WeightLayout, weights: Array, by_column: Array, outputs: Array) -> None:
    size = network.widths.max() + 1, TILE_ROWS
    values, sums = np.empty(size, np.float32), np.empty(size, np.float32)
    n_layers = len(network.widths) - 1
    for start in range(0, by_column.shape[1], TILE_ROWS):
        _embed(network, weights, by_column, start, values)
        for layer in range(n_layers):
            weight, bias = layer_parts(network, weights, layer)
            _multiply(weight, values, sums)
            for unit in range(len(bias)):
                if layer < n_layers - 1:
                    _activate(network.activation, sums[unit], bias[unit], values[unit])
                else:
                    for i in range(TILE_ROWS):
                        outputs[unit, start + i] = sums[unit, i] + bias[unit]


@compiled
def _embed(network: WeightLayout, weights: Array, by_column: Array, start: int, values: Array) -> None:
    """Writes what enters the first layer: the plain columns, and then the periodic features."""
    frequency, phase, amplitude = embedding_parts(network, weights)
    n_plain = network.widths[0] - len(phase)
    for j in range(n_plain):
        column, inputs = by_column[j, start:], values[j]
        for i in range(len(inputs)):
            inputs[i] = column[i]
    for j in range(len(phase)):
        column, inputs = by_column[network.embedded_columns[j], start:], values[n_plain + j]
        rate, shift, size = np.float32(math.tau * frequency[j]), phase[j], amplitude[j]
        for i in range(len(inputs)):
            inputs[i] = size * sine_and_cosine(rate * column[i] + shift)[1]


@compiled
def _multiply(weight: Array, values: Array, sums: Array) -> None:
    """sums = weightᵀ · values, in blocks that fit the registers. An odd number of units also fills a spare row."""
    d_from, d_to = weight.shape
    for unit in range(0, d_to, 2):
        a, b = weight[:, unit], weight[:, min(unit + 1, d_to - 1)]
        first, second = sums[unit], sums[unit + 1]
        first[:], second[:] = 0, 0
        for k in range(0, d_from - 3, 4):
            a0, a1, a2, a3, b0, b1, b2, b3 = a[k], a[k + 1], a[k + 2], a[k + 3], b[k], b[k + 1], b[k + 2], b[k + 3]
            for i in range(TILE_ROWS):
                x0, x1, x2, x3 = values[k, i], values[k + 1, i], values[k + 2, i], values[k + 3, i]
                first[i] = first[i] + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                second[i] = second[i] + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
        for k in range(d_from - d_from % 4, d_from):
            a0, b0 = a[k], b[k]
            for i in range(TILE_ROWS):
                first[i] += a0 * values[k, i]
                second[i] += b0 * values[k, i]


@compiled
def _activate(activation: int, sums: Array, bias: float, values: Array) -> None:
    # The choice stays outside the loops, so that each of them is vectorised.
    if activation == RELU:
        for i in range(len(sums)):
            values[i] = relu_and_slope(sums[i] + bias)[0]
    elif activation == TANH:
        for i in range(len(sums)):
            values[i] = tanh(sums[i] + bias)
    else:
        for i in range(len(sums)):
            values[i] = gelu_and_slope(sums[i] + bias)[0]
