"""One member's training and prediction, each as one compiled call."""

from typing import Any, NamedTuple

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy import rules
from tercet.trainers.backends.numpy.compiling import compiled, kernel
from tercet.trainers.backends.numpy.functions import flush
from tercet.trainers.backends.numpy.handover import CLOSED, Handover, finish, next_task, offer, take_back
from tercet.trainers.backends.numpy.losses import NumberedLoss, loss_and_derivatives
from tercet.trainers.backends.numpy.network import TILE_ROWS, WeightLayout, backward, forward, layer_parts, matrix
from tercet.trainers.coefficients import adam_coefficients

FORMULAS: list[Any] = [rules.clip_factor, rules.sgd, rules.adam, adam_coefficients]
for formula in FORMULAS:
    compiled(formula)


class Data(NamedTuple):
    x: Array
    y: Array
    noise: Array  # empty without dropout
    loss: NumberedLoss


class MemberArrays(NamedTuple):
    weights: Array  # (P,), like both moments
    first: Array
    second: Array
    penalty: Array  # (P,), or empty
    is_adam: bool
    momentum: float
    beta2: float
    decay: float
    clip: float
    dropout: float


class Epoch(NamedTuple):
    """A member's part of a plan."""

    rows: Array  # (S, B)
    row_weights: Array  # (S, B)
    noise_starts: Array  # (S,)
    rates: Array  # one for each step to take
    n_steps_before: int
    n_parts: int  # 1, or 2 to offer the second half of each batch to `assist`


class Workspace(NamedTuple):
    """One thread's memory."""

    scratch: Array
    gradient: Array  # (P,)
    tile_gradient: Array  # (P,)


@kernel
def train_epoch(
    network: WeightLayout,
    data: Data,
    member: MemberArrays,
    epoch: Epoch,
    workspace: Workspace,
    other: Workspace,
    handover: Handover,
    out: Array,
) -> None:
    """Take the epoch's steps, and put their losses in `out`. `other` is the workspace of `assist`."""
    for step in range(len(epoch.rates)):
        if epoch.n_parts == 2:
            offer(handover, step)
        loss = part_gradient(network, data, member, epoch, step, 0, workspace)
        if epoch.n_parts == 2:
            if take_back(handover):
                handover.result[0] = part_gradient(network, data, member, epoch, step, 1, other)
            loss += handover.result[0]
            add(other.gradient, workspace.gradient)
        out[step] = loss
        update(network, member, workspace.gradient, epoch.rates[step], epoch.n_steps_before + step + 1)


@kernel
def assist(
    network: WeightLayout, data: Data, member: MemberArrays, epoch: Epoch, workspace: Workspace, handover: Handover
) -> None:
    """Work on what `train_epoch` offers, until the handover is closed."""
    while True:
        step = next_task(handover)
        if step == CLOSED:
            return
        finish(handover, part_gradient(network, data, member, epoch, step, 1, workspace))


@kernel
def predict(network: WeightLayout, data: Data, weights: Array, rows: Array, outputs: Array, scratch: Array) -> None:
    for start in range(0, len(rows), TILE_ROWS):
        tile = forward(
            network, weights, data.x, rows[start : start + TILE_ROWS], matrix(data.noise, 0, 0, 0), 0.0, scratch
        )
        for i in range(len(tile)):
            for j in range(tile.shape[1]):
                outputs[start + i, j] = tile[i, j]


@compiled
def part_gradient(
    network: WeightLayout, data: Data, member: MemberArrays, epoch: Epoch, step: int, part: int, workspace: Workspace
) -> float:
    """The loss of a part of a batch. Its gradient is left in the workspace."""
    rows, row_weights = epoch.rows[step], epoch.row_weights[step]
    n_rows = len(rows)
    while n_rows > epoch.n_parts and row_weights[n_rows - 1] == 0:
        n_rows -= 1
    first, end = n_rows * part // epoch.n_parts, n_rows * (part + 1) // epoch.n_parts
    d_noise, loss = 0, 0.0
    for width in network.widths[1:-1]:
        d_noise += width if member.dropout else 0
    for start in range(first, end, TILE_ROWS):
        tile = rows[start : min(start + TILE_ROWS, end)]
        noise = matrix(data.noise, epoch.noise_starts[step] + start * d_noise, len(tile), d_noise)
        outputs = forward(network, member.weights, data.x, tile, noise, member.dropout, workspace.scratch)
        loss += loss_and_derivatives(data.loss, outputs, data.y, tile, row_weights[start:])
        backward(
            network,
            member.weights,
            len(tile),
            workspace.scratch,
            workspace.gradient if start == first else workspace.tile_gradient,
        )
        if start != first:
            add(workspace.tile_gradient, workspace.gradient)
    return loss


@compiled
def add(term: Array, total: Array) -> None:
    for i in range(len(total)):
        total[i] += term[i]


@compiled
def update(network: WeightLayout, member: MemberArrays, gradient: Array, rate: float, step: int) -> None:
    weights, first, second, real = member.weights, member.first, member.second, gradient.dtype.type
    for i in range(len(member.penalty)):
        gradient[i] += real(2) * member.penalty[i] * weights[i]
    factor = real(rules.clip_factor(np.sqrt(np.dot(gradient, gradient)), member.clip) if member.clip < np.inf else 1)
    if member.decay:
        kept = real(1 - rate * member.decay)
        for layer in range(len(network.widths) - 1):
            weight = layer_parts(network, weights, layer)[0].ravel()
            for i in range(len(weight)):
                weight[i] *= kept
    # The moments of dead units shrink at every step, and under a penalty so do their weights.
    if member.is_adam:
        exact = adam_coefficients(rate, member.momentum, member.beta2, np.float64(step))
        keep_first, take_first, keep_second, take_second, step_size, epsilon = exact
        coefficients = (
            real(keep_first),
            real(take_first),
            real(keep_second),
            real(take_second),
            real(step_size),
            real(epsilon),
        )
        for i in range(len(weights)):
            w, m, v = rules.adam(weights[i], first[i], second[i], factor * gradient[i], coefficients)
            weights[i], first[i], second[i] = flush(w), flush(m), flush(v)
    else:
        for i in range(len(weights)):
            w, m = rules.sgd(weights[i], first[i], factor * gradient[i], real(rate), real(member.momentum))
            weights[i], first[i] = flush(w), flush(m)
