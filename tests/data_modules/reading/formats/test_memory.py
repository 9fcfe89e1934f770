"""Tables in memory."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reading_support import as_frame, values

from tercet.data_modules.reading import read_table
from tercet.data_modules.table import ColumnType
from tercet.errors import DataError


def test_a_frame_s_odd_columns():
    frame = pd.DataFrame(
        {
            "mixed": [1, "oops", 2.5],
            "nullable": pd.array([1, None, 3], "Int64"),
            "wait": pd.to_timedelta([1, 2, 3], unit="min"),
            "when": pd.date_range("2020-01-01 09:00", periods=3, tz="Asia/Seoul"),
            "code": [10.0, 2.5, np.nan],
        }
    )
    table = read_table(frame, expect={"CODE": ColumnType("text")})
    read = as_frame(table)
    np.testing.assert_array_equal(
        read[["mixed", "nullable", "wait"]], [[1, 1, 60], [np.nan, np.nan, 120], [2.5, 3, 180]]
    )
    assert read["when"][0] == datetime.datetime(2020, 1, 1, 9)
    assert read["code"].dropna().tolist() == ["10", "2.5"]
    assert next(table.chunks(["mixed"])).unreadable["mixed"].tolist() == [False, True, False]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.int32, object])
def test_arrays(order, dtype):
    array = np.arange(60_000).reshape(-1, 3).astype(dtype, order=order)
    chunk = next(read_table(array).chunks(["2", "0"]))
    np.testing.assert_array_equal(np.column_stack(list(chunk.columns.values())), array[:, [2, 0]])


def test_typed_values_keep_their_cells():
    table = read_table({"TV": ["1,200.5"], "day": ["Sat"]}, expect={"tv": ColumnType("number")})
    assert as_frame(table).to_dict("list") == {"TV": [1200.5], "day": ["Sat"]}
    assert next(table.cells()).to_pydict() == {"TV": ["1,200.5"], "day": ["Sat"]}


@pytest.mark.parametrize("source", [np.zeros(3), np.zeros((2, 2), complex), {"a": [1], "b": []}, 5])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(DataError):
        read_table(source)


def test_a_frame_s_numbers_are_not_copied():
    frame = pd.DataFrame({"x": [0.125, np.nan]})
    assert np.shares_memory(next(read_table(frame).chunks(["x"])).columns["x"], frame["x"].to_numpy())


def test_a_stream_that_runs_once_can_be_read_again():
    columns = {"x": [1.5, None], "kind": ["a", "b"]}
    table = read_table(pa.table(columns).to_reader(1))
    assert values(table) == values(table) == columns


def test_intervals_are_the_levels_that_pandas_writes(tmp_path):
    frame = pd.DataFrame({"x": pd.arrays.IntervalArray.from_tuples([(0, 1.5), None, (1.5, 3)], closed="left")})
    frame.to_parquet(tmp_path / "a.parquet")
    banded = frame.astype("category")
    for source in (frame, banded, pa.table(frame), pa.table(banded), tmp_path / "a.parquet"):
        assert values(read_table(source))["x"] == ["[0.0, 1.5)", None, "[1.5, 3.0)"]


def test_bytes_are_the_same_text_in_every_container():
    cells = ["Café".encode(), b"Lyon", b"\xff"]
    for table in (pd.DataFrame({"x": cells}), {"x": cells}, {"x": np.array(cells)}, pa.table({"x": cells})):
        assert values(read_table(table)) == {"x": ["Café", "Lyon", "\\xff"]}
