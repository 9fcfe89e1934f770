"""Decides each member's batches, rates and dropout for the next epochs.

All of it follows from the member's seed and the epoch's number. So it is the same on every backend, alone or in a
stack, and after a resume.
"""

import math
from collections.abc import Sequence

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.contract import NOISE_RANGE, Plan
from tercet.trainers.member import Member, StackKind

NOISE_STARTS = 2**18


def count_steps(n_rows: int, batch_size: int | None) -> int:
    return 1 if batch_size is None else -(-n_rows // batch_size)


def noise_pool(window: int) -> Array:
    """Random values for dropout. A longer pool starts with the same ones."""
    return np.random.default_rng(0).integers(NOISE_RANGE, size=NOISE_STARTS + window, dtype=np.int16)


def rate_factors(member: Member, first_epoch: int, n_epochs: int, n_steps: int) -> Array:
    """The schedule at the middle of each step, as (epochs, steps)."""
    steps = np.arange(first_epoch * n_steps, (first_epoch + n_epochs) * n_steps).reshape(n_epochs, n_steps)
    done = (steps + 0.5) / (member.epochs * n_steps)
    factors: Array = np.minimum(done / member.warmup, 1) if member.warmup else np.ones(done.shape)
    if member.schedule == "cosine":
        factors *= 0.5 + 0.5 * np.cos(math.pi * done)
    return factors


class Planner:
    """For members whose rows start at `offsets` in the stack's arrays. Batches are padded to at least `min_size`."""

    def __init__(self, kind: StackKind, members: Sequence[Member], offsets: Sequence[int], min_size: int = 0) -> None:
        self._kind, self._members, self._offsets = kind, members, offsets
        n_rows = max(len(member.train) for member in members)
        self.batch_size = max(min(kind.batch_size or n_rows, n_rows), min_size)
        self.n_steps = count_steps(n_rows, self.batch_size)
        self._whole_batches: tuple[Array, Array, Array] | None = None

    def plan(self, first_epochs: Sequence[int], counts: Sequence[int]) -> tuple[Plan, Array]:
        """Member k takes `counts[k]` epochs. Also gives each batch's weight in its epoch, as (E or 1, K, S)."""
        size = (max(counts), len(self._members), self.n_steps)
        rates, noise_starts = np.zeros(size), np.zeros(size, dtype=np.int64)
        n_steps = np.zeros(size[:2], dtype=np.int64)
        shuffled = self.n_steps > 1
        if not shuffled and self._whole_batches is None:
            self._whole_batches = self._empty_batches(1)
            for k, member in enumerate(self._members):
                self._fill(self._whole_batches, 0, k, member.train)
        batches = self._whole_batches or self._empty_batches(size[0])
        for k, (member, first, count) in enumerate(zip(self._members, first_epochs, counts, strict=True)):
            steps = count_steps(len(member.train), self._kind.batch_size)
            n_steps[:count, k] = steps
            rates[:count, k, :steps] = member.lr * rate_factors(member, first, count, steps)
            for epoch in range(count if shuffled or member.dropout else 0):
                random = np.random.default_rng([*member.seed, first + epoch + 1])
                noise_starts[epoch, k, :steps] = random.integers(NOISE_STARTS, size=steps)
                if shuffled:
                    self._fill(batches, epoch, k, random.permutation(member.train) if steps > 1 else member.train)
        rows, row_weights, batch_weights = batches
        return Plan(rows, row_weights, rates, n_steps, noise_starts), batch_weights

    def _empty_batches(self, n_epochs: int) -> tuple[Array, Array, Array]:
        size = (n_epochs, len(self._members), self.n_steps, self.batch_size)
        rows = np.empty(size, dtype=np.int32)
        first_rows = [member.train[0] + offset for member, offset in zip(self._members, self._offsets, strict=True)]
        rows[:] = np.array(first_rows, dtype=np.int32)[:, None, None]
        return rows, np.zeros(size, dtype=self._kind.dtype), np.zeros(size[:3])

    def _fill(self, batches: tuple[Array, Array, Array], epoch: int, k: int, order: Array) -> None:
        rows, row_weights, batch_weights = (array[epoch, k] for array in batches)
        weight = self._members[k].data.weight
        rows.reshape(-1)[: len(order)] = order + self._offsets[k]
        row_weights.reshape(-1)[: len(order)] = 1 if weight is None else weight[order] / weight[order].max()
        totals = row_weights.sum(axis=1, dtype=np.float64)
        row_weights /= np.where(totals > 0, totals, 1).astype(row_weights.dtype)[:, None]
        batch_weights[:] = totals / totals.sum()
