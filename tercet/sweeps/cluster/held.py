"""A table as a worker holds it: typed chunks in memory, and no file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from distributed import Future

from tercet.config.settings import Config
from tercet.data_modules.dataset import Tables
from tercet.data_modules.table import Chunk, ColumnType, Table, Unreadable
from tercet.errors import DataError
from tercet.runs.table_cache import TableCache
from tercet.sweeps.cluster.workers import Workers


@dataclass(frozen=True)
class HeldTable:
    n_rows: int
    types: Mapping[str, ColumnType]
    skipped: Mapping[str, int]
    notes: Sequence[str]
    unreadable: Mapping[str, Unreadable] = field(default_factory=dict)
    refusals: Mapping[str, str] = field(default_factory=dict)  # of the columns that are an error to use
    held: Sequence[Chunk] = ()

    @staticmethod
    def like(table: Table) -> "HeldTable":
        """Without the chunks, which travel one by one."""
        refusals = {name: why for name in table.types if (why := _refusal(table, [name]))} if _refusal(table) else {}
        return HeldTable(table.n_rows, table.types, table.skipped, table.notes, table.unreadable, refusals)

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        for name in names:
            if name in self.refusals:
                raise DataError(self.refusals[name])
        return (chunk.select(names) for chunk in self.held)

    def cells(self) -> Iterator[Any]:
        raise NotImplementedError("Training reads only typed chunks.")


# The table and any test file, each without its chunks but with their number.
Outlines = list[tuple[HeldTable, int]]


class SentTables:
    """Sends each table to each worker once, and again only if the worker has lost it."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._sent: dict[tuple[str, Any], tuple[HeldTable, list[Future]]] = {}  # by worker and table

    def send(self, address: str, config: Config, tables: Tables) -> tuple[Outlines, list[Future]]:
        key = TableCache.table_key(config)
        sent = [self._send(address, key, tables.main)]
        if tables.test:
            sent.append(self._send(address, (key, config.settings.data.test_path), tables.test))
        return [(table, len(chunks)) for table, chunks in sent], [chunk for _, chunks in sent for chunk in chunks]

    def _send(self, address: str, key: Any, table: Table) -> tuple[HeldTable, list[Future]]:
        known = self._sent.get((address, key))
        if known is None or any(chunk.status != "finished" for chunk in known[1]):
            outline = HeldTable.like(table)
            chunks = table.chunks([name for name in table.types if name not in outline.refusals])
            self._sent[address, key] = outline, [self._workers.send(address, chunk) for chunk in chunks]
        return self._sent[address, key]


class HeldTableCache(TableCache):
    """A worker's, for configs that all name the tables that it was sent."""

    def __init__(self, outlines: Outlines, chunks: Sequence[Chunk], fingerprint: str = "") -> None:
        super().__init__()
        rest = iter(chunks)
        self._held = Tables(*(replace(table, held=list(islice(rest, n_chunks))) for table, n_chunks in outlines))
        self._fingerprint = fingerprint

    def table(self, config: Config) -> Table:
        return self._held.main

    def test_table(self, config: Config) -> Table | None:
        return self._held.test

    def fingerprint(self, config: Config) -> str:
        return self._fingerprint


def _refusal(table: Table, names: Sequence[str] | None = None) -> str | None:
    try:
        table.chunks(names or list(table.types))
    except DataError as error:
        return str(error)
    return None
