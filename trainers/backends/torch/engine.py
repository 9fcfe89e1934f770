"""Walks a plan step by step. On a GPU the host only queues work, and waits once, for the plan's results."""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from tercet.data_modules.table import Array
from tercet.trainers.backends.torch.feed import Feed
from tercet.trainers.backends.torch.graphs import Replayed, can_replay
from tercet.trainers.backends.torch.network import Network
from tercet.trainers.backends.torch.stack import DeviceStack
from tercet.trainers.backends.torch.threads import threads_for
from tercet.trainers.coefficients import step_coefficients
from tercet.trainers.contract import Job, Plan, Rates, State, Trace


class TorchEngine:
    def __init__(self, job: Job, device: torch.device) -> None:
        self._job, self._device = job, device
        self._replayed = can_replay(device)
        self._feed = Feed(job, device)
        self._noise = None if job.noise is None else torch.tensor(job.noise, device=device)

    def load(self, rates: Rates, state: State) -> None:
        self._rates, self._steps = rates, state.steps.copy()
        self._stack = DeviceStack(self._job, rates, state, self._device, self._replayed)
        self._step: Callable[..., Tensor] = Replayed(self._stack.step) if self._replayed else self._stack.step

    def load_rows(self, x: Array, y: Array) -> None:
        self._feed = Feed(replace(self._job, x=x, y=y), self._device)

    def state(self) -> State:
        weights, first, second = (
            part.numpy(force=True).reshape(len(self._steps), -1).copy()
            for part in (self._stack.weights, self._stack.first, self._stack.second)
        )
        return State(weights, first, second, self._steps.copy())

    @torch.no_grad()
    def run(self, plan: Plan) -> Trace:
        with threads_for(plan.rows.shape[-1] * self._stack.weights.numel()):
            return self._run(plan)

    def _run(self, plan: Plan) -> Trace:
        stack, (n_epochs, n_members, n_slots) = self._stack, plan.rates.shape
        rows, row_weights = (
            array.swapaxes(1, 2).reshape(len(array), n_slots, *stack.members, -1)
            for array in (plan.rows, plan.row_weights)
        )
        table = step_coefficients(self._job, self._rates, self._steps, plan)
        coefficients = stack.tensor(table.reshape(n_epochs * n_slots, -1, *stack.members, 1))
        inputs = zip(self._feed.batches(rows), cycle(stack.tensor(row_weights).flatten(0, 1)), coefficients)
        losses = stack.weights.new_zeros((n_epochs * n_slots, *stack.members))
        weights = stack.weights.new_empty((n_epochs, *stack.weights.shape))
        for epoch, n_steps in enumerate(plan.n_steps.max(axis=1).tolist()):
            for slot in range(n_slots):
                (x, y), batch_weights, coefficient = next(inputs)
                if slot < n_steps:
                    stack.rate = float(plan.rates[epoch, 0, slot])
                    noise = self._noise_windows(plan.noise_starts[epoch, :, slot], y.shape)
                    losses[epoch * n_slots + slot] = self._step(x, y, batch_weights, coefficient, *noise)
            weights[epoch] = stack.weights
        self._steps += plan.n_steps.sum(axis=0)
        return Trace(
            losses.numpy(force=True).reshape(n_epochs, n_slots, n_members).swapaxes(1, 2),
            weights.numpy(force=True).reshape(n_epochs, n_members, -1),
        )

    @torch.no_grad()
    def outputs(self, weights: Array, rows: Array) -> Array:
        shape = self._job.shape
        outputs = np.empty((*rows.shape, shape.d_out), self._job.x.dtype)
        members = 0 if len(weights) == 1 else slice(None)
        network = Network(shape, torch.from_numpy(weights[members].astype(outputs.dtype)).to(self._device))
        block = max(64, 2 * self._feed.chunk_size // (len(weights) * max(shape.widths)))
        for start in range(0, rows.shape[1], block):
            with threads_for(min(block, rows.shape[1]) * weights.size):
                x, _ = self._feed.gather(rows[members, start : start + block])
                outputs[members, start : start + block] = network(x).numpy(force=True)
        return outputs

    def _noise_windows(self, starts: Array, batch_shape: torch.Size) -> tuple[Tensor, ...]:
        """The step's noise (..., B, H), or nothing without dropout."""
        if self._noise is None or not self._job.shape.hidden:
            return ()
        size = batch_shape[-1] * sum(self._job.shape.hidden)
        return (torch.cat([self._noise[start : start + size] for start in starts.tolist()]).view(*batch_shape, -1),)
