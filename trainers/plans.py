"""Decides each member's batches, rates and dropout for the next epochs.

All of it follows from the member's seed and the epoch's number. So it is the same on every backend, alone or in a
stack, and after a resume.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tercet.data_modules.scanning import spans
from tercet.data_modules.table import Array
from tercet.trainers.contract import NOISE_RANGE, Plan
from tercet.trainers.member import Member, StackKind

NOISE_STARTS = 2**18

Batches = tuple[Array, Array, Array]  # the rows, their weights, and the total weight of each batch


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
    """For members whose rows start at `offsets` in the stack's arrays. Batches are padded to at least `min_size`.

    A plan holds at most `max_rows` of an epoch, for all members together, or else one step.
    """

    def __init__(
        self, kind: StackKind, members: Sequence[Member], offsets: Sequence[int], max_rows: int, min_size: int = 0
    ) -> None:
        self._kind, self._members, self._offsets = kind, members, offsets
        n_rows = max(len(member.train) for member in members)
        self.batch_size = max(min(kind.batch_size or n_rows, n_rows), min_size)
        self.n_steps = count_steps(n_rows, self.batch_size)
        self._steps_per_plan = max(1, max_rows // (len(members) * self.batch_size))
        self._weight_units = [None if m.data.weight is None else m.data.weight[m.train].max() for m in members]
        self._whole_batches: Batches | None = None

    @property
    def splits_epochs(self) -> bool:
        return self._steps_per_plan < self.n_steps

    def plans(self, first_epochs: Sequence[int], counts: Sequence[int]) -> Iterator[tuple[Plan, Array]]:
        """Member k takes `counts[k]` epochs, which must be at most 1 if it `splits_epochs`.

        With each plan comes the total weight of each batch's rows, as (E or 1, K, S).
        """
        size = (max(counts), len(self._members), self.n_steps)
        rates, noise_starts = np.zeros(size), np.zeros(size, dtype=np.int64)
        n_steps = np.zeros(size[:2], dtype=np.int64)
        shuffled, orders = self.n_steps > 1, {}
        leaders = self._leaders(first_epochs, counts)
        if not shuffled and self._whole_batches is None:
            self._whole_batches = self._empty_batches(1, 1)
            for k, member in enumerate(self._members):
                self._fill(self._whole_batches, 0, k, member.train)
        for k, (member, first, count) in enumerate(zip(self._members, first_epochs, counts, strict=True)):
            steps = count_steps(len(member.train), self._kind.batch_size)
            n_steps[:count, k] = steps
            rates[:count, k, :steps] = member.lr * rate_factors(member, first, count, steps)
            noise_starts[:, k] = noise_starts[:, leaders[k]]
            for epoch in range(count if leaders[k] == k and (shuffled or member.dropout) else 0):
                random = np.random.default_rng([*member.seed, first + epoch + 1])
                noise_starts[epoch, k, :steps] = random.integers(NOISE_STARTS, size=steps)
                if shuffled:
                    order = _shuffled(member, first + epoch, random) if steps > 1 else [member.train]
                    orders[epoch, k] = _in_pieces(order, self._steps_per_plan * self.batch_size)
        for span in spans(self.n_steps, self._steps_per_plan):
            batches = self._whole_batches or self._empty_batches(size[0], span.stop - span.start)
            for (epoch, k), pieces in orders.items():
                self._fill(batches, epoch, k, next(pieces, self._members[k].train[:0]))
            if shuffled and len(set(leaders)) < len(leaders):
                batches = (batches[0].take(leaders, 1), batches[1].take(leaders, 1), batches[2].take(leaders, 1))
            taken = np.minimum(n_steps, span.stop) - np.minimum(n_steps, span.start)
            yield Plan(*batches[:2], rates[..., span], taken, noise_starts[..., span]), batches[2]

    def _leaders(self, first_epochs: Sequence[int], counts: Sequence[int]) -> list[int]:
        """For each member, the first one that draws the same batches. The trials of a sweep mostly share theirs."""
        draws = [
            (member.data, id(member.train), member.seed, bool(member.dropout), *more)
            for member, *more in zip(self._members, self._offsets, first_epochs, counts, strict=True)
        ]
        places = {draw: k for k, draw in reversed(list(enumerate(draws)))}
        return [places[draw] for draw in draws]

    def _empty_batches(self, n_epochs: int, n_steps: int) -> Batches:
        size = (n_epochs, len(self._members), n_steps, self.batch_size)
        rows = np.empty(size, dtype=np.int32)
        first_rows = [member.train[0] + offset for member, offset in zip(self._members, self._offsets, strict=True)]
        rows[:] = np.array(first_rows, dtype=np.int32)[:, None, None]
        return rows, np.zeros(size, dtype=self._kind.dtype), np.zeros(size[:3])

    def _fill(self, batches: Batches, epoch: int, k: int, order: Array) -> None:
        rows, row_weights, totals = (array[epoch, k] for array in batches)
        weight = self._members[k].data.weight
        rows.reshape(-1)[: len(order)] = order + self._offsets[k]
        row_weights.reshape(-1)[: len(order)] = 1 if weight is None else weight[order] / self._weight_units[k]
        totals[:] = row_weights.sum(axis=1, dtype=np.float64)
        row_weights /= np.where(totals > 0, totals, 1).astype(row_weights.dtype)[:, None]


def _shuffled(member: Member, epoch: int, random: np.random.Generator) -> Iterator[Array]:
    """The training rows, one shard after the other. All members take the shards in one order, to share the reading."""
    shards = member.data.shards
    if shards.count == 1:
        yield random.permutation(member.train)
        return
    is_training = np.zeros(shards.n_rows, dtype=bool)
    is_training[member.train] = True
    for shard in np.random.default_rng(epoch).permutation(shards.count):
        rows = shards.rows(shard)
        rows = rows[is_training[rows]]
        random.shuffle(rows)
        yield rows


def _in_pieces(parts: Iterable[Array], size: int) -> Iterator[Array]:
    """The same values in pieces of this size, and a shorter last one."""
    rest = np.zeros(0, np.int32)
    for part in parts:
        rest = np.concatenate([rest, part])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    yield rest
