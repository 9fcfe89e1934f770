"""Columns that are stored as numbers or dates, and so need no parsing."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, Raw, to_numpy
from tercet.data_modules.reading.typing.dates import NAT
from tercet.data_modules.table import Array, Kind

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def stored_type(column: Raw) -> pa.DataType:
    if not isinstance(column, np.ndarray):
        return column.type
    return _arrow_type(column.dtype)


@functools.cache
def _arrow_type(dtype: np.dtype) -> pa.DataType:
    return pa.from_numpy_dtype(dtype) if dtype.itemsize <= 8 else pa.float64()


def native_kind(column: Raw) -> Kind | None:
    """NumPy columns always hold numbers."""
    return "number" if isinstance(column, np.ndarray) else _kind_of_type(column.type)


def stated_kind(type_: pa.DataType) -> Kind | None:
    """The kind that a stored type stands for. Plain strings may hold anything."""
    return "text" if pa.types.is_boolean(type_) or pa.types.is_dictionary(type_) else _kind_of_type(type_)


def _kind_of_type(type_: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_floating(type_) or types.is_integer(type_) or types.is_decimal(type_) or types.is_duration(type_):
        return "number"
    return "date" if types.is_timestamp(type_) or types.is_date(type_) else None


def native_numbers(column: Raw) -> Array:
    if isinstance(column, np.ndarray):
        return np.ascontiguousarray(column, np.float64)
    if column.type == pa.float64():
        return to_numpy(column, np.float64, np.nan)
    if pa.types.is_duration(column.type):
        return native_numbers(column.cast(pa.int64())) / float(_PER_SECOND[column.type.unit])
    if pa.types.is_decimal(column.type):  # only the cast from text rounds correctly
        column = column.cast(pa.string())
    return native_numbers(column.cast(pa.float64(), safe=False))


def native_dates(column: Arrow, local: bool) -> Array:
    """Times with a zone are those of its own clock if `local`, and else UTC."""
    column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
    column = pc.local_timestamp(column) if local and column.type.tz else column
    return np.asarray(to_numpy(column, f"datetime64[{column.type.unit}]", NAT), "datetime64[s]")


def as_float32(numbers: Array) -> Array:
    """Rounded to the nearest float32, and still float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        return numbers.astype(np.float32).astype(np.float64)


def short_decimals(numbers: Array) -> Array:
    """From float32 values to the short decimals that they stand for: 0.1, and not 0.10000000149."""
    scale = _decimal_scales()[(numbers.view(np.int64) >> 52) & 0x7FF]
    rounded = np.rint(numbers * scale) / scale
    return np.where(as_float32(rounded) == numbers, rounded, numbers)


@functools.cache
def _decimal_scales() -> Array:
    """For each exponent of a float64, the largest power of ten whose decimals float32 can all tell apart."""
    last_bit = np.arange(2048) - 1023 - 23
    scales: Array = 10.0 ** np.clip(np.floor(-last_bit * np.log10(2)), 0, 22)  # beyond 22, the powers are inexact
    return scales
