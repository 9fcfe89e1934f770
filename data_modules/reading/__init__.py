"""Reads tables as people save them."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tercet.data_modules.reading.formats import file_source
from tercet.data_modules.reading.formats.files import files_of
from tercet.data_modules.reading.formats.memory import array_source, frame_source, mapping_source
from tercet.data_modules.reading.limits import Allowance
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.reading.typed_table import TypedTable
from tercet.data_modules.reading.typing.dates import ORDERS
from tercet.data_modules.table import ColumnType, ReadOptions, Table
from tercet.errors import DataError

__all__ = ["files_of", "read_table"]


def read_table(
    source: Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008  it is frozen
    expect: Mapping[str, ColumnType] | None = None,
    *,
    keep_empty_rows: bool = False,
) -> Table:
    """The table in a file, folder or glob, a DataFrame, a 2-D array, or a mapping from names to lists of values.

    `expect` forces the kind of the columns that it names, and their spelling breaks ties. `keep_empty_rows` is for
    prediction: a row of bare separators is then a row.
    """
    if options.decimal not in (None, ".", ","):
        raise DataError(f"data.decimal must be '.' or ',', not {options.decimal!r}.")
    if options.date_order not in (None, *ORDERS):
        raise DataError(f"data.date_order must be one of {', '.join(ORDERS)}, not {options.date_order!r}.")
    request = ReadRequest(options, expect or {}, keep_empty_rows)
    return TypedTable(_sources(source, request), request)


def _sources(source: Any, request: ReadRequest) -> list[Source]:
    if isinstance(source, str | Path):
        allowance = Allowance()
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
    raise DataError(f"A table is a path, a DataFrame, a 2-D array or a dict of columns, not {type(source).__name__}.")
