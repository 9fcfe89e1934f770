"""The table that `read_table` returns: the rows of one or more sources under one set of typed columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from tercet.data_modules.reading import limits
from tercet.data_modules.reading.arrays import to_strings
from tercet.data_modules.reading.chunking import rechunk
from tercet.data_modules.reading.layout.totals import total_rows
from tercet.data_modules.reading.part import Part
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.reading.typing import kinds
from tercet.data_modules.reading.typing.convert import convert, to_labels
from tercet.data_modules.reading.typing.evidence import Evidence, merged
from tercet.data_modules.table import Chunk, ColumnType, Kind, Unreadable, match_column
from tercet.errors import DataError


class TypedTable:
    def __init__(self, sources: Sequence[Source], request: ReadRequest) -> None:
        self._size = limits.chunk_rows(len(sources[0].names))
        self._parts = [Part(source, request, self._size) for source in sources]
        self._local_names = _align(sources)  # per source: from the table's name to the source's
        self._names = list(dict.fromkeys(name for local in self._local_names for name in local))
        self._class_column = request.class_column and match_column(request.class_column, self._names)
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
        most_kept = min(limits.KEPT_CHUNK_BYTES, limits.KEPT_FRACTION * request.memory_limit)
        self._is_small = 8 * self.n_rows * len(self._names) <= most_kept
        # Numbers in memory are as quick to cut again, and a table in memory that is predicted is read only once.
        self._n_passes_until_kept = 3 * sources[0].in_memory
        self._kept: list[Chunk] = []

    def _holders(self, name: str) -> list[tuple[Part, str]]:
        return [
            (part, local[name]) for part, local in zip(self._parts, self._local_names, strict=True) if name in local
        ]

    def _settle(self) -> dict[str, ColumnType]:
        wholes = {name: _kind_and_evidence(self._holders(name), name == self._class_column) for name in self._names}
        for part, local_names in zip(self._parts, self._local_names, strict=True):
            part.settle({local: wholes[name] for name, local in local_names.items()})
        return {name: next(part.types[local] for part, local in self._holders(name)) for name in self._names}

    def _notes(self) -> list[str]:
        notes = [f"{len(self._parts)} files were read as one table."] if len(self._parts) > 1 else []
        for part, local in zip(self._parts, self._local_names, strict=True):
            notes += part.source.notes
            if absent := [name for name in self._names if name not in local]:
                notes.append(f"{part.source.label} lacks {_listed(absent)}, so these cells are missing.")
        return list(dict.fromkeys(notes)) + self._sentences(self._names, lambda part, local: part.phrases(local))

    def changes(self, names: Sequence[str]) -> list[str]:
        """Sentences on those of these columns that are spelt unlike training's."""
        return self._sentences(names, lambda part, local: part.changes(local))

    def _sentences(self, names: Sequence[str], phrases: Callable[[Part, str], Iterable[str]]) -> list[str]:
        """Each phrase with the columns that it is true of."""
        columns: dict[str, list[str]] = {}
        for name in names:
            for phrase in dict.fromkeys(it for part, local in self._holders(name) for it in phrases(part, local)):
                columns.setdefault(phrase, []).append(name)
        return [f"{phrase} in {_listed(names)}." for phrase, names in columns.items()]

    @cached_property
    def unreadable(self) -> dict[str, Unreadable]:
        found: dict[str, Unreadable] = {}
        for part, local_names in zip(self._parts, self._local_names, strict=True):
            names = {local: name for name, local in local_names.items()}
            for local, cells in part.unreadable():
                found[names[local]] = found.get(names[local], Unreadable()) + cells
        return found

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        names = list(dict.fromkeys(names))
        for name in names:
            for part, local in self._holders(name):
                if local in part.refusals:
                    raise DataError(part.refusals[local])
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
        for part, local in zip(self._parts, self._local_names, strict=True):
            for piece in part.pieces([local[name] for name in names if name in local]):
                columns = {
                    name: piece.columns[local[name]]
                    if name in local
                    else convert(pa.nulls(piece.n_rows), self.types[name])[0]
                    for name in names
                }
                flagged = {name: piece.unreadable[local[name]] for name in names if local.get(name) in piece.unreadable}
                yield Chunk(0, piece.n_rows, columns, flagged)

    def cells(self) -> Iterator[Any]:
        for chunk in rechunk(self._cell_pieces(), self._size):
            yield pa.Table.from_arrays(list(chunk.columns.values()), names=self._names)

    def _cell_pieces(self) -> Iterator[Chunk]:
        mixed = self._names_of_mixed_type() if len(self._parts) > 1 else set()
        for part, local in zip(self._parts, self._local_names, strict=True):
            for batch in part.cells():
                n_rows = len(batch.lines)
                columns = {
                    name: batch.columns[local[name]] if name in local else pa.nulls(n_rows) for name in self._names
                }
                yield Chunk(0, n_rows, columns | {name: to_strings(columns[name]) for name in mixed})

    def _names_of_mixed_type(self) -> set[str]:
        """The columns that the files store in different ways, and which can therefore be joined only as text."""
        stored: dict[str, set[Any]] = {name: set() for name in self._names}
        for part, local in zip(self._parts, self._local_names, strict=True):
            if batch := next(part.cells(), None):
                for name, types in stored.items():
                    types.add(getattr(batch.columns.get(local.get(name, "")), "type", None))
        return {name for name, types in stored.items() if len(types) > 1}


def _align(sources: Sequence[Source]) -> list[dict[str, str]]:
    """Matches each source's columns to those of the sources before it."""
    known = dict.fromkeys(sources[0].names)
    aligned = [{name: name for name in known}]
    for source in sources[1:]:
        exact = set(source.names)
        local: dict[str, str] = {}
        for name in source.names:
            alike = (
                name if name in known else match_column(name, (it for it in known if it not in exact | local.keys()))
            )
            local[alike or name] = name
        if 2 * len(local.keys() & known.keys()) <= max(len(local), len(aligned[0])):
            raise DataError(
                f"{source.label} has other columns ({_listed(source.names)}) than {sources[0].label} "
                f"({_listed(sources[0].names)}). Name only the files that belong together, such as 'sales_*.csv'."
            )
        known |= dict.fromkeys(local)
        aligned.append(local)
    return aligned


def _kind_and_evidence(holders: list[tuple[Part, str]], holds_classes: bool) -> tuple[Kind, Evidence]:
    whole = merged([part.evidence[local] for part, local in holders if local in part.evidence])
    expected = [part.expected[local].kind for part, local in holders if local in part.expected]
    stated = [part.stated[local] for part, local in holders if local in part.stated]
    if expected:
        return expected[0], whole
    found = kinds.kind_of(whole)
    if holds_classes and found == "number" and kinds.count_numbers(whole, "") < whole.n_filled:
        return "text", whole
    return stated[0] if stated and not (found == "text" and whole.n_filled) else found, whole


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:4])) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
