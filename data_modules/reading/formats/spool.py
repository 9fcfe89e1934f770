"""A copy of a table on disk that is written a few columns at a time, and read a few rows at a time."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from tercet.data_modules.scratch import scratch_file


class Spool:
    def __init__(self, groups: Iterable[Iterable[Any]], n_bytes: int) -> None:
        """Each group has the record batches of the next few columns, all cut at the same rows."""
        self._file, self._lock = scratch_file(self, n_bytes), threading.Lock()
        self._extents = [list(map(self._write, batches)) for batches in groups]

    def batches(self) -> Iterator[Any]:
        for extents in zip(*self._extents, strict=True):
            parts = [self._read(*extent) for extent in extents]
            schema = pa.schema([field for part in parts for field in part.schema])
            yield pa.RecordBatch.from_arrays([column for part in parts for column in part.columns], schema=schema)

    def _write(self, batch: Any) -> tuple[int, int]:
        """Gives where it starts, and its size."""
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
            writer.write_batch(batch)
        return self._file.tell(), self._file.write(sink.getvalue())

    def _read(self, start: int, size: int) -> Any:
        buffer = pa.allocate_buffer(size)
        with self._lock:
            self._file.seek(start)
            self._file.readinto(buffer)
        return pa.ipc.open_stream(buffer).read_next_batch()
