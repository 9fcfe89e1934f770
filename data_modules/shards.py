"""Divides a large table into random samples, so that an epoch can take one after the other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.table import Array

MAX_ROWS, MAX_CELLS = 2**18, 2**23  # of a shard


@dataclass(frozen=True)
class Shards:
    """Each run of `count` rows gives one row to every shard, in a rotation drawn for that run.

    So a shard stands for the whole table, also if that is sorted or periodic. Shards follow from the table's size
    alone, and are the same in memory and on disk.
    """

    n_rows: int
    n_columns: int

    @cached_property
    def count(self) -> int:
        return max(-(-self.n_rows // MAX_ROWS), -(-self.n_rows * self.n_columns // MAX_CELLS))

    @property
    def size(self) -> int:
        """The most rows that a shard has."""
        return -(-self.n_rows // self.count)

    def rows(self, shard: int) -> Array:
        rows: Array = (np.arange(self.size) * self.count + (shard + self._rotations) % self.count).astype(np.int32)
        return rows if rows[-1] < self.n_rows else rows[:-1]

    def places(self, rows: Array) -> Array:
        """Where these rows lie if the shards are stored one after the other, each in `size` places."""
        runs, within = np.divmod(rows, self.count)
        return np.asarray((within - self._rotations[runs]) % self.count * self.size + runs)

    @cached_property
    def _rotations(self) -> Array:
        return np.random.default_rng(0).integers(self.count, size=self.size)
