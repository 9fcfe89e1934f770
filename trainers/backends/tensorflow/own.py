"""A user's Keras model under the common step. Many steps run in one call, compiled by XLA where that works."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.backends.tensorflow.losses import row_losses
from tercet.trainers.backends.tensorflow.network import flatten
from tercet.trainers.backends.tensorflow.rules import adjusted, update
from tercet.trainers.backends.tensorflow.startup import keras, tf
from tercet.trainers.contract import Job, Rates, State
from tercet.trainers.own.blueprint import Blueprint
from tercet.trainers.own.engine import OwnEngine, Step, in_groups
from tercet.trainers.own.loss import OwnLoss
from tercet.trainers.own.shape import OwnShape, fits_in_weights
from tercet.trainers.own.user_code import Factory

# How many inputs go to the device in one call.
GROUP_SIZE = 2**22


class UserNetwork:
    """Calls the model without state: its weights, and its layers' random streams, go in and come out."""

    def __init__(self, blueprint: Blueprint, factory: Factory, device: str = "/CPU:0") -> None:
        self._blueprint, self._device = blueprint, device
        with blueprint.running(), _computing_in(blueprint.dtype), tf.device(device):
            self._model = model = blueprint.build(factory, keras.layers.Layer)
            outputs = self._apply(tf.zeros((2, blueprint.d_in), blueprint.dtype), training=False)  # builds its weights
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

    def to_onnx(self, weights: Array, opset: int) -> Any:
        import tf2onnx

        dtype = self._blueprint.dtype
        function = tf.function(lambda x: self._evaluate(tf.constant(weights, dtype), x), autograph=False)
        return tf2onnx.convert.from_function(function, [tf.TensorSpec([None, self._blueprint.d_in], dtype)], opset)[0]

    def streams(self, seed: int) -> list[tf.Tensor]:
        random = np.random.default_rng(seed)
        return [tf.constant(random.integers(2**30, size=stream.shape), stream.dtype) for stream in self._streams]

    def call(self, parts: list[tf.Tensor], streams: list[tf.Tensor], x: tf.Tensor, training: bool) -> tuple[Any, ...]:
        """The outputs, the sum of the model's own penalties, and the fixed parts and the streams after the call."""
        model, fixed = self._model, self._variables[self.n_trained :]
        given = dict(zip(map(id, [*self._variables, *self._streams]), [*self._typed(parts), *streams], strict=False))
        variables = [*model.trainable_variables, *model.non_trainable_variables]
        values = [(variable, given.get(id(variable), variable.value)) for variable in variables]
        # Before Keras 3.16, `stateless_call` does not hand `training` on to the inner layers.
        with keras.StatelessScope(values, collect_losses=True) as scope:
            outputs, penalties = self._apply(x, training), model.losses
        return (
            tf.cast(tf.reshape(outputs, [x.shape[0] or -1, self._blueprint.d_out]), x.dtype),
            sum(tf.cast(tf.reduce_sum(penalty), x.dtype) for penalty in penalties),
            [tf.cast(scope.get_current_value(variable), x.dtype) for variable in fixed],
            [scope.get_current_value(stream) for stream in self._streams],
        )

    def constrained(self, parts: list[tf.Tensor]) -> list[tf.Tensor]:
        """The trained parts, as Keras's optimizers leave them after a step."""
        pairs = zip(self.trained, self._typed(parts), strict=True)
        return [
            tf.cast(weight.constraint(part) if weight.constraint else part, self._blueprint.dtype)
            for weight, part in pairs
        ]

    def stepped_by(self, optimizer: Any, parts: list[tf.Tensor], gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """A Keras optimizer moves only variables, so the trained parts pass through the model's own."""
        for variable, part in zip(self.trained, self._typed(parts), strict=True):
            variable.assign(part)
        optimizer.apply(self._typed(gradients), self.trained)
        return [tf.cast(tf.convert_to_tensor(variable), self._blueprint.dtype) for variable in self.trained]

    def split(self, flat: tf.Tensor) -> list[tf.Tensor]:
        """Flat weights as parts in the shapes of the model's variables: first the trained, then the fixed."""
        pieces = tf.split(flat, [variable.shape.num_elements() for variable in self._variables])
        return [tf.reshape(piece, variable.shape) for piece, variable in zip(pieces, self._variables, strict=True)]

    @property
    def trained(self) -> list[Any]:
        return self._variables[: self.n_trained]

    def _apply(self, x: tf.Tensor, training: bool) -> Any:
        model, n_numbers = self._model, self._blueprint.n_numbers
        if self._blueprint.cardinalities is None:
            return model(x, training=training)
        inputs = [x[:, :n_numbers], tf.cast(x[:, n_numbers:], tf.int32)]
        # A functional model takes its inputs as one list.
        arguments = inspect.signature(model.call).parameters.keys() - {"training", "mask", "kwargs"}
        return model(*inputs, training=training) if len(arguments) > 1 else model(inputs, training=training)

    def _evaluate(self, flat: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        return self.call(self.split(flat), [], x, False)[0]

    def _typed(self, parts: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.cast(part, variable.dtype) for part, variable in zip(parts, self._variables, strict=False)]


class TensorFlowOwnEngine(OwnEngine):
    network: UserNetwork

    def __init__(self, job: Job, shape: OwnShape, device: str) -> None:
        super().__init__(job, shape)
        assert shape.factory
        self.network, self._device = UserNetwork(shape.blueprint, shape.factory, device), device

    def load(self, rates: Rates, state: State) -> None:
        super().load(rates, state)
        self._penalty = None if rates.penalty is None else rates.penalty[0].astype(self.job.x.dtype)
        self._clip = rates.clip[0].astype(self.job.x.dtype) if np.isfinite(rates.clip[0]) else None
        self._moving = [tf.constant(part[0]) for part in (state.weights, state.first_moment, state.second_moment)]
        self._optimizer = None
        if choice := self.shape.optimizer:
            with self.shape.blueprint.running(), _computing_in(self.job.x.dtype.name), tf.device(self._device):
                self._optimizer = choice.build()
                if not isinstance(self._optimizer, keras.optimizers.Optimizer):
                    raise ConfigError(f"optimizer._target_: a Keras model needs a Keras optimizer, not {choice.path}.")
                self._optimizer.build(self.network.trained)
                for number, variable in enumerate(self._optimizer.variables if state.optimizer_state else ()):
                    variable.assign(state.optimizer_state[str(number)].reshape(variable.shape))
        self._graphs: dict[tuple[Any, ...], Any] = {}
        self._xla_works = True

    def moving(self) -> Array:
        return np.array(self._moving)

    def optimizer_state(self) -> dict[str, Array]:
        variables = self._optimizer.variables if self._optimizer else ()
        return {str(number): np.array(variable.numpy()).flatten() for number, variable in enumerate(variables)}

    def train_epoch(self, steps: Sequence[Step], seed: int) -> tuple[Array, Array]:
        job, losses, n_rows = self.job, [], len(steps[0].rows)
        with tf.device(self._device):
            streams = self.network.streams(seed)
            for group in in_groups(steps, max(1, GROUP_SIZE // (n_rows * self.shape.d_in))):
                batches = job.x[group.rows], job.y[group.rows], group.row_weights, group.coefficients, group.rate
                # Compiling takes seconds, which an epoch's one short batch would not repay.
                compiled = group.rows.shape[1] == n_rows
                self._moving, streams, group_losses = self._run(compiled, streams, list(map(tf.constant, batches)))
                losses.append(group_losses)
        return np.concatenate(losses), self._moving[0].numpy()

    def _run(self, compiled: bool, streams: Any, batches: list[tf.Tensor]) -> Any:
        if compiled and self._xla_works:
            try:
                return self._graph(True, streams, batches)(self._moving, streams, batches)
            except tf.errors.OpError:  # XLA does not know one of the model's operations, and has run none
                self._xla_works = False
        return self._graph(False, streams, batches)(self._moving, streams, batches)

    def _graph(self, compiled: bool, streams: Any, batches: list[tf.Tensor]) -> Any:
        """Traced here, because `tf.function` would warn of tracing again for each trial."""
        if (key := (compiled, *batches[0].shape)) not in self._graphs:
            function = tf.function(self._run_steps, autograph=False, jit_compile=compiled)
            self._graphs[key] = function.get_concrete_function(self._moving, streams, batches)
        return self._graphs[key]

    def _run_steps(self, moving: Any, streams: Any, batches: list[tf.Tensor]) -> Any:
        """The steps work on the parts of the weights and moments, because joining them is a copy of all."""
        n_steps, moving = batches[0].shape[0], list(map(self.network.split, moving))
        penalties = None if self._penalty is None else self.network.split(self._penalty)[: self.network.n_trained]

        def one_step(step: tf.Tensor, moving: Any, streams: Any, losses: tf.TensorArray) -> tuple[Any, ...]:
            moving, streams, loss = self._step(moving, streams, penalties, *(array[step] for array in batches))
            return step + 1, moving, streams, losses.write(step, loss)

        start = 0, moving, streams, tf.TensorArray(batches[0].dtype, n_steps, element_shape=())
        _, moving, streams, losses = tf.while_loop(
            lambda step, *_: step < n_steps, one_step, start, parallel_iterations=1
        )
        return [flatten(parts, ()) for parts in moving], streams, losses.stack()

    def _step(self, moving: Any, streams: Any, penalties: Any, *batch: tf.Tensor) -> tuple[Any, ...]:
        x, y, row_weights, coefficients, rate = batch
        network, n_trained = self.network, self.network.n_trained
        weights, first, second = moving[0][:n_trained], list(moving[1]), list(moving[2])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            outputs, layer_penalty, fixed, streams = network.call(moving[0], streams, x, True)
            loss = tf.reduce_sum(row_weights * row_losses(self.job.loss, outputs, y))
            objective = loss + layer_penalty
        gradients = tape.gradient(objective, weights, unconnected_gradients="zero")
        dense = list(map(tf.convert_to_tensor, gradients))  # an embedding's gradient is sparse
        gradients = adjusted(dense, weights, penalties, self._clip)
        if self._optimizer:
            self._optimizer.learning_rate = tf.cast(rate, self._optimizer.learning_rate.dtype)
            weights = network.stepped_by(self._optimizer, weights, gradients)
        else:
            factors = tf.unstack(coefficients)
            for index, gradient in enumerate(gradients):
                part = weights[index], first[index], second[index]
                updated = update(self.job.rule, len(gradient.shape) > 1, part, gradient, factors)
                weights[index], first[index], second[index] = updated
            weights = network.constrained(weights)
        return [weights + fixed, first, second], streams, loss


def loss_values(loss: OwnLoss, outputs: Array, y: Array) -> Array:
    with _computing_in(loss.dtype), tf.device("/CPU:0"):
        return np.asarray(row_losses(loss, tf.constant(outputs), tf.constant(y)))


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
