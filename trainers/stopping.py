"""Takes a member through the epochs just computed, up to the one at which it stops."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.member import Member, Progress
from tercet.trainers.metrics import HIGHER_IS_BETTER

# A start that is already perfect must not make ordinary noise look like divergence.
SMALLEST_FIRST_LOSS = 1e-6


@dataclass
class Epochs:
    """A member's epochs that were just computed. Each array has a row for each."""

    weights: Array
    candidates: Array  # the weights that the epoch offers the model
    history: dict[str, Array]  # in the units of training
    first_loss: float  # of the first batch
    at_optimum: bool = False  # after the last of them


def advance(member: Member, state: Progress, epochs: Epochs) -> None:
    """Epochs past the stop are dropped, so the result does not depend on how many were planned at once."""
    weights, candidates, columns = epochs.weights, epochs.candidates, epochs.history
    if not state.epoch:
        state.first_loss = epochs.first_loss
    n_epochs = len(weights)
    ending = "converged" if epochs.at_optimum else "epochs" if state.epoch + n_epochs >= member.epochs else None
    ceiling = member.growth_limit * max(state.first_loss, SMALLEST_FIRST_LOSS)
    stops = {"diverged": ~(columns["train_loss"] <= ceiling) | ~np.isfinite(weights).all(axis=1)}
    if member.converged:
        stops["converged"] = member.converged(weights)
    for reason, reached in stops.items():
        if reached[:n_epochs].any():
            n_epochs, ending = int(reached.argmax()) + 1, reason

    if member.patience is None or "valid_loss" not in columns:
        state.kept, state.best_epoch = candidates[n_epochs - 1].copy(), state.epoch + n_epochs
    else:
        scores = columns[f"valid_{member.monitor}"][:n_epochs] * (-1 if member.monitor in HIGHER_IS_BETTER else 1)
        # A metric that the validation rows do not define, such as AUC with one class, gives way to the loss.
        scores = np.where(np.isnan(scores), columns["valid_loss"][:n_epochs], scores)
        for index, score in enumerate(scores.tolist()):
            epoch = state.epoch + index + 1
            if score < state.best_score and math.isfinite(score):
                state.kept, state.best_epoch, state.best_score = candidates[index].copy(), epoch, score
            elif epoch - state.best_epoch >= member.patience and (ending != "diverged" or index + 1 < n_epochs):
                n_epochs, ending = index + 1, "patience"
                break

    for name, values in columns.items():
        unit = {"train_loss": member.unit, "valid_loss": member.valid_unit}.get(name, 1)
        state.history.setdefault(name, []).extend((values[:n_epochs].astype(np.float64) * unit).tolist())
    state.weights, state.averaged = weights[n_epochs - 1].copy(), candidates[n_epochs - 1].copy()
    state.epoch += n_epochs
    state.ending = ending
