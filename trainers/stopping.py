"""Takes a member through the epochs just computed, up to the one at which it stops."""

import math
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.member import Member, Progress

# A start that is already perfect must not make ordinary noise look like divergence.
SMALLEST_FIRST_LOSS = 1e-6
# On a plateau the rate is halved, down to a floor. A score must fall by a fraction of itself to count as better.
PLATEAU_CUT, PLATEAU_FLOOR, PLATEAU_GAIN = 0.5, 1e-3, 1e-4
PLATEAU_EPOCHS = 10  # without a patience; with one, the rate is cut several times before that runs out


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

    scores = _scores(member, columns)[:n_epochs].tolist()
    if member.schedule == "plateau":
        for score in scores:
            _watch_plateau(member, state, score)
    if member.patience is None or "valid_loss" not in columns:
        state.kept, state.best_epoch = candidates[n_epochs - 1].copy(), state.epoch + n_epochs
    else:
        for index, score in enumerate(scores):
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


def hurry(member: Member, state: Progress, affordable_epochs: float) -> None:
    """Stops a member that has no time for its next epoch. A cosine schedule is squeezed into the epochs that remain."""
    if state.ending:
        return
    if (middle := state.epoch + 0.5) > affordable_epochs and state.epoch:
        state.ending = "time"
    elif member.schedule == "cosine":
        squeezed = min(max(affordable_epochs, state.epoch + 1), member.epochs)
        wanted, planned = (math.cos(math.pi / 2 * middle / n_epochs) for n_epochs in (squeezed, member.epochs))
        state.rate_factor = (wanted / planned) ** 2


def _scores(member: Member, columns: dict[str, Array]) -> Array:
    """What the member is judged by in each epoch. Lower is better."""
    loss = columns.get("valid_loss", columns["train_loss"])
    if (scores := columns.get(f"valid_{member.monitor}")) is None:
        return loss
    # A metric that the validation rows do not define, such as AUC with one class, gives way to the loss.
    return np.where(np.isnan(scores), loss, -scores if member.higher_is_better else scores)


def _watch_plateau(member: Member, state: Progress, score: float) -> None:
    state.n_stale_epochs += 1
    if score + PLATEAU_GAIN * abs(score) < state.plateau_score:
        state.plateau_score, state.n_stale_epochs = score, 0
    elif state.n_stale_epochs >= (PLATEAU_EPOCHS if member.patience is None else -(-member.patience // 4)):
        state.rate_factor, state.n_stale_epochs = max(state.rate_factor * PLATEAU_CUT, PLATEAU_FLOOR), 0
