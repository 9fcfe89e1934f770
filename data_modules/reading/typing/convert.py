"""From cells to typed values, once a column's kind and spelling are known."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, Raw, as_arrow, distinct_texts, from_numpy, spread, to_numpy
from tercet.data_modules.reading.typing.dates import NAT, dates_of_numbers, find_dates
from tercet.data_modules.reading.typing.evidence import normalized
from tercet.data_modules.reading.typing.marks import MISSING_TEXT, MISSING_VALUE, is_mark
from tercet.data_modules.reading.typing.native import native_dates, native_kind, native_numbers
from tercet.data_modules.reading.typing.numbers import find_numbers
from tercet.data_modules.reading.typing.spelling import plain_unit
from tercet.data_modules.table import Array, ColumnType, Labels


def convert(column: Raw, type_: ColumnType) -> tuple[Raw, Array | None]:
    """The values, and a mask of the unreadable cells. Text stays an Arrow dictionary until `to_labels`."""
    if native_kind(column) == type_.kind:
        return native_numbers(column) if type_.kind == "number" else native_dates(column), None
    if (native_kind(column), type_.kind) == ("number", "date"):
        numbers = native_numbers(column)
        dates = dates_of_numbers(numbers)
        return dates, np.isnat(dates) & ~np.isnan(numbers)
    texts, codes = distinct_texts(as_arrow(column))
    if type_.kind == "text":
        return _levels(texts, codes, type_), None
    missing = np.nan if type_.kind == "number" else NAT
    values = np.full(len(texts), missing)
    filled = ~is_mark(texts, MISSING_VALUE)
    if filled.any():
        (_parse_numbers if type_.kind == "number" else _parse_dates)(normalized(texts), type_, values)
    unreadable = filled & np.isnan(values)
    return spread(values, codes, missing), spread(unreadable, codes, False) if unreadable.any() else None


def to_labels(column: Arrow) -> Labels:
    """With just the levels that occur, in the order in which they first do."""
    used = column.indices.dictionary_encode()
    return Labels(to_numpy(used.indices, np.int32, -1), column.dictionary.take(used.dictionary).to_pylist())


def _parse_numbers(texts: Arrow, type_: ColumnType, values: Array) -> None:
    found = find_numbers(texts)
    allowed = np.array([plain_unit(unit) in ("", type_.spelling.get("unit")) for unit in found.units], bool)
    numbers = found.values(type_.spelling.get("decimal", "."))
    values[found.positions] = np.where(allowed[found.unit_codes], numbers, np.nan)


def _parse_dates(texts: Arrow, type_: ColumnType, values: Array) -> None:
    found = find_dates(texts)
    values[found.positions] = found.values(type_.spelling.get("order", "dmy"))
    others = np.flatnonzero(np.isnat(values))
    numbers = find_numbers(texts.take(from_numpy(others)))
    values[others[numbers.positions]] = np.where(numbers.are_bare(), dates_of_numbers(numbers.values(".")), NAT)


def _levels(texts: Arrow, codes: Array, type_: ColumnType) -> Arrow:
    missing = is_mark(texts, MISSING_TEXT.difference(type_.spelling.get("levels", "").split()))
    # One program saves the code 3 as 3.0 and the next as 3.
    levels = pc.replace_substring_regex(texts, pattern=r"^(-?\d+)[.,]0$", replacement=r"\1").dictionary_encode()
    codes = spread(np.where(missing, -1, to_numpy(levels.indices, np.int32, -1)), codes, -1)
    return pa.DictionaryArray.from_arrays(from_numpy(codes, codes >= 0), levels.dictionary, safe=False)
