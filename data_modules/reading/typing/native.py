"""Columns that are stored as numbers or dates, and so need no parsing."""

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import Arrow, Raw, to_numpy
from tercet.data_modules.reading.typing.dates import NAT
from tercet.data_modules.table import Array, Kind

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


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


def native_dates(column: Arrow) -> Array:
    column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
    return np.asarray(to_numpy(column, f"datetime64[{column.type.unit}]", NAT), "datetime64[s]")
