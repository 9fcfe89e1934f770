"""One member's training and prediction, each as one compiled call."""

from typing import Any, NamedTuple

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers import losses
from tercet.trainers.backends.coefficients import adam_coefficients
from tercet.trainers.backends.numpy import rules
from tercet.trainers.backends.numpy.compiling import compiled, kernel
from tercet.trainers.backends.numpy.functions import flush
from tercet.trainers.backends.numpy.network import TILE_ROWS, Network, backward, forward, layer_parts, matrix

LOSSES = ("mse", "mae", "huber", "logistic", "softmax")
MSE, MAE, HUBER, LOGISTIC, SOFTMAX = range(len(LOSSES))

for formula in (rules.clip_factor, rules.sgd, adam_coefficients, rules.adam, *sum(losses.ONE_OUTPUT.values(), ())):
    compiled(formula)


class Data(NamedTuple):
    x: Array
    y: Array
    noise: Array  # empty without dropout
    loss: int


class Rule(NamedTuple):
    """One member's constants."""

    is_adam: bool
    momentum: float
    beta2: float
    decay: float
    clip: float
    penalty: Array  # (P,), or empty


@kernel
def train_epoch(
    network: Network,
    data: Data,
    rule: Rule,
    dropout: float,
    state: Array,  # (3, P or more): the weights and both moments
    n_steps_before: int,
    rows: Array,  # (S, B)
    shares: Array,  # (S, B)
    rates: Array,  # one for each step to take
    noise_starts: Array,  # (S,)
    batch_losses: Array,  # (S,), to fill
    scratch: Array,
    gradients: Array,  # (2, P or more): room for a batch's and a tile's
) -> None:
    n_weights = network.starts[-1] + 3 * len(network.wave_columns)
    weights, gradient, tile_gradient = state[0, :n_weights], gradients[0, :n_weights], gradients[1, :n_weights]
    d_noise = 0
    for width in network.widths[1:-1]:
        d_noise += width if dropout else 0
    for step in range(len(rates)):
        n_rows = rows.shape[1]
        while n_rows > 1 and shares[step, n_rows - 1] == 0:
            n_rows -= 1
        loss = 0.0
        for start in range(0, n_rows, TILE_ROWS):
            tile = rows[step, start : min(start + TILE_ROWS, n_rows)]
            noise = matrix(data.noise, noise_starts[step] + start * d_noise, len(tile), d_noise)
            outputs = forward(network, weights, data.x, tile, noise, dropout, scratch)
            loss += loss_and_slopes(data.loss, outputs, data.y, tile, shares[step, start:])
            backward(network, weights, len(tile), scratch, tile_gradient if start else gradient)
            for i in range(n_weights if start else 0):
                gradient[i] += tile_gradient[i]
        batch_losses[step] = loss
        update(network, rule, weights, state[1], state[2], gradient, rates[step], n_steps_before + step + 1)


@kernel
def predict(network: Network, data: Data, weights: Array, rows: Array, outputs: Array, scratch: Array) -> None:
    for start in range(0, len(rows), TILE_ROWS):
        tile = forward(
            network, weights, data.x, rows[start : start + TILE_ROWS], matrix(data.noise, 0, 0, 0), 0.0, scratch
        )
        for i in range(len(tile)):
            for j in range(tile.shape[1]):
                outputs[start + i, j] = tile[i, j]


@compiled
def loss_and_slopes(loss: int, outputs: Array, y: Array, rows: Array, shares: Array) -> float:
    """The tile's part of the batch's loss. Its slopes replace the outputs."""
    total, real = 0.0, outputs.dtype.type
    for i in range(len(rows)):
        target = y[rows[i]]
        if loss == SOFTMAX:
            value = softmax_and_slopes(outputs[i], int(target))
        else:
            value, outputs[i, 0] = one_output_loss(loss, np.float64(outputs[i, 0]), np.float64(target))
        total += shares[i] * value
        for j in range(outputs.shape[1]):
            outputs[i, j] = flush(real(shares[i] * outputs[i, j]))
    return total


@compiled
def one_output_loss(loss: int, output: Any, y: Any) -> tuple[Any, Any]:
    if loss == MSE:
        return losses.mse(output, y), losses.mse_slope(output, y)
    if loss == MAE:
        return losses.mae(output, y), losses.mae_slope(output, y)
    if loss == HUBER:
        return losses.huber(output, y), losses.huber_slope(output, y)
    return losses.logistic(output, y), losses.logistic_slope(output, y)


@compiled
def softmax_and_slopes(logits: Array, label: int) -> Any:
    top, chosen, total = logits[0], logits[label], logits.dtype.type(0)
    for logit in logits:
        top = logit if logit > top else top
    for j in range(len(logits)):
        logits[j] = np.exp(logits[j] - top)
        total += logits[j]
    for j in range(len(logits)):
        logits[j] /= total
    logits[label] -= 1
    return np.log(total) + (top - chosen)


@compiled
def update(
    network: Network, rule: Rule, weights: Array, first: Array, second: Array, gradient: Array, rate: float, step: int
) -> None:
    real = weights.dtype.type
    for i in range(len(rule.penalty)):
        gradient[i] += real(2) * rule.penalty[i] * weights[i]
    factor = real(rules.clip_factor(np.sqrt(np.dot(gradient, gradient)), rule.clip) if rule.clip < np.inf else 1)
    if rule.decay:
        kept = real(1 - rate * rule.decay)
        for layer in range(len(network.widths) - 1):
            weight = layer_parts(network, weights, layer)[0].ravel()
            for i in range(len(weight)):
                weight[i] *= kept
    # The moments of dead units shrink at every step, and under a penalty so do their weights.
    if rule.is_adam:
        a, b, c, d, e, f = adam_coefficients(rate, rule.momentum, rule.beta2, np.float64(step))
        coefficients = real(a), real(b), real(c), real(d), real(e), real(f)
        for i in range(len(weights)):
            w, m, v = rules.adam(weights[i], first[i], second[i], factor * gradient[i], coefficients)
            weights[i], first[i], second[i] = flush(w), flush(m), flush(v)
    else:
        for i in range(len(weights)):
            w, m = rules.sgd(weights[i], first[i], factor * gradient[i], real(rate), real(rule.momentum))
            weights[i], first[i] = flush(w), flush(m)
