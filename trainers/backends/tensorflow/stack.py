"""Several epochs of all members as one XLA program. A single run has no member axis."""

from functools import cached_property
from typing import Any, NamedTuple

from tercet.trainers.backends.tensorflow.losses import row_losses
from tercet.trainers.backends.tensorflow.network import Network, flatten, split
from tercet.trainers.backends.tensorflow.rules import adjusted, spread, update
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.losses import Loss
from tercet.trainers.shape import Shape

MAX_PROGRAMS = 16


class Constants(NamedTuple):
    """What holds for a whole plan. Each None leaves its work out of the program."""

    x: tf.Tensor
    y: tf.Tensor
    noise: tf.Tensor | None
    first_kept: tf.Tensor  # (..., 1, 1): the least noise that keeps a unit
    kept_scale: tf.Tensor  # (..., 1, 1)
    penalty: tf.Tensor | None  # (..., P)
    clip: tf.Tensor | None  # (...)


class Steps(NamedTuple):
    """One step's inputs, or with a leading axis those of many."""

    rows: Any  # (..., B)
    row_weights: Any  # (..., B)
    noise_starts: Any  # (...)
    coefficients: Any  # (8, ...)


class DeviceStack:
    def __init__(self, shape: Shape, loss: Loss, rule: str, dtype: str, members: tuple[int, ...]) -> None:
        self._shape, self._loss, self._rule, self._dtype, self._members = shape, loss, rule, dtype, members
        self._network = Network(shape, members, dtype)
        self._programs: dict[Any, Any] = {}

    def train(self, *arguments: Any) -> Any:
        """`_train`, compiled for these sizes. Calling the `tf.function` itself warns of retracing after a few jobs."""
        sizes = tuple(None if tensor is None else tuple(tensor.shape) for tensor in tf.nest.flatten(arguments))
        if (program := self._programs.get(sizes)) is None:
            program = tf.function(self._train, jit_compile=True, autograph=False).get_concrete_function(*arguments)
            self._programs = dict([*list(self._programs.items())[1 - MAX_PROGRAMS :], (sizes, program)])
        return program(*arguments)

    @cached_property
    def predict(self) -> Any:
        """`_predict` as a plain graph, because XLA would compile again for each number of rows."""
        return tf.function(self._predict, autograph=False).get_concrete_function(
            tf.TensorSpec((*self._members, self._shape.n_weights), self._dtype),
            tf.TensorSpec((None, self._shape.d_in), self._dtype),
            tf.TensorSpec((*self._members, None), tf.int32),
        )

    def _predict(self, weights: tf.Tensor, x: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return self._network.stateless_call(split(self._shape, weights), [], tf.gather(x, rows))[0]

    def _train(
        self, constants: Constants, state: tf.Tensor, steps: Steps, n_steps: tf.Tensor, n_epochs: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The state (3, ..., P), losses (E * S, ...) and weights (E, ..., P). It runs `n_epochs` of the E."""
        capacity = n_steps.shape[0]
        n_slots = steps.rows.shape[0] // capacity

        def take_step(step: tf.Tensor, parts: Any, losses: tf.TensorArray) -> tuple[Any, ...]:
            parts, loss = self._step(constants, parts, Steps(*(tf.gather(table, step) for table in steps)))
            return step + 1, parts, losses.write(step, loss)

        def run_epoch(epoch: tf.Tensor, parts: Any, losses: tf.TensorArray, trace: tf.TensorArray) -> tuple[Any, ...]:
            start = epoch * n_slots
            end = start + tf.gather(n_steps, epoch)
            _, parts, losses = tf.while_loop(lambda step, *_: step < end, take_step, (start, parts, losses))
            return epoch + 1, parts, losses, trace.write(epoch, flatten([part[0] for part in parts], self._members))

        parts = list(zip(*(split(self._shape, flat) for flat in tf.unstack(state)), strict=True))
        losses = tf.TensorArray(state.dtype, capacity * n_slots, element_shape=self._members)
        trace = tf.TensorArray(state.dtype, capacity, element_shape=state.shape[1:])
        _, parts, losses, trace = tf.while_loop(
            lambda epoch, *_: epoch < n_epochs, run_epoch, (0, parts, losses, trace)
        )
        return (
            tf.stack([flatten(kind, self._members) for kind in zip(*parts, strict=True)]),
            losses.stack(),
            trace.stack(),
        )

    def _step(self, constants: Constants, parts: Any, step: Steps) -> tuple[Any, tf.Tensor]:
        """`parts` has the weights and both moments of each part. Gives them after the step, and the losses before."""
        weights = [part[0] for part in parts]
        x, y = tf.gather(constants.x, step.rows), tf.gather(constants.y, step.rows)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            outputs, _ = self._network.stateless_call(weights, [], x, self._masks(constants, step))
            losses = tf.reduce_sum(step.row_weights * row_losses(self._loss, outputs, y), axis=-1)
        penalties = None if constants.penalty is None else split(self._shape, constants.penalty)
        gradients = adjusted(tape.gradient(losses, weights), weights, penalties, constants.clip)
        updated = []
        for name, part, gradient in zip(self._shape.parts, parts, gradients, strict=True):
            coefficients = [spread(row, gradient) for row in tf.unstack(step.coefficients)]
            updated.append(update(self._rule, name.startswith("weight"), part, gradient, coefficients))
        return updated, losses

    def _masks(self, constants: Constants, step: Steps) -> list[tf.Tensor]:
        if constants.noise is None:
            return []
        size = step.rows.shape[-1] * sum(self._shape.hidden)
        # A slice would make XLA take the starts for constants, and compile again for each plan.
        noise = tf.gather(constants.noise, step.noise_starts[..., None] + tf.range(size))
        noise = tf.reshape(noise, [*step.rows.shape, -1])
        masks = tf.where(tf.cast(noise, constants.x.dtype) >= constants.first_kept, constants.kept_scale, 0)
        return list(tf.split(masks, self._shape.hidden, axis=-1))
