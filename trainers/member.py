"""One member of a stack: what it is to do, and how far it has come."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.table import Array
from tercet.trainers.losses import Loss
from tercet.trainers.metrics import Metrics
from tercet.trainers.shape import Shape


@dataclass(frozen=True)
class StackKind:
    """Members of one kind can train together."""

    backend: str
    device: str
    dtype: str
    shape: Shape
    loss: Loss
    rule: str
    beta2: float
    batch_size: int | None
    follows_path: bool = False  # the members have a `path`, and take no steps of `rule`


@dataclass(frozen=True)
class Iterate:
    """One epoch of a method that finds its own way to the optimum."""

    weights: Array  # after it
    loss: float  # before it, without penalties
    rate: float
    is_last: bool = False


@dataclass(frozen=True, eq=False)
class Member:
    data: Rows
    train: Array  # positions in `data`
    valid: Array
    start: Array  # (P,)
    seed: tuple[int, ...]
    lr: float
    momentum: float
    schedule: str
    warmup: float
    decay: float
    clip: float
    epochs: int
    patience: int | None  # with one, the best epoch's weights are kept
    monitor: str
    average: float  # how much of the weights' running average each epoch keeps
    unit: float  # a loss of 1 in the table's units
    valid_unit: float  # the same on the validation rows, whose exposures differ
    dropout: float = 0.0
    penalty: Array | None = None
    growth_limit: float = 1e6  # the loss has diverged at this multiple of its first value
    more_metrics: Callable[[Array], Metrics] | None = None  # of the outputs on the validation rows
    converged: Callable[[Array], Array] | None = None  # for each of several epochs' weights
    path: Callable[[int], Iterate] | None = None  # by the number of epochs so far
    # Its progress is whole after every epoch, because the user's code may then stop it or fail.
    runs_user_code: bool = False
    higher_is_better: bool = False  # of `monitor`

    def work(self, shape: Shape) -> float:
        """About how many multiplications all its epochs take."""
        return 3.0 * len(self.train) * shape.n_weights * self.epochs


@dataclass
class Progress:
    """Everything that a checkpoint holds of a member."""

    weights: Array
    first_moment: Array
    second_moment: Array
    kept: Array  # the weights that the model gets: the best, the averaged or the last
    averaged: Array
    steps: int = 0
    epoch: int = 0
    best_epoch: int = 0
    best_score: float = math.inf
    first_loss: float = math.nan
    ending: str | None = None  # why it stopped: epochs, converged, patience, diverged, time, callback or pruned
    # The plateau schedule: its factor of the rate, its best score, and the epochs since that or since its last cut.
    rate_factor: float = 1.0
    plateau_score: float = math.inf
    n_stale_epochs: int = 0
    history: dict[str, list[float]] = field(default_factory=dict)  # train_loss, lr, valid_loss, valid_<metric>
    optimizer_state: Mapping[str, Array] = field(default_factory=dict)  # of a user's own optimizer
    # Its place in the stack that it last trained in, and that stack's sizes.
    slot: int = 0
    n_slots: int = 0
    batch_size: int = 0
    stack_work: float = 0.0  # of all the members that it began with, by which `device=auto` goes
    began_alone: bool = True  # as in `Job`

    @staticmethod
    def at_start(member: Member) -> "Progress":
        zeros = np.zeros_like(member.start)
        return Progress(
            member.start, zeros, zeros, member.start, member.start, ending=None if member.epochs else "epochs"
        )
