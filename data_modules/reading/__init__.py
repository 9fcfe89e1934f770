"""Reads tables as people save them."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.formats import file_source
from tercet.data_modules.reading.formats.files import files_of
from tercet.data_modules.reading.formats.memory import array_source, arrow_source, frame_source, mapping_source
from tercet.data_modules.reading.limits import Allowance
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.reading.typed_table import TypedTable
from tercet.data_modules.reading.typing.dates import ORDERS
from tercet.data_modules.table import ColumnType, ReadOptions
from tercet.errors import DataError

__all__ = ["files_of", "read_table", "rereadable"]


def read_table(
    source: Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008  it is frozen
    expect: Mapping[str, ColumnType] | None = None,
    *,
    keep_empty_rows: bool = False,
    for_training: bool = False,
    class_column: str | None = None,
    memory_limit: int = sys.maxsize,
) -> TypedTable:
    """The table in a file, folder or glob, a data frame, a 2-D array, or a mapping from names to lists of values.

    `expect` forces the kind of the columns that it names. Their spelling comes first, also where it is empty,
    unless the table is `for_training`. `keep_empty_rows` is for prediction: a row of bare separators is then a row.
    No cell of `class_column` is unreadable: it is text if any cell is not a number.
    Parsed rows are kept for later passes only if they fill a small part of `memory_limit`, which is in bytes.
    """
    if options.decimal not in (None, ".", ","):
        raise DataError(f"data.decimal must be '.' or ',', not {options.decimal!r}.")
    if options.date_order not in (None, *ORDERS):
        raise DataError(f"data.date_order must be one of {', '.join(ORDERS)}, not {options.date_order!r}.")
    request = ReadRequest(options, expect or {}, keep_empty_rows, for_training, class_column, memory_limit)
    return TypedTable(_sources(source, request), request)


def rereadable(source: Any) -> Any:
    """A frame with Arrow's stream interface, such as that of Polars, as an Arrow table. A stream may run only once."""
    is_pandas = "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)
    if is_pandas or not hasattr(source, "__arrow_c_stream__"):
        return source
    try:
        return pa.RecordBatchReader.from_stream(source).read_all()
    except pa.ArrowException as error:
        raise DataError(f"This {type(source).__name__} cannot be read as a table: {error}") from error


def _sources(source: Any, request: ReadRequest) -> list[Source]:
    if isinstance(source, str | Path):
        allowance = Allowance(request.memory_limit)
        return [file_source(path, request, allowance) for path in files_of(source)]
    if isinstance(source, np.ndarray):
        return [array_source(source)]
    if isinstance(source, Mapping):
        return [mapping_source(source)]
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return [frame_source(source)]
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].Series):
        raise DataError(
            "A Series may be a row or a column. For a row, pass series.to_dict(), or else series.to_frame()."
        )
    if isinstance(table := rereadable(source), pa.Table):
        return [arrow_source(table)]
    raise DataError(f"A table is a path, a DataFrame, a 2-D array or a dict of columns, not {type(source).__name__}.")
