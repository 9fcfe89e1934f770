"""Between Arrow, NumPy and Python values. Arrow's own conversions import pandas, which takes a third of a second."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.table import Array

Arrow = Any  # an Arrow array; pyarrow ships no types
Raw = Array | Arrow  # a column as its source holds it
TEXT = pa.dictionary(pa.int32(), pa.string())
_LIKE_A_THOUSAND = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def to_numpy(array: Arrow, dtype: Any, missing: Any) -> Array:
    """A view of a fixed-width array, or a copy with `missing` in place of its nulls."""
    if not len(array):
        return np.empty(0, dtype)
    validity, data = array.buffers()[:2]
    values: Array = np.frombuffer(data, dtype, array.offset + len(array))[array.offset :]
    return np.where(_bits(validity, array), values, missing) if array.null_count else values


def to_mask(flags: Arrow) -> Array:
    """Booleans, with null as false."""
    if not len(flags):
        return np.zeros(0, bool)
    validity, data = flags.buffers()
    return _bits(data, flags) & _bits(validity, flags) if flags.null_count else _bits(data, flags)


def _bits(buffer: Any, array: Arrow) -> Array:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)


def from_numpy(values: Array, present: Array | None = None) -> Arrow:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, pa.py_buffer(data.view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def as_arrow(column: Raw) -> Arrow:
    return from_numpy(column, ~np.isnan(column)) if isinstance(column, np.ndarray) else column


def arrow_owned(data: bytes | memoryview) -> Any:
    """A copy for Arrow's threads. One that lets go of Python's memory while Python exits aborts the process."""
    buffer = pa.allocate_buffer(len(data))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(data, np.uint8)
    return buffer


def from_strings(texts: Sequence[str]) -> Arrow:
    encoded = [text.encode(errors="replace") for text in texts]
    return from_bytes(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))


def from_bytes(data: Array, offsets: Array) -> Arrow:
    """The texts that lie between the offsets in UTF-8 data."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def bytes_of(texts: Arrow) -> tuple[Array, Array]:
    """The reverse of `from_bytes`."""
    if not len(texts):
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = texts.buffers()
    data = b"" if data is None else data  # Arrow may leave it out where all texts are empty
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)


def lengths(texts: Arrow) -> Array:
    """In bytes."""
    return np.diff(bytes_of(texts)[1])


def from_objects(values: Sequence[Any]) -> Arrow:
    """Python values as numbers or dates if they all are, and else as text. None and "" are missing."""
    filled = [None if isinstance(value, str) and not value else value for value in values]
    present = np.array([value is not None for value in filled], bool)
    types = set(map(type, filled)) - {type(None)}
    is_numeric = types <= {int, float, np.int64, np.float64}
    if is_numeric and not any(not isinstance(value, float | None) and abs(value) > 2**53 for value in filled):
        numbers = np.array(filled, np.float64)
        whole = np.where(np.abs(numbers) <= 2**53, numbers, 0).astype(np.int64)
        return from_numpy(whole if (whole == numbers)[present].all() else numbers, present)
    if types <= {datetime.date, datetime.datetime} and not any(getattr(value, "tzinfo", None) for value in filled):
        moments = from_numpy(np.array(filled, "datetime64[ms]"), present)
        return moments if datetime.datetime in types else moments.cast(pa.date32())
    return from_strings(list(map(_unambiguous_text, filled)))


def _unambiguous_text(value: Any) -> str:
    """The number 1.234 becomes 1.2340, so that it cannot pass for a thousand where the decimal mark is a comma."""
    text = as_text(value)
    return text + "0" * (isinstance(value, float | np.floating | Decimal) and bool(_LIKE_A_THOUSAND.fullmatch(text)))


def as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def to_strings(array: Arrow) -> Arrow:
    """Any column as text."""
    if pa.types.is_dictionary(array.type):
        return to_strings(array.dictionary).take(array.indices)
    if pa.types.is_boolean(array.type):
        return from_strings(["False", "True"]).take(array.cast(pa.int8()))
    if pa.types.is_floating(array.type):  # Arrow would write long whole numbers with an exponent
        distinct = array.dictionary_encode()
        return from_strings(list(map(as_text, distinct.dictionary.to_pylist()))).take(distinct.indices)
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return from_strings(list(map(as_text, array.to_pylist())))


def distinct_texts(array: Arrow) -> tuple[Arrow, Array]:
    """The distinct cells as trimmed text, and each cell's position among them (-1 for null)."""
    if not pa.types.is_dictionary(array.type):
        array = to_strings(array).dictionary_encode()
    texts = pc.utf8_trim(to_strings(array.dictionary), characters=" \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff")
    indices = array.indices if array.type.index_type == pa.int32() else array.indices.cast(pa.int32())
    return texts, to_numpy(indices, np.int32, -1)


def spread(per_text: Array, codes: Array, missing: Any) -> Array:
    """From a value for each distinct text to a value for each cell."""
    cells: Array = np.append(per_text, np.array(missing, per_text.dtype))[codes]
    return cells


def matches(texts: Arrow, pattern: str) -> Array:
    return to_mask(pc.match_substring_regex(texts, pattern=pattern))


def tokens(texts: Arrow) -> tuple[list[str], Array]:
    """The few distinct values of a part of the cells, for Python to interpret, and each cell's position among them."""
    encoded = texts.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices, np.int32, -1)


def extract(texts: Arrow, pattern: str) -> tuple[Array, Arrow]:
    """The positions of the texts that match, and their named groups."""
    groups = pc.extract_regex(texts, pattern=pattern)
    found = groups.is_valid()
    return np.flatnonzero(to_mask(found)), groups.filter(found)
