"""What every format hands over: named columns of cells that are not yet interpreted, in batches of rows."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from tercet.data_modules.reading.arrays import Raw
from tercet.data_modules.reading.limits import check_columns
from tercet.data_modules.reading.typing.native import stated_kind
from tercet.data_modules.table import ColumnType, Kind, ReadOptions, match_column


@dataclass(frozen=True)
class ReadRequest:
    """What the caller of `read_table` asked for."""

    options: ReadOptions
    expect: Mapping[str, ColumnType]
    keep_empty_rows: bool
    for_training: bool = False
    class_column: str | None = None
    memory_limit: int = sys.maxsize

    @property
    def header_line(self) -> int | None:
        header = self.options.header
        return None if isinstance(header, bool) or not header else header

    def expected(self, names: Sequence[str]) -> dict[str, ColumnType]:
        """`expect` under the table's own names."""
        exact = set(names)
        found = {name if name in exact else match_column(name, names): type_ for name, type_ in self.expect.items()}
        return {name: type_ for name, type_ in found.items() if name is not None}

    def trained(self, names: Sequence[str]) -> dict[str, Mapping[str, str]]:
        """How a model's training spelt these columns. The kinds that settings force say nothing of that."""
        forced = (ColumnType("number"), ColumnType("text")) if self.for_training else ()
        return {name: type_.spelling for name, type_ in self.expected(names).items() if type_ not in forced}


@dataclass(frozen=True)
class Batch:
    columns: Mapping[str, Raw]
    lines: Sequence[int]  # where each row is in the file, for messages


class Source(ABC):
    """One file, sheet or table in memory."""

    row_word = "row"
    is_typed_by_hand = False  # so it may close with a row of totals
    in_memory = False
    separator: str | None = None
    decimal: str | None = None  # the decimal mark, where the first rows prove it

    def __init__(self, label: str, names: Iterable[object], n_rows: int | None) -> None:
        self.label = label
        self.names = unique_names(names)
        check_columns(len(self.names), label)
        self.n_rows = n_rows  # None if only a pass can tell
        self.stored: dict[str, pa.DataType] = {}  # the columns' types, if the format has any
        self.shown: dict[str, str] = {}  # a workbook's columns that are, or may be, shown as percentages
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Of the columns whose kind the format itself states."""
        return {name: kind for name, type_ in self.stored.items() if (kind := stated_kind(type_))}

    @property
    def is_workbook(self) -> bool:
        return self.is_typed_by_hand and self.in_memory

    @abstractmethod
    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[Batch]:
        """The named columns, best in batches of `n_rows`."""

    def cells(self, n_rows: int) -> Iterator[Batch]:
        """All columns as Arrow arrays, with every cell as the file has it."""
        return self.batches(self.names, n_rows)

    def keep_as_text(self, names: Sequence[str]) -> None:  # noqa: B027  only text files convert anything early
        """These columns turned out to be text, so their spelling matters."""


def unique_names(written: Iterable[object]) -> list[str]:
    valid = (str(name).encode(errors="replace").decode().strip() for name in written)  # JSON allows half a character
    names = [name or f"Unnamed: {position}" for position, name in enumerate(valid)]
    taken, repeats = set(names), Counter[str]()
    for position, name in enumerate(names):
        if repeats[name]:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[position] = f"{name}.{repeats[name]}"
            taken.add(names[position])
        repeats[name] += 1
    return names
