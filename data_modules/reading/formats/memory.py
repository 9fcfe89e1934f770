"""Tables that are already in memory: columns, DataFrames and arrays. Numbers are not copied as a whole."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import Raw, as_arrow, from_numpy, from_objects
from tercet.data_modules.reading.source import Batch, Source
from tercet.data_modules.reading.typing.native import stated_kind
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
        for name, column in self._columns.items():
            if kind := "number" if isinstance(column, np.ndarray) else stated_kind(column.type):
                self.kinds[name] = kind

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
        turned = np.empty((len(names), len(block)))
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
    return Columns("the array", range(array.shape[1]), list(map(_of_array, array.T)), range(1, len(array) + 1))


def mapping_source(given: Mapping[str, Any]) -> Source:
    """A single value stands for all rows, so a dict of them is one row."""
    columns = {
        name: it if isinstance(it, np.ndarray) else list(it)
        for name, it in given.items()
        if np.iterable(it) and not isinstance(it, str | bytes)
    }
    n_rows = max(map(len, columns.values()), default=1)
    columns = {name: columns[name] if name in columns else [it] * n_rows for name, it in given.items()}
    raws = [_of_array(it) if isinstance(it, np.ndarray) else from_objects(it) for it in columns.values()]
    if len(lengths := set(map(len, raws))) != 1:
        raise DataError(f"A table's columns must be equally long, and these have {sorted(lengths)} values.")
    source = Columns("the table", columns, raws, range(1, lengths.pop() + 1))
    source.separator = ","  # typed values follow the same customs as an ordinary CSV file
    return source


def frame_source(frame: "pd.DataFrame") -> Source:
    names, columns = [], []
    for name, series in frame.items():
        names.append(" ".join(map(str, name)) if isinstance(name, tuple) else name)
        columns.append(_of_series(series))
    return Columns("the table", names, columns, range(1, len(frame) + 1))


def _of_series(series: "pd.Series[Any]") -> Raw:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return _of_array(np.asarray(series.values))
    if series.dtype.name.startswith("period"):
        return _of_series(series.dt.start_time)
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):  # Python objects of several types
        return from_objects(series.astype(object).where(series.notna(), None).tolist())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _of_array(values: Array) -> Raw:
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported: give the real and the imaginary part a column each.")
    if values.dtype.kind in "fiu":
        return values
    if values.dtype.kind in "Mm":
        is_fine = np.datetime_data(values.dtype)[0] in ("ms", "us", "ns")
        return from_numpy(values if is_fine else values.astype(f"{values.dtype.kind}8[s]"), ~np.isnat(values))
    return from_numpy(values) if values.dtype == bool else from_objects(values.tolist())
