"""The update rules. Keras's optimizers take no rate per member, and its Adam puts epsilon elsewhere."""

from collections.abc import Sequence
from typing import Any

from tercet.trainers.backends.tensorflow.network import flatten
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.contract import CLIP_EPSILON


def adjusted(
    gradients: list[tf.Tensor], weights: Sequence[tf.Tensor], penalties: Sequence[tf.Tensor] | None, clip: Any
) -> list[tf.Tensor]:
    """Each part's gradient with its penalty, and with each member's limit on the norm. None leaves either out."""
    if penalties is not None:
        gradients = [g + 2 * penalty * w for g, penalty, w in zip(gradients, penalties, weights, strict=True)]
    if clip is not None:
        norm = tf.norm(flatten(gradients, clip.shape), axis=-1)
        factor = tf.minimum(clip / (norm + CLIP_EPSILON), 1)
        gradients = [spread(factor, gradient) * gradient for gradient in gradients]
    return gradients


def spread(by_member: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
    """A value for each member, shaped to multiply a part."""
    return tf.reshape(by_member, [*by_member.shape, *[1] * (len(part.shape) - len(by_member.shape))])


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
