"""A linear model's loss and gradient on all its rows."""

import torch

from tercet.data_modules.table import Array
from tercet.trainers.backends.torch.feed import resident
from tercet.trainers.backends.torch.network import Network
from tercet.trainers.backends.torch.threads import threads_for
from tercet.trainers.contract import Objective, WeightedRows
from tercet.trainers.losses import Loss
from tercet.trainers.paging import in_pieces
from tercet.trainers.shape import Shape


@in_pieces
def create_objective(shape: Shape, loss: Loss, rows: WeightedRows, device: str) -> Objective:
    x, y, row_weights = resident([rows.x[:], rows.y, rows.row_weights], torch.device(device))
    flat = x.new_zeros(shape.n_weights)
    network = Network(shape, flat)

    def objective(weights: Array) -> tuple[float, Array]:
        flat.copy_(torch.tensor(weights))
        gradient = torch.empty_like(flat)
        with threads_for(len(x) * shape.n_weights):
            total = network.backpropagate(loss, x, y, row_weights, (), gradient).dot(row_weights)
        return total.item(), gradient.numpy(force=True)

    return objective
