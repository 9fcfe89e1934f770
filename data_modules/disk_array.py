"""Encoded rows that do not fit in memory: a two-dimensional array in a temporary file."""

import math
import threading
from collections.abc import Callable, Iterator
from copy import copy
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from tercet.data_modules.memory import affordable_threads, has_room
from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.scratch import scratch_file
from tercet.data_modules.shards import Shards
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads

MAPPED_BYTES = 2**24  # how much of the file a gather maps at a time


class DiskArray:
    """Indexing by a slice or by row numbers gives an array.

    Mapped pages count as resident memory, so only the rows in use are mapped, for as long as their array lives.
    With `in_shards`, the rows of each shard lie together, which suits batches. Otherwise they lie in order.
    """

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike, in_shards: bool) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._row_bytes, shards = shape[1] * self.dtype.itemsize, Shards(*shape)
        self._places: Callable[[Array], Array] | None = shards.places if in_shards and shards.count > 1 else None
        self._n_stored = shards.count * shards.size if self._places else shape[0]
        self._file = scratch_file(self, self.nbytes)
        self._file.truncate(self._n_stored * self._row_bytes)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, rows: Array | slice) -> Array:
        if isinstance(rows, slice):
            span = range(len(self))[rows]
            if span and span.step == 1 and not self._places:
                return self._mapped(span.start, span.stop)
            rows = np.arange(span.start, span.stop, span.step)
        gathered, positions = self.gather(rows.ravel())
        return gathered.take(positions.reshape(rows.shape), axis=0)

    def gather(self, rows: Array) -> tuple[Array, Array]:
        """These rows in the order that is quickest to read, and the position of each in that order."""
        places, size = self._places_of(rows), -(-MAPPED_BYTES // self._row_bytes)
        segments = (places // size).astype(np.min_scalar_type(self._n_stored // size))  # small types sort by radix
        order = np.argsort(segments, kind="stable")
        gathered, positions = np.empty((len(rows), self.shape[1]), self.dtype), np.empty(len(rows), np.int32)
        places, positions[order] = places[order], np.arange(len(rows))
        for start, end in _runs(np.diff(segments[order]) != 0) if len(rows) else ():
            first, last = int(places[start:end].min()), int(places[start:end].max())
            # In its default mode, `take` would fill a copy of `out`.
            self._mapped(first, last + 1).take(places[start:end] - first, axis=0, out=gathered[start:end], mode="clip")
        return gathered, positions

    def __setitem__(self, rows: slice, values: Array) -> None:
        """Not through a map, where a full disk would crash the process."""
        places = self._places_of(np.arange(*rows.indices(len(self))))
        order = np.argsort(places, kind="stable")
        places, values = places[order], np.ascontiguousarray(values, self.dtype)[order]
        with self._lock:
            for start, end in _runs(np.diff(places) != 1):
                self._file.seek(int(places[start]) * self._row_bytes)
                self._file.write(values[start:end].data)
            self._file.flush()

    def select(self, rows: Array | slice) -> "DiskArray":
        """Some rows, in the same file. `rows` may be a mask."""
        if isinstance(rows, slice) and range(len(self))[rows] == range(len(self)):
            return self
        chosen, selection = np.arange(len(self), dtype=np.int32)[rows].copy(), copy(self)
        selection.shape = len(chosen), self.shape[1]
        selection._places = lambda rows: self._places_of(chosen[rows])
        return selection

    def _places_of(self, rows: Array) -> Array:
        """Where these rows lie in the file."""
        return self._places(rows) if self._places else rows

    def _mapped(self, start: int, end: int) -> Array:
        return np.asarray(np.memmap(self._file, self.dtype, "r", start * self._row_bytes, (end - start, self.shape[1])))


def _runs(breaks: Array) -> Iterator[tuple[int, int]]:
    """The start and end of each run of values, from whether a run breaks off after each value but the last."""
    return pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1])


Inputs = Array | DiskArray  # (rows, encoded columns)


def allocate(shape: tuple[int, int], dtype: DTypeLike, memory_limit: int, in_shards: bool) -> Inputs:
    """In memory if there is room, and else on disk. No result may depend on which."""
    if has_room(math.prod(shape) * np.dtype(dtype).itemsize, memory_limit):
        return np.empty(shape, dtype)
    return DiskArray(shape, dtype, in_shards)


def select_rows(x: Inputs, rows: Array | slice) -> Inputs:
    """Like `x[rows]`, but rows on disk stay there."""
    return x.select(rows) if isinstance(x, DiskArray) else x[rows]


def in_blocks(x: Inputs) -> Iterator[tuple[slice, Array]]:
    return ((span, x[span]) for span in spans(len(x), block_rows(x.shape[1])))


def map_rows(function: Callable[[Array], Array], x: Inputs, memory_limit: int) -> Inputs:
    """`function(x)`, for one that turns each row into another, as inputs for batches."""
    example = function(x[:1])
    mapped = allocate((len(x), example.shape[1]), example.dtype, memory_limit, in_shards=True)

    def fill(span: slice) -> None:
        mapped[span] = function(x[span])

    list(in_threads(fill, spans(len(x), block_rows(x.shape[1])), affordable_threads(memory_limit)))
    return mapped
