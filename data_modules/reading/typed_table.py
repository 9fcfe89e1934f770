"""The table that `read_table` returns: the rows of one or more sources under one set of typed columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tercet.data_modules.reading import limits
from tercet.data_modules.reading.arrays import to_strings
from tercet.data_modules.reading.chunking import rechunk
from tercet.data_modules.reading.layout.totals import total_rows
from tercet.data_modules.reading.part import Part
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.reading.typing import spelling
from tercet.data_modules.reading.typing.convert import convert, to_labels
from tercet.data_modules.reading.typing.evidence import Evidence, merged
from tercet.data_modules.table import Chunk, ColumnType, Kind, match_column
from tercet.errors import DataError


class TypedTable:
    def __init__(self, sources: Sequence[Source], request: ReadRequest) -> None:
        self._size = max(limits.MIN_CHUNK_ROWS, limits.CHUNK_CELLS // max(1, len(sources[0].names)))
        self._parts = [Part(source, request, self._size) for source in sources]
        self._own_names = _align(sources)  # per source: from the table's name to its own
        self._names = list(dict.fromkeys(name for own in self._own_names for name in own))
        self.types = self._settle()
        n_totals = 0
        for part in self._parts:
            if len(totals := total_rows(part)):
                n_totals += len(totals)
                part.survey(totals)
        if n_totals:
            self.types = self._settle()
        self.n_rows = sum(part.n_rows for part in self._parts)
        self.skipped = dict(sum((source.skipped for source in sources), Counter(total=n_totals)) + Counter())
        self.notes = self._notes()
        self._is_small = 8 * self.n_rows * len(self._names) <= limits.KEPT_CHUNK_BYTES
        # Numbers in memory are as quick to cut again, and a table in memory that is predicted is read only once.
        self._n_passes_until_kept = 3 * sources[0].in_memory
        self._kept: list[Chunk] = []

    def _holders(self, name: str) -> list[tuple[Part, str]]:
        return [(part, own[name]) for part, own in zip(self._parts, self._own_names, strict=True) if name in own]

    def _settle(self) -> dict[str, ColumnType]:
        wholes = {name: _kind_and_evidence(self._holders(name)) for name in self._names}
        for part, own_names in zip(self._parts, self._own_names, strict=True):
            part.settle({own: wholes[name] for name, own in own_names.items()})
        return {name: next(part.types[own] for part, own in self._holders(name)) for name in self._names}

    def _notes(self) -> list[str]:
        notes = [f"{len(self._parts)} files were read as one table."] if len(self._parts) > 1 else []
        for part, own in zip(self._parts, self._own_names, strict=True):
            notes += part.source.notes
            if absent := [name for name in self._names if name not in own]:
                notes.append(f"{part.source.label} lacks {_listed(absent)}, so these cells are missing.")
        spelt: dict[str, list[str]] = {}
        for name in self._names:
            for phrase in dict.fromkeys(it for part, own in self._holders(name) for it in part.phrases(own)):
                spelt.setdefault(phrase, []).append(name)
        return list(dict.fromkeys(notes)) + [f"{phrase} in {_listed(names)}." for phrase, names in spelt.items()]

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        names = list(dict.fromkeys(names))
        for name in names:
            for part, own in self._holders(name):
                if own in part.refusals:
                    raise DataError(part.refusals[own])
        self._n_passes_until_kept -= any(self.types[name].kind == "text" for name in names)
        if not self._is_small or self._n_passes_until_kept > 0:
            return self._read(names)
        if not self._kept:
            self._kept = list(self._read(names))
        elif new := [name for name in names if name not in self._kept[0].columns]:
            self._kept = [
                replace(old, columns={**old.columns, **more.columns}, unreadable={**old.unreadable, **more.unreadable})
                for old, more in zip(self._kept, self._read(new), strict=True)
            ]
        return (chunk.select(names) for chunk in self._kept)

    def _read(self, names: Sequence[str]) -> Iterator[Chunk]:
        texts = [name for name in names if self.types[name].kind == "text"]
        for chunk in rechunk(self._pieces(names), self._size):
            yield replace(chunk, columns={**chunk.columns, **{name: to_labels(chunk.columns[name]) for name in texts}})

    def _pieces(self, names: Sequence[str]) -> Iterator[Chunk]:
        for part, own in zip(self._parts, self._own_names, strict=True):
            for piece in part.pieces([own[name] for name in names if name in own]):
                columns = {
                    name: piece.columns[own[name]]
                    if name in own
                    else convert(pa.nulls(piece.n_rows), self.types[name])[0]
                    for name in names
                }
                flagged = {name: piece.unreadable[own[name]] for name in names if own.get(name) in piece.unreadable}
                yield Chunk(0, piece.n_rows, columns, flagged)

    def cells(self) -> Iterator[Any]:
        for chunk in rechunk(self._cell_pieces(), self._size):
            yield pa.Table.from_arrays(list(chunk.columns.values()), names=self._names)

    def _cell_pieces(self) -> Iterator[Chunk]:
        mixed = self._names_of_mixed_type() if len(self._parts) > 1 else set()
        for part, own in zip(self._parts, self._own_names, strict=True):
            for batch in part.cells():
                n_rows = len(batch.lines)
                columns = {name: batch.columns[own[name]] if name in own else pa.nulls(n_rows) for name in self._names}
                yield Chunk(0, n_rows, columns | {name: to_strings(columns[name]) for name in mixed})

    def _names_of_mixed_type(self) -> set[str]:
        """The columns that the files store in different ways, and which can therefore be joined only as text."""
        stored: dict[str, set[Any]] = {name: set() for name in self._names}
        for part, own in zip(self._parts, self._own_names, strict=True):
            if batch := next(part.cells(), None):
                for name, types in stored.items():
                    types.add(getattr(batch.columns.get(own.get(name, "")), "type", None))
        return {name for name, types in stored.items() if len(types) > 1}


def _align(sources: Sequence[Source]) -> list[dict[str, str]]:
    """Matches each source's columns to those of the sources before it."""
    known = dict.fromkeys(sources[0].names)
    aligned = [{name: name for name in known}]
    for source in sources[1:]:
        exact = set(source.names)
        own: dict[str, str] = {}
        for name in source.names:
            alike = name if name in known else match_column(name, (it for it in known if it not in exact | own.keys()))
            own[alike or name] = name
        if 2 * len(own.keys() & known.keys()) <= max(len(own), len(aligned[0])):
            raise DataError(
                f"{source.label} has other columns ({_listed(source.names)}) than {sources[0].label} "
                f"({_listed(sources[0].names)}). Name only the files that belong together, such as 'sales_*.csv'."
            )
        known |= dict.fromkeys(own)
        aligned.append(own)
    return aligned


def _kind_and_evidence(holders: list[tuple[Part, str]]) -> tuple[Kind, Evidence]:
    surveyed = [part.evidence[own] for part, own in holders if own in part.evidence]
    whole = surveyed[0] if len(surveyed) == 1 else merged(surveyed)
    expected = [part.expected[own].kind for part, own in holders if own in part.expected]
    stated = [part.stated[own] for part, own in holders if own in part.stated]
    if expected:
        return expected[0], whole
    found = spelling.kind_of(whole)
    return stated[0] if stated and not (found == "text" and whole.n_filled) else found, whole


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:4])) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
