"""Parquet and Feather files, whose names, types and length are known without a pass."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from tercet.data_modules.reading.arrays import Arrow, Raw, arrow_owned
from tercet.data_modules.reading.formats.ahead import read_ahead
from tercet.data_modules.reading.formats.files import faults, seekable
from tercet.data_modules.reading.formats.memory import data_positions, plain_column
from tercet.data_modules.reading.formats.spool import Spool
from tercet.data_modules.reading.limits import chunk_rows
from tercet.data_modules.reading.source import Batch, ReadRequest, Source
from tercet.data_modules.reading.typing.native import stored_type
from tercet.errors import DataError
from tercet.progress import tracked

_READ_BUFFER_BYTES = 1 << 16  # without one, Arrow loads whole row groups
# Arrow holds a dictionary and a page of each column that it reads, both as stored and decoded.
_MOST_COLUMN_BYTES = 3_000_000
_READER_FRACTION = 0.1  # of the memory limit


class _Columnar(Source):
    def __init__(self, path: Path, request: ReadRequest) -> None:
        self._path, content = path, seekable(path)
        self._unpacked = None if isinstance(content, Path) else arrow_owned(content.getbuffer())
        with faults(path):
            self._schema, n_rows = self._describe()
            positions = data_positions(self._schema)
            fields = [self._schema.field(position) for position in positions]
            super().__init__(repr(str(path)), (field.name for field in fields), n_rows)
            self._positions = dict(zip(self.names, positions, strict=True))
            # A model of format 1 knows a period by the number under which pandas stores it.
            spellings = request.trained(self.names).items()
            self._as_stored = {name for name, it in spellings if "decimal" in it and "precision" not in it}
            self.stored = {
                name: stored_type(self._plain(name, pa.nulls(0, field.type), field))
                for name, field in zip(self.names, fields, strict=True)
            }

    def _plain(self, name: str, column: Arrow, field: pa.Field) -> Raw:
        return column if name in self._as_stored else plain_column(column, field)

    def _open(self) -> Any:
        return pa.OSFile(str(self._path)) if self._unpacked is None else pa.BufferReader(self._unpacked)

    @abstractmethod
    def _describe(self) -> tuple[Any, int]:
        """The schema and the number of rows."""

    @abstractmethod
    def _record_batches(self, positions: list[int], n_rows: int) -> Iterator[Any]: ...

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[Batch]:
        start = 1
        with faults(self._path):
            for batch in read_ahead(self._record_batches([self._positions[name] for name in names], n_rows)):
                batch.validate(full=True)  # damaged offsets would crash the process
                columns = map(self._plain, names, batch.columns, batch.schema)
                yield Batch(dict(zip(names, columns, strict=True)), range(start, start + batch.num_rows))
                start += batch.num_rows
        pa.default_memory_pool().release_unused()  # Arrow would sit on the pass's buffers
        if start - 1 != self.n_rows:
            raise DataError(f"{self.label} is damaged: it has {start - 1:,} rows and says {self.n_rows:,}.")


class Parquet(_Columnar):
    def __init__(self, path: Path, request: ReadRequest) -> None:
        super().__init__(path, request)
        stored, metadata = self._schema.names, self._metadata
        # Arrow picks columns by name, and takes a.b for a part of a.
        self._by_name = len(set(stored)) == len(stored) and not any(map(pa.types.is_nested, self._schema.types))
        group_bytes = metadata.row_group(0).total_byte_size if metadata.num_row_groups else 0
        column_bytes = min(_MOST_COLUMN_BYTES, 3 * group_bytes // max(len(stored), 1) + _READ_BUFFER_BYTES)
        self._most_columns = max(1, int(_READER_FRACTION * request.memory_limit / column_bytes))

    def _describe(self) -> tuple[Any, int]:
        from pyarrow.parquet import ParquetFile

        with self._open() as file:
            parquet = ParquetFile(file)
            self._metadata = parquet.metadata
            return parquet.schema_arrow, parquet.metadata.num_rows

    def _record_batches(self, positions: list[int], n_rows: int) -> Iterator[Any]:
        if len(positions) <= self._most_columns or not self._by_name:
            yield from self._decoded(positions, n_rows)
            return
        for batch in self._spool.batches():
            yield from (batch.select(positions).slice(start, n_rows) for start in range(0, len(batch), n_rows))

    @cached_property
    def _spool(self) -> Spool:
        """For more columns than Arrow can decode at once within the memory limit."""
        positions, size = list(range(len(self._schema))), self._most_columns

        def decoded(some: list[int]) -> Iterator[Any]:
            for row_group in range(self._metadata.num_row_groups):  # Arrow cuts only some types at their ends
                yield from self._decoded(some, chunk_rows(len(self.names)), [row_group])

        groups = [decoded(positions[start : start + size]) for start in positions[::size]]
        return Spool(tracked(groups, len(groups), "Reading"), 8 * self._metadata.num_rows * len(positions))

    def _decoded(self, positions: list[int], n_rows: int, row_groups: list[int] | None = None) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        stored = self._schema.names
        wanted = [stored[position] for position in positions] if self._by_name else None
        with self._open() as file:
            parquet = ParquetFile(file, metadata=self._metadata, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
            for batch in parquet.iter_batches(n_rows, row_groups, wanted):
                yield batch if self._by_name else batch.select(positions)


class Feather(_Columnar):
    def _describe(self) -> tuple[Any, int]:
        with self._open() as file:
            reader = pa.ipc.open_file(file)
            return reader.schema, sum(reader.get_batch(n).num_rows for n in range(reader.num_record_batches))

    def _record_batches(self, positions: list[int], n_rows: int) -> Iterator[Any]:
        with self._open() as file:
            reader = pa.ipc.open_file(file)
            for number in range(reader.num_record_batches):
                yield reader.get_batch(number).select(positions)
