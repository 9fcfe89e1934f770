"""Each row's loss. Keras's own losses would average over rows and round to float32."""

from tercet.trainers.backends.tensorflow.startup import tf


def row_losses(loss: str, outputs: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Losses (..., B) of outputs (..., B, d_out)."""
    if loss == "softmax":
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(y, tf.int32), outputs)
    output = tf.squeeze(outputs, -1)
    if loss == "logistic":
        return tf.nn.sigmoid_cross_entropy_with_logits(y, output)
    if loss == "mse":
        return tf.square(output - y)
    distance = tf.abs(output - y)
    return distance if loss == "mae" else tf.where(distance <= 1, tf.square(distance) / 2, distance - 0.5)
