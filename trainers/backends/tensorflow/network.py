"""The network as Keras layers. `members` is () for a single run and (K,) for a stack."""

import math
from collections.abc import Sequence
from typing import Any

from tercet.trainers.backends.tensorflow.startup import keras, tf
from tercet.trainers.shape import EMBEDDING_PARTS, Shape


def gelu(z: tf.Tensor) -> tf.Tensor:
    """`tf.nn.gelu` rounds its constant to float32."""
    return 0.5 * z * (1 + tf.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z)))


ACTIVATIONS = {"relu": tf.nn.relu, "tanh": tf.tanh, "gelu": gelu}


class StackedDense(keras.layers.Layer):
    """K of `Dense`, each with its own rows."""

    def __init__(self, units: int, use_bias: bool, kernel_initializer: str, dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.units, self.use_bias, self.kernel_initializer = units, use_bias, kernel_initializer

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        n_members, _, d_from = input_shape
        self.kernel = self.add_weight(shape=(n_members, d_from, self.units), initializer=self.kernel_initializer)
        if self.use_bias:
            self.bias = self.add_weight(shape=(n_members, self.units), initializer="zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if self.units == 1:  # XLA's batched product is slow with a single column
            x = tf.reduce_sum(x * tf.linalg.matrix_transpose(self.kernel), axis=-1, keepdims=True)
        else:
            x = tf.matmul(x, self.kernel)
        return x + tf.expand_dims(self.bias, 1) if self.use_bias else x


class PeriodicEmbedding(keras.layers.Layer):
    def __init__(self, size: tuple[int, ...], dtype: str) -> None:
        super().__init__(dtype=dtype)
        self.n_embedded, self.n_frequencies = size[-2:]
        self.parts = [self.add_weight(shape=size, initializer="zeros", name=name) for name in EMBEDDING_PARTS]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        frequency, phase, amplitude = (tf.expand_dims(part, -3) for part in self.parts)
        features = amplitude * tf.cos(frequency * (math.tau * x[..., -self.n_embedded :, None]) + phase)
        flat = tf.reshape(features, [*x.shape[:-2], -1, self.n_embedded * self.n_frequencies])
        return tf.concat([x[..., : -self.n_embedded], flat], axis=-1)


class Network(keras.layers.Layer):
    """Its trainable variables are the shape's parts, in order."""

    def __init__(self, shape: Shape, members: tuple[int, ...], dtype: str) -> None:
        super().__init__(dtype=dtype)
        dense = StackedDense if members else keras.layers.Dense
        self.dense = [
            dense(width, use_bias=shape.intercept, kernel_initializer="zeros", dtype=dtype)
            for width in shape.widths[1:]
        ]
        for layer, d_from in zip(self.dense, shape.widths, strict=False):
            layer.build((*members, None, d_from))
        self.embedding = (
            PeriodicEmbedding((*members, shape.n_embedded, shape.n_frequencies), dtype) if shape.n_embedded else None
        )
        self.activation = ACTIVATIONS[shape.activation]
        self.built = True

    def call(self, x: tf.Tensor, masks: Sequence[Any] = ()) -> tf.Tensor:
        """Outputs (..., B, d_out) of rows (..., B, d_in). For dropout, `masks` multiply the hidden layers."""
        *hidden, last = self.dense
        if self.embedding is not None:
            x = self.embedding(x)
        for index, layer in enumerate(hidden):
            x = self.activation(layer(x))
            if masks:
                x = x * masks[index]
        return last(x)


def split(shape: Shape, flat: tf.Tensor) -> list[tf.Tensor]:
    """The parts of flat weights (..., P)."""
    pieces = tf.split(flat, [math.prod(size) for size in shape.parts.values()], axis=-1)
    return [
        tf.reshape(piece, [*flat.shape[:-1], *size]) for piece, size in zip(pieces, shape.parts.values(), strict=True)
    ]


def flatten(parts: Sequence[tf.Tensor], members: tuple[int, ...]) -> tf.Tensor:
    return tf.concat([tf.reshape(part, [*members, -1]) for part in parts], axis=-1)
