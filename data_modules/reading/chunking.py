"""Cutting and joining runs of rows, so that a table's chunks do not depend on how its files were parsed."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import Raw
from tercet.data_modules.table import Chunk


def rechunk(pieces: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    """Chunks of `size` rows, and a shorter last one. Columns are NumPy or Arrow arrays."""
    waiting: list[Chunk] = []
    start = n_waiting = 0
    for piece in pieces:
        taken = 0
        while taken < piece.n_rows:
            n_rows = min(size - n_waiting, piece.n_rows - taken)
            waiting.append(piece if n_rows == piece.n_rows else _cut(piece, taken, n_rows))
            taken, n_waiting = taken + n_rows, n_waiting + n_rows
            if n_waiting == size:
                yield _joined(waiting, start)
                waiting, start, n_waiting = [], start + size, 0
    if waiting:
        yield _joined(waiting, start)


def _cut(piece: Chunk, start: int, n_rows: int) -> Chunk:
    rows = slice(start, start + n_rows)
    columns = {name: column[rows] for name, column in piece.columns.items()}
    return Chunk(0, n_rows, columns, {name: mask[rows] for name, mask in piece.unreadable.items()})


def _joined(pieces: Sequence[Chunk], start: int) -> Chunk:
    columns = {name: _concatenated([piece.columns[name] for piece in pieces]) for name in pieces[0].columns}
    flagged = {name for piece in pieces for name, mask in piece.unreadable.items() if mask.any()}
    unreadable = {
        name: np.concatenate([piece.unreadable.get(name, np.zeros(piece.n_rows, bool)) for piece in pieces])
        for name in columns
        if name in flagged
    }
    return Chunk(start, sum(piece.n_rows for piece in pieces), columns, unreadable)


def _concatenated(arrays: list[Raw]) -> Raw:
    if len(arrays) == 1:
        return arrays[0]
    return np.concatenate(arrays) if isinstance(arrays[0], np.ndarray) else pa.concat_arrays(arrays)
