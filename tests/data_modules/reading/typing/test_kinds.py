"""Which columns are numbers, and which are categories or codes."""

import numpy as np
import pandas as pd
import pytest
from reading_support import one_column, values

from tercet.data_modules.reading import read_table


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["950", "1.2K", "3K"],
        ["4WD", "2WD", "4WD", "4WD"],
        ["0", "1", "3+", "3+"],
        ["2016/2017", "2017/2017"],
        ["10-12", "1-5"],
        ["None", "Gas"],
        ["US", "NA", "DE", "FR"],
        ["+", "-"],
        ["True", "FALSE"],
    ],
)
def test_categories_stay_as_written(read, cells):
    assert values(read(one_column(cells)))["x"] == cells


def test_na_means_in_prediction_what_it_meant_in_training(read):
    countries, fuels = read(one_column(["US", "NA", "DE", "FR"])).types, read(one_column(["Gas", "NA", "Oil"])).types
    assert values(read(one_column(["NA"]), countries))["x"] == ["NA"]
    assert values(read(one_column(["NA"]), fuels))["x"] == [None]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "90210", "00501"],
        [*["90210", "60601"] * 200, "02134", "01002"],
        ["123456789012345678", "123456789012345679"],
        [*["1", "2", "3"] * 20, "4+", "4+"],
        [*["2", "3", "4"] * 20, "5more", "5more"],
        ["EMEA", "NA", "APAC", "LATAM"],
        ["EU", "NA"],
        ["Europe", "NA", "Asia"],
        ["*", "**", "***"],
        ["*", "****", "*****"],
        ["-123456789012345678", "-123456789012345679"],
    ],
)
def test_codes_and_open_ended_levels_are_text(read, cells):
    assert values(read(one_column(cells)))["x"] == cells


@pytest.mark.parametrize(
    "cells", [["0", "10", "007", "250"], ["0.5", "00.7", "01.5"], ["1e18", "2e18"], [*["1", "2"] * 20, "oops", "oops"]]
)
def test_what_resembles_codes_stays_numbers(read, cells):
    assert read(one_column(cells)).types["x"].kind == "number"


@pytest.mark.parametrize("cells", [["TRUE", "FALSE", "NA"], ["YES", "NO", "NA"], ["M", "F", "NA"]])
def test_na_beside_answers_is_missing(read, cells):
    assert values(read(one_column(cells)))["x"] == [*cells[:2], None]


def test_long_whole_numbers_keep_their_digits_in_every_container(tmp_path):
    frame = pd.DataFrame({"0": 2**60 + np.arange(3), "1": 7})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, frame.to_dict("list"), np.ascontiguousarray(frame), tmp_path / "a.parquet"):
        assert values(read_table(source))["0"] == frame["0"].astype(str).tolist()


def test_a_column_of_classes_loses_no_cell():
    cells = {"y": [*["1", "2"] * 20, "other"]}
    assert values(read_table(cells, class_column="Y")) == cells
    assert read_table({"y": ["1", "2", ""]}, class_column="y").types["y"].kind == "number"


def test_measurements_beside_many_limits_are_numbers():
    cells = [f"{n / 10}" for n in range(10, 70)] + ["<0.5", "< 1", ">80", "≥100", "ND"] * 6
    table = read_table({"x": cells})
    assert (table.types["x"].kind, table.unreadable["x"].count) == ("number", 30)
