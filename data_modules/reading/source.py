"""What every format hands over: named columns of cells that are not yet interpreted, in batches of rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import Arrow
from tercet.data_modules.reading.limits import check_columns
from tercet.data_modules.table import Array, ColumnType, Kind, ReadOptions, match_column

Raw = Array | Arrow


@dataclass(frozen=True)
class Request:
    """What the caller of `read_table` asked for."""

    options: ReadOptions
    expect: Mapping[str, ColumnType]
    keep_empty_rows: bool

    @property
    def header_line(self) -> int | None:
        header = self.options.header
        return None if isinstance(header, bool) or not header else header

    def expected(self, names: Sequence[str]) -> dict[str, ColumnType]:
        """`expect` under the table's own names."""
        exact = set(names)
        found = {name if name in exact else match_column(name, names): type_ for name, type_ in self.expect.items()}
        return {name: type_ for name, type_ in found.items() if name is not None}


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
        self.kinds: dict[str, Kind] = {}  # of the columns whose kind the format itself states
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []

    @abstractmethod
    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[Batch]:
        """The named columns, best in batches of `n_rows`."""

    def cells(self, n_rows: int) -> Iterator[Batch]:
        """All columns as Arrow arrays, with every cell as the file has it."""
        return self.batches(self.names, n_rows)

    def keep_as_text(self, names: Sequence[str]) -> None:  # noqa: B027  only text files convert anything early
        """These columns turned out to be text, so their spelling matters."""


def unique_names(written: Iterable[object]) -> list[str]:
    names = [str(name).strip() or f"Unnamed: {position}" for position, name in enumerate(written)]
    taken, repeats = set(names), Counter[str]()
    for position, name in enumerate(names):
        if repeats[name]:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            names[position] = f"{name}.{repeats[name]}"
            taken.add(names[position])
        repeats[name] += 1
    return names


def native_kind(column: Raw) -> Kind | None:
    if isinstance(column, np.ndarray):
        return "date" if column.dtype.kind == "M" else "number"
    return kind_of_type(column.type)


def kind_of_type(type_: pa.DataType) -> Kind | None:
    """Number or date for the types that need no parsing."""
    types = pa.types
    if types.is_floating(type_) or types.is_integer(type_) or types.is_decimal(type_) or types.is_duration(type_):
        return "number"
    return "date" if types.is_timestamp(type_) or types.is_date(type_) else None


def stated_kind(type_: pa.DataType) -> Kind | None:
    """The kind that a stored type stands for. Plain strings may hold anything."""
    return "text" if pa.types.is_boolean(type_) or pa.types.is_dictionary(type_) else kind_of_type(type_)
