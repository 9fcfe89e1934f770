"""The members on the device, and one training step of them all. A single run has no member axis."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tercet.data_modules.table import Array
from tercet.trainers.backends.torch.network import MAX_TILED_WEIGHTS, Network, TiledNetwork
from tercet.trainers.backends.torch.rules import FusedAdam, StackedRule, UserRule
from tercet.trainers.contract import CLIP_EPSILON, NOISE_RANGE, Job, Rates, State


class DeviceStack:
    def __init__(
        self, job: Job, rates: Rates, state: State, device: torch.device, replayed: bool, network: Any = None
    ) -> None:
        """A user's `network` takes the place of the shape's `Network`, and has the same `backpropagate`."""
        self._job, self._device = job, device
        self.members = () if len(state.steps) == 1 else state.steps.shape
        self.weights, self.first, self.second = map(
            self.by_member, (state.weights, state.first_moment, state.second_moment)
        )
        is_alone_on_cpu = device.type == "cpu" and not self.members
        is_tiled = is_alone_on_cpu and job.shape.hidden and job.shape.n_weights <= MAX_TILED_WEIGHTS
        self._network = network or (TiledNetwork if is_tiled else Network)(job.shape, self.weights)
        self._gradient = self.weights.grad = torch.zeros_like(self.weights)

        self._penalty = None if rates.penalty is None else self.by_member(rates.penalty)
        self._clip = self.by_member(rates.clip[:, None]) if np.isfinite(rates.clip).any() else None
        self._last_dropped = self.by_member(np.ceil(rates.dropout * NOISE_RANGE)[:, None, None] - 1)
        self._kept_scale = self.by_member(1 / (1 - rates.dropout)[:, None, None])

        moving = self.weights, self.first, self.second
        decayed = self.tensor(job.shape.matrix_mask()) if rates.decay.any() else None
        self.rule: FusedAdam | StackedRule | UserRule = (
            FusedAdam(job, rates, int(state.steps[0]), moving, decayed)
            if job.rule == "adam" and is_alone_on_cpu and not replayed
            else StackedRule(job, moving, decayed)
        )
        self.rate = 0.0  # of the next step, for a rule that takes it from the host

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array.astype(self._job.x.dtype, order="C")).to(self._device)

    def by_member(self, array: Array) -> Tensor:
        return self.tensor(array.reshape(*self.members, *array.shape[1:]))

    def step(
        self, x: Tensor, y: Tensor, row_weights: Tensor, coefficients: Tensor, noise: Tensor | None = None
    ) -> Tensor:
        """Each member's loss before the update. `coefficients` (8, ..., 1) are a step of `step_coefficients`."""
        gradient, masks = self._gradient, () if noise is None else self._masks(noise)
        losses = self._network.backpropagate(self._job.loss, x, y, row_weights, masks, gradient)
        if self._penalty is not None:
            gradient.addcmul_(self._penalty, self.weights, value=2)
        if self._clip is not None:
            norm = torch.linalg.vector_norm(gradient, dim=-1, keepdim=True)
            gradient.mul_((self._clip / (norm + CLIP_EPSILON)).clamp_(max=1))
        if isinstance(self.rule, StackedRule):
            self.rule.step(gradient, coefficients.unbind())
        else:
            self.rule.step(gradient, self.rate)
        # For one member, `vecdot` needs a kernel that older PyTorch lacks on `mps`.
        batch_losses: Tensor = torch.linalg.vecdot(losses, row_weights) if self.members else losses.dot(row_weights)
        return batch_losses

    def _masks(self, noise: Tensor) -> tuple[Tensor, ...]:
        # Whole numbers make the clamp a comparison, which is several times faster than going through booleans.
        masks = noise.to(self.weights.dtype).sub_(self._last_dropped).clamp_(0, 1).mul_(self._kept_scale)
        return masks.split_with_sizes(self._job.shape.hidden, dim=-1)
