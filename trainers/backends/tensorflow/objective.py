"""A linear model's loss and gradient on all its rows. The few calls would not repay compiling."""

from tercet.data_modules.table import Array
from tercet.trainers.backends.tensorflow.losses import row_losses
from tercet.trainers.backends.tensorflow.network import split
from tercet.trainers.backends.tensorflow.startup import tf, use_device
from tercet.trainers.contract import Objective, WeightedRows
from tercet.trainers.losses import Loss
from tercet.trainers.paging import in_pieces
from tercet.trainers.shape import Shape


@in_pieces
def create_objective(shape: Shape, loss: Loss, rows: WeightedRows, device: str) -> Objective:
    name = use_device(device)
    with tf.device(name):
        x, y, row_weights = map(tf.identity, (rows.x[:], rows.y, rows.row_weights))

    def objective(weights: Array) -> tuple[float, Array]:
        with tf.device(name):
            flat = tf.identity(weights)
            with tf.GradientTape() as tape:
                tape.watch(flat)
                matrix, *bias = split(shape, flat)
                total = tf.reduce_sum(row_weights * row_losses(loss, sum(bias, x @ matrix), y))
            return float(total), tape.gradient(total, flat).numpy()

    return objective
