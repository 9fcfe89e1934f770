"""What the loop asks of a backend. The loop makes every decision; a backend does only arithmetic.

Sizes: K members, P weights each, E epochs in a plan, S steps in an epoch, B rows in a batch.
Everything that crosses the contract is a NumPy array on the host, and neither side changes the other's arrays.

One step of one member, with its batch's rows, their weights s, and the step's rate:

    loss = Σ sᵢ · job.loss(output(xᵢ), yᵢ)          with dropout after each hidden activation
    g = ∂loss/∂w + 2 · penalty · w
    g = g · min(1, clip / (‖g‖ + 1e-6))
    w = w · (1 − rate · decay)                      on weight matrices only
    sgd:   m = momentum · m + g;  w = w − rate · m
    adam:  m = momentum · m + (1 − momentum) · g;  v = beta2 · v + (1 − beta2) · g²;  t = t + 1
           w = w − rate · (m / (1 − momentumᵗ)) / (√(v / (1 − beta2ᵗ)) + 1e-8)

Dropout: `noise[start : start + B · H]`, with H = sum(hidden), is read as B rows of H values, and each layer takes its
own columns. A unit is kept where its value is at least `dropout · NOISE_RANGE`, and is then divided by `1 − dropout`.

Where tercet chooses the way to a linear model's optimum, it needs no steps from the backend, only an `Objective`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tercet.data_modules.disk_array import Inputs, in_blocks, select_rows
from tercet.data_modules.scanning import spans
from tercet.data_modules.table import Array
from tercet.trainers.losses import Loss
from tercet.trainers.shape import Shape, linear_outputs

ADAM_EPSILON = 1e-8
CLIP_EPSILON = 1e-6
NOISE_RANGE = 2**15
PIECE_CELLS = 2**22  # how much of a table on disk a backend gets at a time


@dataclass(frozen=True)
class Job:
    """What all members of a stack share. The arrays move to the device once, unless the table stays on disk."""

    shape: Shape
    loss: Loss
    rule: str  # sgd or adam
    beta2: float
    x: Array  # (n, d_in), C order; its dtype, float32 or float64, is that of all arithmetic
    y: Array  # (n,), of the same dtype
    noise: Array | None  # int16 in [0, NOISE_RANGE); None when no member uses dropout
    # False for a member that began among others. It must round the same whether or not they are still beside it.
    began_alone: bool = True


@dataclass(frozen=True)
class Rates:
    """Each member's own constants, in float64."""

    momentum: Array  # (K,)
    decay: Array  # (K,)
    dropout: Array  # (K,)
    clip: Array  # (K,); infinite for no limit
    penalty: Array | None  # (K, P)


@dataclass(frozen=True)
class State:
    """All that training has changed. It moves between backends and devices."""

    weights: Array  # (K, P)
    first_moment: Array  # (K, P): m
    second_moment: Array  # (K, P): v; stays as it is under sgd
    steps: Array  # (K,) int64: steps taken, under either rule
    optimizer_state: Mapping[str, Array] = field(default_factory=dict)  # of a user's own optimizer, for one member


@dataclass(frozen=True)
class Plan:
    """The next E epochs. `rows` and `row_weights` have one epoch, not E, when all epochs use the same batches.

    A long epoch comes as several plans, each with some of its steps. To an engine, each is an epoch.
    """

    rows: Array  # (E or 1, K, S, B) int32 indices into the job's arrays; padding repeats one of the member's rows
    row_weights: Array  # like rows, in the job's dtype; a batch's add up to 1, and padding has 0
    rates: Array  # (E, K, S) float64
    n_steps: Array  # (E, K) int64: a member takes only its first n_steps; the others change nothing of it
    noise_starts: Array  # (E, K, S) int64


@dataclass(frozen=True)
class Trace:
    losses: Array  # (E, K, S): each batch's loss before its update, without the penalty; any value for steps not taken
    weights: Array  # (E, K, P): after each epoch


@dataclass(frozen=True, eq=False)
class WeightedRows:
    x: Inputs  # (n, d_in), on disk only outside the backends; its dtype is that of the others, and of the arithmetic
    y: Array  # (n,)
    row_weights: Array  # (n,); they add up to 1, except in `blocks`

    def blocks(self, n_rows: int) -> Iterator["WeightedRows"]:
        """Each in memory."""
        for span in spans(len(self.y), n_rows):
            yield WeightedRows(self.x[span], self.y[span], self.row_weights[span])

    def outputs(self, shape: Shape, weights: Array) -> Array:
        """Of a linear model."""
        return np.concatenate([linear_outputs(shape, weights, x) for _, x in in_blocks(self.x)])

    def column_sums(self, factors: Array) -> Array:
        """`factors @ x`, for factors (..., n)."""
        return np.asarray(sum(factors[..., span] @ x for span, x in in_blocks(self.x)))

    def select(self, rows: Array | slice) -> "WeightedRows":
        row_weights = self.row_weights[rows]
        return WeightedRows(select_rows(self.x, rows), self.y[rows], row_weights / row_weights.sum())


# From a linear model's weights (P,) to its weighted mean loss and the gradient (P,) of that.
Objective = Callable[[Array], tuple[float, Array]]


class Engine(Protocol):
    """One job on one device. A member that overflows raises nothing and does not disturb the others."""

    def load(self, rates: Rates, state: State) -> None:
        """Take on K members, in place of any earlier ones."""

    def load_rows(self, x: Array, y: Array) -> None:
        """Take these in place of the job's."""

    def run(self, plan: Plan) -> Trace: ...

    def state(self) -> State: ...

    def outputs(self, weights: Array, rows: Array) -> Array:
        """Outputs (M, n, d_out) of any weights (M, P) on their rows (M, n), without dropout."""


class Backend(Protocol):
    """What each package under `backends` provides."""

    def devices(self) -> list[str]:
        """The accelerators that it can use here, such as `cuda:0` or `mps`."""

    def create_engine(self, job: Job, device: str) -> Engine:
        """`device` is `cpu` or one of `devices()`."""

    def create_objective(self, shape: Shape, loss: Loss, rows: WeightedRows, device: str) -> Objective: ...
