"""A table as a worker holds it: typed chunks in memory, and no file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tercet.config.settings import Config
from tercet.data_modules.dataset import Tables
from tercet.data_modules.table import Chunk, ColumnType, Table, Unreadable
from tercet.errors import DataError
from tercet.runs.table_cache import TableCache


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


class HeldTableCache(TableCache):
    """For configs that all name these tables."""

    def __init__(self, tables: Tables, fingerprint: str) -> None:
        super().__init__()
        self._held, self._fingerprint = tables, fingerprint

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
