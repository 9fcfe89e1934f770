"""One pass over a table's chunks, spread over the cores, with results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from tercet.data_modules.table import Array, Chunk, Values

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_CELLS = 2**20
MIN_BLOCK_ROWS = 2048
# Wider blocks keep the cores busy inside the linear algebra, and several at once would only cost memory.
MAX_THREADED_WIDTH = 512
MAX_THREADS = 4
SHOWS_BAR = ContextVar("shows_bar", default=False)  # only the command line draws one


@dataclass(frozen=True)
class Block:
    """Some rows of a chunk: `rows` are their numbers in the table."""

    rows: Array
    columns: dict[str, Values]


def block_rows(width: int) -> int:
    """How many rows to work on at once when each takes `width` numbers."""
    return max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(width, 1))


def scan(chunks: Iterable[Chunk], wanted: Array, width: int, function: Callable[[Block], Result]) -> Iterator[Result]:
    """`function` of each block of the rows that the mask `wanted` marks."""

    def pieces() -> Iterator[tuple[Chunk, Array]]:
        for chunk in chunks:
            rows = np.flatnonzero(wanted[chunk.start : chunk.start + chunk.n_rows])
            if len(rows):
                yield from ((chunk, piece) for piece in np.array_split(rows, -(-len(rows) // block_rows(width))))

    def apply(piece: tuple[Chunk, Array]) -> Result:
        chunk, rows = piece
        taken = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        return function(Block(rows + chunk.start, {name: values[taken] for name, values in chunk.columns.items()}))

    results = in_threads(apply, pieces()) if width <= MAX_THREADED_WIDTH else map(apply, pieces())
    return _with_bar(results, int(np.count_nonzero(wanted)), width)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but a few items ahead. NumPy and Arrow release the interpreter while they work."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    from threadpoolctl import threadpool_limits

    n_threads = min(os.cpu_count() or 1, MAX_THREADS)
    pending: deque[Future[Result]] = deque()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(n_threads) as pool:
        for item in chain((first.pop(0) for _ in range(2)), items):
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _with_bar(results: Iterator[Result], n_rows: int, width: int) -> Iterator[Result]:
    n_blocks = n_rows // block_rows(width)
    if n_blocks < 32 or not SHOWS_BAR.get():
        return results
    from tqdm import tqdm

    return iter(tqdm(results, "reading", n_blocks, leave=False, disable=None, unit="block", delay=0.5))
