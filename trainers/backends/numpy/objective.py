"""A linear model's loss and gradient on all its rows."""

from functools import partial

import numpy as np

from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.contract import Objective, WeightedRows
from tercet.trainers.losses import Loss
from tercet.trainers.shape import Shape, linear_gradient, linear_outputs

# A block of so many numbers is still in the cache when the gradient needs it again.
BLOCK_CELLS = 2**20


def create_objective(shape: Shape, loss: Loss, rows: WeightedRows, device: str) -> Objective:
    n_rows = max(256, BLOCK_CELLS // (shape.d_in + shape.d_out))

    @np.errstate(all="ignore")
    def evaluate(weights: Array, block: WeightedRows) -> tuple[float, Array]:
        values, derivatives = loss.values_and_derivatives(linear_outputs(shape, weights, block.x[:]), block.y)
        derivatives *= block.row_weights[:, None]
        return float(block.row_weights @ values), linear_gradient(shape, block.x[:], derivatives)

    def objective(weights: Array) -> tuple[float, Array]:
        losses, gradients = zip(*in_threads(partial(evaluate, weights), rows.blocks(n_rows)), strict=True)
        return sum(losses), np.sum(gradients, axis=0)

    return objective
