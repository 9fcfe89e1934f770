"""Walks a plan for a user's model: one member, and batches without padding, which would spoil batch statistics."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.coefficients import step_coefficients
from tercet.trainers.contract import Job, Plan, Rates, State, Trace
from tercet.trainers.own.shape import OwnNetwork, OwnShape


class Step(NamedTuple):
    rows: Array
    row_weights: Array
    coefficients: Array  # (8,), of `step_coefficients`
    rate: Array  # a scalar


class OwnEngine(ABC):
    network: OwnNetwork

    def __init__(self, job: Job, shape: OwnShape) -> None:
        self.job, self.shape = job, shape

    @abstractmethod
    def train_epoch(self, steps: Sequence[Step], seed: int) -> tuple[Array, Array]:
        """Each step's loss, and the weights after the last. The model's own randomness follows from `seed`."""

    @abstractmethod
    def moving(self) -> Array:
        """(3, P): the weights and both moments."""

    @abstractmethod
    def optimizer_state(self) -> dict[str, Array]:
        """That of the user's own optimizer, if there is one."""

    def load_rows(self, x: Array, y: Array) -> None:
        self.job = replace(self.job, x=x, y=y)

    def load(self, rates: Rates, state: State) -> None:
        self._rates, self._steps = rates, state.steps.copy()

    def state(self) -> State:
        weights, first, second = self.moving()[:, None]
        return State(weights, first, second, self._steps.copy(), self.optimizer_state())

    def run(self, plan: Plan) -> Trace:
        coefficients = step_coefficients(self.job, self._rates, self._steps, plan)[..., 0]
        epochs = []
        for epoch, n_steps in enumerate(plan.n_steps[:, 0]):
            # Seeded by the steps so far, so that a resumed run draws the same numbers.
            with self.shape.blueprint.running(int(self._steps[0]) + 1) as seed:
                epochs.append(self.train_epoch(list(_steps(plan, epoch, coefficients[epoch])), seed))
            self._steps += n_steps
        losses, weights = zip(*epochs, strict=True)
        return Trace(np.array(losses)[:, None], np.array(weights)[:, None])

    def outputs(self, weights: Array, rows: Array) -> Array:
        return outputs_in_blocks(self.network, weights[0], self.job.x[rows[0]])[None]


def outputs_in_blocks(network: OwnNetwork, weights: Array, x: Array, n_rows: int = 4096) -> Array:
    return np.concatenate([network.outputs(weights, x[start : start + n_rows]) for start in range(0, len(x), n_rows)])


def in_groups(steps: Sequence[Step], most: int) -> Iterator[Step]:
    """Runs of at most so many steps with equally many rows, each as one `Step` whose arrays have a leading axis."""
    for _, run in groupby(steps, key=lambda step: len(step.rows)):
        alike = list(run)
        for start in range(0, len(alike), most):
            yield Step(*map(np.array, zip(*alike[start : start + most], strict=True)))


def _steps(plan: Plan, epoch: int, coefficients: Array) -> Iterator[Step]:
    batches, all_weights = (array[epoch % len(array), 0] for array in (plan.rows, plan.row_weights))
    n_real = np.count_nonzero(all_weights, axis=1).tolist()
    steps = zip(batches, all_weights, coefficients, plan.rates[epoch, 0], n_real, strict=True)
    for rows, row_weights, factors, rate, n_rows in steps:
        if n_rows == len(rows):
            yield Step(rows, row_weights, factors, rate)
        elif n_rows > 1:
            yield Step(rows[row_weights > 0], row_weights[row_weights > 0], factors, rate)
        else:
            # A row by itself has no batch statistics, so rows of the first batch join it, with a weight of 0.
            yield Step(np.where(row_weights > 0, rows, batches[0]), row_weights, factors, rate)
