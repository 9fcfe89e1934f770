"""What a table looks like once it is read: typed columns, handed out in chunks of rows."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from tercet.errors import DataError, suggest

Array = NDArray[Any]
Kind = Literal["number", "text", "date"]
MAX_QUOTED = 40  # characters of a cell


@dataclass(frozen=True)
class Labels:
    """A text column. `codes` index `levels`, and -1 is missing. Each chunk has its own levels."""

    codes: NDArray[np.int32]
    levels: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Labels":
        return Labels(self.codes[rows], self.levels)


# Numbers are float64 with NaN for missing, dates are datetime64[s] with NaT. Either may be read-only.
Values = Array | Labels


@dataclass(frozen=True)
class ColumnType:
    """How a column's cells are read. A model saves it as JSON. Each key of `spelling` may be absent.

    Numbers: `decimal` and `thousands` are the marks; `unit` is a sign, a word or "duration"; `pairs` says that 3:45 is
    minutes and seconds; `bare` is what a number without a unit counts among durations; `precision` is "float32" or
    "float64"; `shown` tells of a workbook's percent format.
    Dates: `order` is as in `ReadOptions`; `clock` is "local", and without it times are UTC; `form` is "time" for
    times of day, which lie on 1970-01-01.
    Text: `levels` lists the marks for a missing value that are levels here.
    """

    kind: Kind
    spelling: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table, from row `start` (counted from 0)."""

    start: int
    n_rows: int
    columns: Mapping[str, Values]
    # Per column that has any: a mask of the cells that held something unreadable, and so count as missing.
    unreadable: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)

    def select(self, names: Sequence[str]) -> "Chunk":
        unreadable = {name: self.unreadable[name] for name in names if name in self.unreadable}
        return Chunk(self.start, self.n_rows, {name: self.columns[name] for name in names}, unreadable)


@dataclass(frozen=True)
class Unreadable:
    """A column's cells that are filled, but not with a value of its kind."""

    N_EXAMPLES: ClassVar[int] = 3
    count: int = 0
    examples: tuple[str, ...] = ()

    def __add__(self, other: "Unreadable") -> "Unreadable":
        examples = tuple(dict.fromkeys(self.examples + other.examples))
        return Unreadable(self.count + other.count, examples[: self.N_EXAMPLES])

    def as_facts(self) -> dict[str, Any]:
        """As a column's description in JSON has them."""
        return {"unreadable": self.count, "unreadable_examples": list(self.examples)}


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. None means: work it out."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | int | None = None  # false: no header; true: there is one; a number: its line, from 1
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    keep_totals: bool = False


class Table(Protocol):
    """A table of any size. It can be read many times, and always gives the same chunks."""

    @property
    def n_rows(self) -> int: ...

    @property
    def types(self) -> Mapping[str, ColumnType]:
        """Every column, in file order."""

    @property
    def skipped(self) -> Mapping[str, int]:
        """Lines of the file that are not among the rows, by reason: title, empty, total, footer, ..."""

    @property
    def notes(self) -> Sequence[str]:
        """Short sentences on what was worked out from the file."""

    @property
    def unreadable(self) -> Mapping[str, Unreadable]:
        """Of the columns that have such cells. It may take a pass over them."""

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        """The named columns. Raises DataError if one of them is ambiguous."""

    def cells(self) -> Iterator[Any]:
        """The same chunks as `pyarrow.Table`s of all columns, with every cell as the file has it."""


def fold(text: str) -> str:
    """The form in which names and levels are compared: letter case and stray spaces do not count."""
    return " ".join(unicodedata.normalize("NFC", text).split()).casefold()


def match_column(name: str, names: Iterable[str]) -> str | None:
    """The column that `name` means: the exact one, or else the only one that differs in case or spaces."""
    names = list(names)
    if name in names:
        return name
    alike = [candidate for candidate in names if fold(candidate) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, table: Table, setting: str) -> str:
    """Like `match_column`, but a miss is an error that names the setting."""
    found = match_column(name, table.types)
    if found is None:
        fix = suggest(name, list(table.types))
        raise DataError(f"{setting}: the table has no column {name!r}. {fix}{encoding_hint(table)}")
    return found


def encoding_hint(table: Table) -> str:
    """For a message about a missing column: a wrong guess of the encoding may have garbled its name."""
    return "".join(f" {note}" for note in table.notes if "data.encoding" in note)


def is_missing(values: Values) -> NDArray[np.bool_]:
    missing: NDArray[np.bool_] = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
    return missing


def unreadable_notes(columns: Mapping[str, Mapping[str, Any]], where: str = "") -> Iterator[str]:
    """A sentence on each described column that has unreadable cells and is not dropped."""
    for name, column in columns.items():
        if (count := column.get("unreadable")) and column["role"] != "dropped":
            examples = ", ".join(repr(cell[:MAX_QUOTED]) for cell in column["unreadable_examples"])
            cells = "1 unreadable cell, which counts" if count == 1 else f"{count:,} unreadable cells, which count"
            yield f"Column {name!r}{where} has {cells} as missing: {examples}."


def are_clock_times(values: Values) -> bool:
    """Whether these are times of day without a date."""
    if isinstance(values, Labels) or values.dtype.kind != "M":
        return False
    return bool((values[~np.isnat(values)].astype("datetime64[D]") == np.datetime64(0, "D")).all())


def compact(values: Values) -> Values:
    """With no more levels than rows. Those of the chunk's other rows would keep all its texts in memory."""
    if not isinstance(values, Labels) or len(values.levels) <= len(values.codes):
        return values
    levels, codes = distinct_texts(values)
    return Labels(codes, levels)


def distinct_texts(labels: Labels) -> tuple[Sequence[str], Array]:
    """The texts that these rows have, and each row's place among them, or -1 if it is missing."""
    used, codes = np.unique(np.append(labels.codes, -1), return_inverse=True)
    return [labels.levels[code] for code in used[1:].tolist()], (codes[:-1] - 1).astype(np.int32)


def concatenate(pieces: Sequence[Values]) -> Values:
    """One column from its pieces in consecutive chunks."""
    if len(pieces) == 1:
        return pieces[0]
    if not isinstance(pieces[0], Labels):
        return np.concatenate(cast(Sequence[Array], pieces))
    positions: dict[str, int] = {}
    codes = []
    for piece in cast(Sequence[Labels], pieces):
        lookup = [positions.setdefault(level, len(positions)) for level in piece.levels]
        codes.append(np.array([*lookup, -1], dtype=np.int32)[piece.codes])
    return Labels(np.concatenate(codes), list(positions))


def leading_rows(table: Table, names: Sequence[str], n_rows: int) -> dict[str, Values]:
    """The first `n_rows` of the named columns, in memory."""
    pieces: dict[str, list[Values]] = {name: [] for name in names}
    for chunk in table.chunks(list(pieces)) if names else ():
        for name, column in pieces.items():
            column.append(chunk.columns[name][: n_rows - chunk.start])
        if chunk.start + chunk.n_rows >= n_rows:
            break
    return {name: concatenate(column) for name, column in pieces.items()}
