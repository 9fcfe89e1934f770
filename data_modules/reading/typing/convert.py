"""From cells to typed values, once a column's kind and spelling are known."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, Raw, as_arrow, distinct_texts, from_numpy, spread, to_numpy
from tercet.data_modules.reading.typing.dates import NAT, are_open_ends, dates_of_numbers, find_dates
from tercet.data_modules.reading.typing.durations import DURATION, SECONDS_PER_DAY, UNIT_SECONDS, find_durations
from tercet.data_modules.reading.typing.evidence import normalized
from tercet.data_modules.reading.typing.marks import MISSING_TEXT, MISSING_VALUE, TRUE, TRUTH_VALUES, is_mark
from tercet.data_modules.reading.typing.native import (
    as_float32,
    native_dates,
    native_kind,
    native_numbers,
    short_decimals,
    stored_type,
)
from tercet.data_modules.reading.typing.numbers import find_numbers, plain_unit
from tercet.data_modules.table import Array, ColumnType, Labels

Spelling = Mapping[str, str]


def convert(column: Raw, type_: ColumnType) -> tuple[Raw, Array | None]:
    """The values, and a mask of the unreadable cells. Text stays an Arrow dictionary until `to_labels`."""
    spelling, stored_kind = type_.spelling, native_kind(column)
    if stored_kind == type_.kind == "number":
        return _stored_numbers(column, spelling), None
    if stored_kind and type_.kind == "date":
        values, unreadable = _stored_dates(column, spelling)
        return values, unreadable if unreadable.any() else None
    texts, codes = distinct_texts(as_arrow(column))
    if type_.kind == "text":
        return _levels(texts, codes, spelling), None
    parse, missing = (_parse_numbers, np.nan) if type_.kind == "number" else (_parse_dates, NAT)
    filled = ~is_mark(texts, MISSING_VALUE)
    values = parse(normalized(texts), spelling) if filled.any() else np.full(len(texts), missing)
    unreadable = filled & np.isnan(values)
    return spread(values, codes, missing), spread(unreadable, codes, False) if unreadable.any() else None


def to_labels(column: Arrow) -> Labels:
    """With just the levels that occur, in the order in which they first do."""
    used = column.indices.dictionary_encode()
    return Labels(to_numpy(used.indices, np.int32, -1), column.dictionary.take(used.dictionary).to_pylist())


def _stored_numbers(column: Raw, spelling: Spelling) -> Array:
    numbers, stored = native_numbers(column), stored_type(column)
    if pa.types.is_duration(stored):
        return numbers / UNIT_SECONDS.get(spelling.get("unit", ""), 1)
    if stored == pa.float32():
        return short_decimals(numbers) if spelling.get("precision") == "float64" else numbers
    return _in_precision(_bare_seconds(numbers, spelling) if "bare" in spelling else numbers, spelling)


def _in_precision(numbers: Array, spelling: Spelling) -> Array:
    """A model that learned float32's 0.1 must be given that, however 0.1 is stored."""
    return as_float32(numbers) if spelling.get("precision") == "float32" else numbers


def _bare_seconds(numbers: Array, spelling: Spelling) -> Array:
    """The seconds that numbers without a unit stand for among durations. In training, only 0 is certain."""
    if spelling.get("bare") == "days":
        return np.round(numbers * SECONDS_PER_DAY, 3)
    return numbers if "bare" in spelling else np.where(numbers == 0, 0, np.nan)


def _parse_numbers(texts: Arrow, spelling: Spelling) -> Array:
    unit, decimal = spelling.get("unit", ""), spelling.get("decimal", ".")
    found, values = find_numbers(texts), np.full(len(texts), np.nan)
    readable = np.array([plain_unit(written) in ("", unit) for written in found.units], bool)[found.unit_codes]
    if spelling.get("thousands"):  # among 2,500 and 3,500, the cell 4,50 is a typo and not 4.5
        readable &= found.fits[decimal]
    numbers = np.where(readable, found.values(decimal), np.nan)
    values[found.positions] = _bare_seconds(numbers, spelling) if unit == DURATION else numbers
    rest = np.flatnonzero(np.isnan(values))
    others = texts.take(from_numpy(rest))
    values[rest] = np.where(is_mark(others, TRUTH_VALUES), is_mark(others, TRUE), np.nan)
    if unit in UNIT_SECONDS:
        durations = find_durations(others)
        values[rest[durations.positions]] = durations.seconds("pairs" in spelling) / UNIT_SECONDS[unit]
    return _in_precision(values, spelling)


def _stored_dates(column: Raw, spelling: Spelling) -> tuple[Array, Array]:
    if native_kind(column) == "number":
        numbers = native_numbers(column)
        dates = _finished(dates_of_numbers(numbers, with_years="clock" in spelling), spelling)
        return dates, np.isnat(dates) & ~np.isnan(numbers)
    stored = native_dates(column, local="clock" in spelling)
    dates = _finished(stored, spelling) if "clock" in spelling else stored
    return dates, np.isnat(dates) & ~np.isnat(stored)


def _parse_dates(texts: Arrow, spelling: Spelling) -> Array:
    found, values = find_dates(texts), np.full(len(texts), NAT)
    values[found.positions] = found.values(spelling.get("order", "dmy"), local="clock" in spelling)
    rest = np.flatnonzero(np.isnat(values))
    others = texts.take(from_numpy(rest))
    numbers = find_numbers(others)
    dates = dates_of_numbers(numbers.values("."), with_years="clock" in spelling)
    values[rest[numbers.positions]] = np.where(numbers.are_bare(), dates, NAT)
    if spelling.get("form") == "time":
        times = find_durations(others)
        is_time = times.are_times_of_day()
        values[rest[times.positions[is_time]]] = times.seconds(False)[is_time].astype(np.int64).astype("datetime64[s]")
    return _finished(values, spelling)


def _finished(dates: Array, spelling: Spelling) -> Array:
    """Without stand-ins such as 9999-12-31. A column of times keeps only the time of day."""
    if spelling.get("form") == "time":
        return np.asarray(np.datetime64(0, "s") + (dates - dates.astype("datetime64[D]")))
    return np.where(are_open_ends(dates), NAT, dates)


def _levels(texts: Arrow, codes: Array, spelling: Spelling) -> Arrow:
    missing = is_mark(texts, MISSING_TEXT.difference(spelling.get("levels", "").split()))
    # One program saves the code 3 as 3.0 and the next as 3.
    levels = pc.replace_substring_regex(texts, pattern=r"^(-?\d+)[.,]0$", replacement=r"\1").dictionary_encode()
    codes = spread(np.where(missing, -1, to_numpy(levels.indices, np.int32, -1)), codes, -1)
    return pa.DictionaryArray.from_arrays(from_numpy(codes, codes >= 0), levels.dictionary, safe=False)
