"""A user's Keras model under the common step. It runs as a plain graph, because XLA may not know its operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.tensorflow.losses import row_losses
from tercet.trainers.backends.tensorflow.network import flatten
from tercet.trainers.backends.tensorflow.rules import update
from tercet.trainers.backends.tensorflow.startup import keras, tf
from tercet.trainers.contract import CLIP_EPSILON, Job, Rates, State
from tercet.trainers.own.blueprint import Blueprint, Factory
from tercet.trainers.own.engine import OwnEngine, Step
from tercet.trainers.own.shape import OwnShape, fits_in_weights


class UserNetwork:
    """Calls the model without state: flat weights, and its layers' random streams, go in and come out."""

    def __init__(self, blueprint: Blueprint, factory: Factory, device: str = "/CPU:0") -> None:
        self._blueprint, self._device = blueprint, device
        with blueprint.running(), _computing_in(blueprint.dtype), tf.device(device):
            self._model = model = blueprint.build(factory, keras.layers.Layer)
            outputs = model(tf.zeros((2, blueprint.d_in), blueprint.dtype), training=False)  # builds its weights
        blueprint.check_outputs(tuple(outputs.shape) if tf.is_tensor(outputs) else None, 2)
        self.n_trained = len(model.trainable_variables)
        fixed = [weight for weight in model.non_trainable_weights if fits_in_weights(weight.numpy(), blueprint.dtype)]
        self._variables = [*model.trainable_variables, *fixed]
        weights = set(map(id, model.weights))
        self._streams = [variable for variable in model.non_trainable_variables if id(variable) not in weights]
        sizes = [tf.TensorSpec(size, blueprint.dtype) for size in ([None], [None, blueprint.d_in])]
        with blueprint.running(), tf.device(device):
            self._predict = tf.function(self._evaluate, autograph=False).get_concrete_function(*sizes)

    def arrays(self) -> dict[str, Array]:
        # Keras numbers its layers across the process, so their paths differ from one building to the next.
        return {
            f"{index}.{variable.name}": np.asarray(variable.numpy()) for index, variable in enumerate(self._variables)
        }

    def outputs(self, weights: Array, x: Array) -> Array:
        with self._blueprint.running(), tf.device(self._device):
            return np.asarray(self._predict(tf.constant(weights, x.dtype), tf.constant(x)))

    def streams(self, seed: int) -> list[tf.Tensor]:
        random = np.random.default_rng(seed)
        return [tf.constant(random.integers(2**30, size=stream.shape), stream.dtype) for stream in self._streams]

    def call(self, flat: tf.Tensor, streams: list[tf.Tensor], x: tf.Tensor, training: bool) -> tuple[Any, ...]:
        """The outputs, the sum of the model's own penalties, and the flat weights and the streams after the call."""
        model = self._model
        given = dict(zip(map(id, [*self._variables, *self._streams]), [*self._split(flat), *streams], strict=False))
        variables = [*model.trainable_variables, *model.non_trainable_variables]
        values = [(variable, given.get(id(variable), variable.value)) for variable in variables]
        # Before Keras 3.16, `stateless_call` does not hand `training` on to the inner layers.
        with keras.StatelessScope(values, collect_losses=True) as scope:
            outputs, penalties = model(x, training=training), model.losses
        given.update((id(variable), scope.get_current_value(variable)) for variable in model.non_trainable_variables)
        return (
            tf.cast(tf.reshape(outputs, [-1, self._blueprint.d_out]), x.dtype),
            sum(tf.cast(tf.reduce_sum(penalty), x.dtype) for penalty in penalties),
            flatten([tf.cast(given[id(variable)], x.dtype) for variable in self._variables], ()),
            [given[id(stream)] for stream in self._streams],
        )

    def constrained(self, flat: tf.Tensor) -> tf.Tensor:
        """As Keras's optimizers leave the weights after a step."""
        pairs = zip(self._variables, self._split(flat), strict=True)
        parts = [weight.constraint(part) if weight.constraint and weight.trainable else part for weight, part in pairs]
        return flatten([tf.cast(part, flat.dtype) for part in parts], ())

    def _evaluate(self, flat: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        return self.call(flat, [], x, False)[0]

    def _split(self, flat: tf.Tensor) -> list[tf.Tensor]:
        pieces = tf.split(flat, [variable.shape.num_elements() for variable in self._variables])
        return [
            tf.cast(tf.reshape(piece, variable.shape), variable.dtype)
            for piece, variable in zip(pieces, self._variables, strict=True)
        ]


class TensorFlowOwnEngine(OwnEngine):
    network: UserNetwork

    def __init__(self, job: Job, shape: OwnShape, device: str) -> None:
        super().__init__(job, shape)
        assert shape.factory
        self.network, self._device = UserNetwork(shape.blueprint, shape.factory, device), device
        self._matrix_mask = shape.matrix_mask().astype(job.x.dtype)
        self._n_trained = sum(array.size for array in list(self.network.arrays().values())[: shape.n_trained])

    def load(self, rates: Rates, state: State) -> None:
        super().load(rates, state)
        self._penalty = None if rates.penalty is None else rates.penalty[0].astype(self.job.x.dtype)
        self._clip = float(rates.clip[0])
        self._moving = [tf.constant(part[0]) for part in (state.weights, state.first_moment, state.second_moment)]
        rows = [tf.TensorSpec(size, self.job.x.dtype) for size in ([None, self.shape.d_in], [None], [None], [8])]
        with self.shape.blueprint.running(), tf.device(self._device):
            self._graph = tf.function(self._step, autograph=False).get_concrete_function(
                self._moving, self.network.streams(0), *rows
            )

    def moving(self) -> Array:
        return np.array(self._moving)

    def train_epoch(self, steps: Sequence[Step], seed: int) -> tuple[Array, Array]:
        losses = []
        with tf.device(self._device):
            streams = self.network.streams(seed)
            for step in steps:
                batch = map(
                    tf.constant, (self.job.x[step.rows], self.job.y[step.rows], step.row_weights, step.coefficients)
                )
                self._moving, streams, loss = self._graph(self._moving, streams, *batch)
                losses.append(loss)
        return np.array(losses), self._moving[0].numpy()

    def _step(
        self, moving: Any, streams: Any, x: tf.Tensor, y: tf.Tensor, row_weights: tf.Tensor, coefficients: tf.Tensor
    ) -> tuple[Any, ...]:
        weights, first, second = moving
        with tf.GradientTape() as tape:
            tape.watch(weights)
            outputs, layer_penalty, after, streams = self.network.call(weights, streams, x, True)
            loss = tf.reduce_sum(row_weights * row_losses(self.job.loss, outputs, y))
            objective = loss + layer_penalty
        # Without a gradient, no rule moves the frozen weights or the running statistics.
        gradient = tf.pad(
            tape.gradient(objective, weights)[: self._n_trained], [[0, self.shape.n_weights - self._n_trained]]
        )
        if self._penalty is not None:
            gradient += 2 * weights * self._penalty
        if np.isfinite(self._clip):
            gradient *= tf.minimum(self._clip / (tf.norm(gradient) + CLIP_EPSILON), 1)
        active, shrink, *others = tf.unstack(coefficients)
        factors = [active, shrink * self._matrix_mask, *others]
        weights, first, second = update(self.job.rule, True, (after, first, second), gradient, factors)
        return [self.network.constrained(weights), first, second], streams, loss


@contextmanager
def _computing_in(dtype: str) -> Iterator[None]:
    floatx, policy = keras.config.floatx(), keras.config.dtype_policy()
    keras.config.set_floatx(dtype)
    keras.config.set_dtype_policy(dtype)
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)
