"""Dates as people and programs write them."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reading_support import one_column, values

from tercet.data_modules.reading import read_table
from tercet.data_modules.table import ColumnType


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2020-03-04", "2020-03-05"], "2020-03-04"),
        (["04/03/2020", "13/03/2020"], "2020-03-04"),
        (["3/4/20", "3/13/20"], "2020-03-04"),
        (["04.03.2020", "05.03.2020"], "2020-03-04"),
        (["Mar 4, 2020"], "2020-03-04"),
        (["04-Mar-20"], "2020-03-04"),
        (["2020년 3월 4일"], "2020-03-04"),
        (["20200304", "", "20201231"], "2020-03-04"),
        (["20200304.0", "2020-03-05"], "2020-03-04"),
        (["20200304"] * 9 + ["99999999"], "2020-03-04"),
        (["Apr-90", "May-90"], "1990-04-01"),
        (["3/14/2020 1:05 PM"], "2020-03-14 13:05"),
        (["2020. 3. 14 오후 1:05:00"], "2020-03-14 13:05"),
        (["2020-03-04T10:00:00.5+05:30"], "2020-03-04 10:00"),
    ],
)
def test_dates(read, cells, first):
    assert values(read(one_column(cells)))["x"][0] == datetime.datetime.fromisoformat(first)


@pytest.mark.parametrize("cells", [["20200304", "20201304"], ["$20200304"], ["20,200,304"], ["10200304"], ["43894"]])
def test_numbers_that_resemble_dates_stay(read, cells):
    assert read(one_column(cells)).types["x"].kind == "number"


def test_serial_numbers_are_dates_under_a_name_that_says_so(read):
    table = read("Order date,saleDate,update,due_date\n44929, 44929.5\xa0,44929,12\n")
    assert [type_.kind for type_ in table.types.values()] == ["date", "date", "number", "number"]


def test_prediction_reads_numbers_as_training_did(read):
    content, day = one_column(["20230103", "44929", "44929,5", "2023", "20230231"]), datetime.datetime(2023, 1, 3)
    table = read(content, {"x": ColumnType("date")})
    assert values(table)["x"] == [day, day, day.replace(hour=12), None, None]
    assert next(table.chunks(["x"])).unreadable["x"].tolist() == [False, False, False, True, True]
    assert values(read(one_column(["20230103"]), {"x": ColumnType("number")}))["x"] == [20230103]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_a_period_is_its_start_in_every_container(read, tmp_path, frequency):
    frame = pd.DataFrame({"x": pd.period_range("2020-03-04", periods=6, freq=frequency), "n": 7})
    frame.to_parquet(tmp_path / "a.parquet")
    trained = read_table(frame).types
    tables = read(frame.to_csv(index=False), trained), read_table(tmp_path / "a.parquet"), read_table(pa.table(frame))
    for table in (read_table(frame), *tables):
        assert values(table)["x"] == frame.x.dt.start_time.tolist()


def test_a_model_of_format_1_keeps_the_numbers_of_stored_periods(tmp_path):
    pd.DataFrame({"x": pd.period_range("1971Q1", periods=2, freq="Q")}).to_parquet(tmp_path / "a.parquet")
    trained = {"x": ColumnType("number", {"decimal": ".", "unit": ""})}
    assert values(read_table(tmp_path / "a.parquet", expect=trained))["x"] == [4, 5]


def test_a_model_without_a_clock_keeps_utc(read):
    frame = pd.DataFrame({"x": pd.to_datetime(["2020-03-04 10:00+09:00"]), "n": 7})
    utc = {"x": ColumnType("date")}
    for table in (read_table(frame, expect=utc), read(frame.to_csv(index=False), utc)):
        assert values(table)["x"] == [datetime.datetime(2020, 3, 4, 1)]


def test_times_of_several_zones_each_keep_their_clock():
    times = [pd.Timestamp("2020-03-04 10:00", tz=zone) for zone in ("Asia/Seoul", "Europe/Oslo")]
    assert values(read_table(pd.DataFrame({"x": times})))["x"] == [datetime.datetime(2020, 3, 4, 10)] * 2


def test_an_open_end_is_no_date_in_any_container(read):
    cells = ["2020-03-04", "9999-12-31", "9999-12-31", "0001-01-01"]
    for table in (read(one_column(cells)), read_table({"x": cells}), read_table({"x": np.array(cells, "M8[s]")})):
        assert values(table)["x"] == [datetime.datetime(2020, 3, 4), None, None, None]
        assert table.unreadable["x"].count == 3
