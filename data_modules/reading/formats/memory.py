"""Tables that are already in memory: columns, data frames and arrays. Numbers are not copied as a whole."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import Arrow, Raw, as_arrow, from_numpy, from_objects, to_strings
from tercet.data_modules.reading.source import Batch, Source
from tercet.data_modules.reading.typing.native import stored_type
from tercet.data_modules.table import Array
from tercet.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

_TILE_CELLS = 16_384  # transposing is several times faster in pieces that fit the cache


class Columns(Source):
    in_memory = True

    def __init__(self, label: str, names: Iterable[object], columns: Sequence[Raw], lines: Sequence[int]) -> None:
        super().__init__(label, names, len(lines))
        self._columns, self._lines = dict(zip(self.names, columns, strict=True)), lines
        self.stored = {name: stored_type(column) for name, column in self._columns.items()}

    def batches(self, names: Sequence[str], n_rows: int) -> Iterator[Batch]:
        for start in range(0, len(self._lines), n_rows):
            rows = slice(start, start + n_rows)
            yield Batch(self._cut(names, rows), self._lines[rows])

    def _cut(self, names: Sequence[str], rows: slice) -> dict[str, Raw]:
        return {name: self._columns[name][rows] for name in names}

    def cells(self, n_rows: int) -> Iterator[Batch]:
        for batch in self.batches(self.names, n_rows):
            yield Batch({name: as_arrow(column) for name, column in batch.columns.items()}, batch.lines)


class _RowMajor(Columns):
    def __init__(self, array: Array) -> None:
        super().__init__("the array", range(array.shape[1]), list(array.T), range(1, len(array) + 1))
        self._array = array

    def _cut(self, names: Sequence[str], rows: slice) -> dict[str, Raw]:
        block, positions = self._array[rows], np.array([int(name) for name in names], np.intp)
        turned = np.empty((len(names), len(block)), block.dtype)
        step = max(64, _TILE_CELLS // block.shape[1])
        for start in range(0, len(block), step):
            turned[:, start : start + step] = block[start : start + step].T[positions]
        return dict(zip(names, turned, strict=True))


def array_source(array: Array) -> Source:
    if array.ndim != 2:
        raise DataError(f"A table has two dimensions, and this array has {array.ndim}. Try reshape(-1, 1).")
    array = np.ma.filled(array.astype(float), np.nan) if isinstance(array, np.ma.MaskedArray) else np.asarray(array)
    if array.dtype.kind in "fiu" and array.flags.c_contiguous and array.shape[1] > 1:
        return _RowMajor(array)
    return Columns("the array", range(array.shape[1]), list(map(_from_array, array.T)), range(1, len(array) + 1))


def mapping_source(given: Mapping[str, Any]) -> Source:
    """A single value stands for all rows, so a dict of them is one row."""
    columns = {
        name: _from_iterable(values)
        for name, values in given.items()
        if np.iterable(values) and not isinstance(values, str | bytes)
    }
    n_rows = max(map(len, columns.values()), default=1)
    raws = [columns[name] if name in columns else from_objects([value] * n_rows) for name, value in given.items()]
    if len(lengths := set(map(len, raws))) != 1:
        raise DataError(f"A table's columns must be equally long, and these have {sorted(lengths)} values.")
    source = Columns("the table", given, raws, range(1, lengths.pop() + 1))
    source.separator = ","  # typed values follow the same customs as an ordinary CSV file
    return source


def frame_source(frame: "pd.DataFrame") -> Source:
    names, columns = [], []
    for name, series in frame.items():
        names.append(" ".join(map(str, name)) if isinstance(name, tuple) else name)
        columns.append(_from_series(series))
    return Columns("the table", names, columns, range(1, len(frame) + 1))


def arrow_source(table: pa.Table) -> Source:
    positions = data_positions(table.schema)
    columns = [plain_column(table.column(position).combine_chunks(), table.field(position)) for position in positions]
    return Columns("the table", (table.field(it).name for it in positions), columns, range(1, len(table) + 1))


def data_positions(schema: pa.Schema) -> list[int]:
    """The columns other than the row labels that pandas saves with a filtered or shuffled frame."""
    return [position for position, name in enumerate(schema.names) if not re.fullmatch(r"__index_level_\d+__", name)]


def plain_column(column: Arrow, field: pa.Field) -> Raw:
    """Periods and intervals that pandas has saved, as they are read from a DataFrame. Other columns stay."""
    if isinstance(getattr(column.type, "value_type", None), pa.ExtensionType) and pa.types.is_dictionary(column.type):
        column = column.dictionary.take(column.indices)
    metadata = field.metadata or {}
    name, details = metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata")
    if isinstance(column.type, pa.ExtensionType):  # as it is once pandas has registered its types
        name, details, column = column.type.extension_name, column.type.__arrow_ext_serialize__(), column.storage
    if name not in ("pandas.period", "pandas.interval"):
        return column
    import pandas as pd

    details = json.loads(details or b"")
    if name == "pandas.period":
        ordinals = column.fill_null(np.iinfo(np.int64).min).to_numpy()
        return _from_series(pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=details["freq"])))
    left, right = (ends.to_pandas() for ends in column.flatten())
    intervals = pd.arrays.IntervalArray.from_arrays(left, right, details["closed"])
    return to_strings(_from_series(pd.Series(intervals)))  # also text if there are none


def _from_iterable(values: Any) -> Raw:
    if hasattr(values, "iloc"):
        return _from_series(values)
    return _from_array(values) if isinstance(values, np.ndarray) else from_objects(list(values))


def _from_series(series: "pd.Series[Any]") -> Raw:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return _from_array(np.asarray(series.values))
    if series.dtype.name.startswith("period"):
        return _from_series(series.dt.start_time)
    with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):  # Python objects of several types
        column = pa.array(series, from_pandas=True)
        # Arrow takes intervals apart, and moves objects of several time zones into that of the first.
        is_extension = isinstance(getattr(column.type, "value_type", column.type), pa.ExtensionType)
        if not is_extension and not (series.dtype == object and getattr(column.type, "tz", None)):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return from_objects(series.astype(object).where(series.notna(), None).tolist())


def _from_array(values: Array) -> Raw:
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported: give the real and the imaginary part a column each.")
    if values.dtype.kind in "fiu":
        return values
    if values.dtype.kind in "Mm":
        is_fine = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        return from_numpy(values if is_fine else values.astype(f"{values.dtype.kind}8[s]"), ~np.isnat(values))
    return from_numpy(values) if values.dtype == bool else from_objects(values.tolist())
