"""One pass over a table's chunks, spread over the cores, with results in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tercet.data_modules.table import Array, Chunk, Values
from tercet.data_modules.threads import MAX_THREADS, in_threads
from tercet.progress import tracked

Result = TypeVar("Result")

BLOCK_CELLS = 2**20
MIN_BLOCK_ROWS = 2048
# Wider blocks keep the cores busy inside the linear algebra, and several at once would only cost memory.
MAX_THREADED_WIDTH = 512


@dataclass(frozen=True)
class Block:
    """Some rows of a chunk: `rows` are their numbers in the table."""

    rows: Array
    columns: dict[str, Values]
    numbers: Array | None = None  # (rows, columns): the same cells, if the table is one array of numbers

    def covers(self, rows: Array, names: Iterable[str]) -> bool:
        return self.columns.keys() >= set(names) and bool(np.isin(rows, self.rows, kind="table").all())


def block_rows(width: int) -> int:
    """How many rows to work on at once when each takes `width` numbers."""
    return max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(width, 1))


def spans(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def scan(
    chunks: Iterable[Chunk],
    wanted: Array,
    width: int,
    function: Callable[[Block], Result],
    most_threads: int = MAX_THREADS,
) -> Iterator[Result]:
    """`function` of each block of the rows that the mask `wanted` marks."""

    def pieces() -> Iterator[tuple[Chunk, Array]]:
        for chunk in chunks:
            rows = np.flatnonzero(wanted[chunk.start : chunk.start + chunk.n_rows])
            if len(rows):
                yield from ((chunk, piece) for piece in np.array_split(rows, -(-len(rows) // block_rows(width))))

    def apply(piece: tuple[Chunk, Array]) -> Result:
        chunk, rows = piece
        taken = _as_slice(rows)
        return function(Block(rows + chunk.start, {name: values[taken] for name, values in chunk.columns.items()}))

    results = in_threads(apply, pieces(), most_threads) if width <= MAX_THREADED_WIDTH else map(apply, pieces())
    n_blocks = int(np.count_nonzero(wanted)) // block_rows(width)
    return tracked(results, n_blocks) if n_blocks >= 32 else results


def scan_array(
    numbers: Array, places: Mapping[str, int], wanted: Array, width: int, function: Callable[[Block], Result]
) -> Iterator[Result]:
    """Like `scan`, for the columns at these places of an array. They are not taken apart, which would copy them."""
    rows, chosen = np.flatnonzero(wanted), list(places.values())
    is_whole = chosen == list(range(numbers.shape[1]))

    def apply(piece: Array) -> Result:
        block = numbers[_as_slice(piece)]
        block = block if is_whole else block.take(chosen, axis=1)
        return function(Block(piece, dict(zip(places, block.T, strict=True)), block))

    return in_threads(apply, np.array_split(rows, -(-len(rows) // block_rows(width))))


def _as_slice(rows: Array) -> Array | slice:
    """If the rising row numbers have no gap."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
