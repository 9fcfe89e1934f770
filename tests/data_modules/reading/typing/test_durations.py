"""Lengths of time, and times of day."""

import datetime

import openpyxl
import pandas as pd
import pytest
from reading_support import one_column, values

from tercet.data_modules.reading import read_table
from tercet.data_modules.table import ColumnType


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["2h 50m", "45m", "3h", "1h30"], [10_200, 2700, 10_800, 5400]),
        (["1 hr 5 min", "30 min", "2 days, 3 hours", "0"], [3900, 1800, 183_600, 0]),
        (["01:23:45", "0:00:07.5"], [5025, 7.5]),
        (["13:00", "26:30", "31:00"], [46_800, 95_400, 111_600]),
        (["59:30", "4:05", "1:02:10"], [3570, 245, 3730]),
        (["1:23.5", "1:19.25"], [83.5, 79.25]),
        (["0 days 01:00:00", "-1 days +23:59:00", "1 day, 0:00:01", "-0:30:00"], [3600, -60, 86_401, -1800]),
        (["PT2H50M", "P1DT0H0M1.5S"], [10_200, 86_401.5]),
        (["2h 50m", "1h 5m", "90"], [10_200, 3900, None]),
    ],
)
def test_durations_are_seconds(read, cells, seconds):
    table = read(one_column(cells))
    assert values(table)["x"] == seconds
    assert "Durations are in seconds in 'x'." in table.notes


@pytest.mark.parametrize(
    ("name", "unit"),
    [("time (mm:ss)", 1), ("Min/Sec", 1), ("avg_pace", 1), ("elapsed (hh:mm)", 60), ("space wait", 60)],
)
def test_the_name_tells_minutes_from_hours_and_a_note_says_which(read, name, unit):
    table = read(f"{name},n\n3:45,1\n14:10,2\n")
    assert values(table)[name] == [225 * unit, 850 * unit]
    assert ("3:45 means hours" if unit == 60 else "3:45 means minutes") in " ".join(table.notes)


@pytest.mark.parametrize("cells", [["09:05", "23:30"], ["9:05 AM", "11:30 p.m."], ["9:05:00", "23:30:00"]])
def test_times_of_day_lie_on_one_day(read, cells):
    expected = [datetime.datetime(1970, 1, 1, 9, 5), datetime.datetime(1970, 1, 1, 23, 30)]
    trained = read(one_column(cells))
    assert values(trained)["x"] == expected
    for given in ([it.time() for it in expected], [it.replace(year=2024) for it in expected]):
        assert values(read_table(pd.DataFrame({"x": given}), expect=trained.types))["x"] == expected


def test_whole_hours_with_am_or_pm_are_times_of_day(read):
    assert [time.hour for time in values(read(one_column(["6am", "7pm", "12pm"])))["x"]] == [6, 19, 12]


def test_a_workbook_s_cells_of_time(tmp_path):
    book, seconds = openpyxl.Workbook(), range(1, 86_400, 997)
    times = [datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=second) for second in seconds]
    book.active.append(["at", "wait"])
    for time, second in zip(times, seconds, strict=True):
        book.active.append([time.time(), datetime.timedelta(seconds=3 * second)])
    book.save(tmp_path / "a.xlsx")
    assert values(read_table(tmp_path / "a.xlsx")) == {"at": times, "wait": [3 * second for second in seconds]}


def test_a_name_or_a_setting_makes_durations_of_afternoon_times(read):
    assert values(read("Duration,n\n13:00,1\n2:00,2\n"))["Duration"] == [46_800, 7200]
    forced = read_table({"x": ["13:00", "2:00"]}, expect={"x": ColumnType("number")}, for_training=True)
    assert values(forced)["x"] == [46_800, 7200]


def test_a_column_with_one_unit_of_time_keeps_it(read):
    trained = read(one_column(["45 min", "30 min"]))
    assert values(trained)["x"] == [45, 30]
    for given in (["2h", "0:30"], pd.Series(pd.to_timedelta([120, 30], "min"))):
        assert values(read_table({"x": given}, expect=trained.types))["x"] == [120, 30]


def test_a_time_among_plain_numbers_is_unreadable():
    assert values(read_table({"x": ["1:30"]}, expect=read_table({"x": [1.5]}).types))["x"] == [None]
