"""The update rules. Keras's optimizers take no rate per member, and its Adam puts epsilon elsewhere."""

from collections.abc import Sequence

from tercet.trainers.backends.tensorflow.startup import tf


def update(
    rule: str, decays: bool, moving: Sequence[tf.Tensor], gradient: tf.Tensor, coefficients: Sequence[tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """One part's weights and moments after a step of `step_coefficients`."""
    weight, first, second = moving
    active, shrink, keep_first, take_first, keep_second, take_second, step_size, epsilon = coefficients
    gradient = tf.where(active > 0, gradient, tf.zeros_like(gradient))
    if decays:
        weight -= shrink * weight
    direction = first = keep_first * first + take_first * gradient
    if rule == "adam":
        second = keep_second * second + take_second * tf.square(gradient)
        direction = first / (tf.sqrt(second) + epsilon)
    return weight - step_size * direction, first, second
