"""Each row's loss. Keras's own losses would average over rows and round to float32."""

from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.losses import ElementwiseLoss, Logistic, Loss, Softmax
from tercet.trainers.own.loss import OwnLoss


def row_losses(loss: Loss, outputs: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Losses (..., B) of outputs (..., B, d_out)."""
    if isinstance(loss, OwnLoss):
        d_out = outputs.shape[1]
        targets = y[:, None] if d_out == 1 else tf.one_hot(tf.cast(y, tf.int32), d_out, dtype=y.dtype)
        return tf.cast(loss.tensor_values(outputs, targets), y.dtype)
    if isinstance(loss, Softmax):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(y, tf.int32), outputs)
    if isinstance(loss, Logistic):  # the gradient of its formula would be wrong at a logit of exactly 0
        return tf.nn.sigmoid_cross_entropy_with_logits(y, tf.squeeze(outputs, -1))
    if not isinstance(loss, ElementwiseLoss):
        raise NotImplementedError(f"The TensorFlow backend cannot compute the loss {loss!r}.")
    return loss.formula(tf.math, tf.squeeze(outputs, -1), y, loss.parameter)
