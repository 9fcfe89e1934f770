"""Numbers as people write them."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading_support import one_column, values

from tercet.data_modules.reading import read_table

quick = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1.234", "2.345"], [1.234, 2.345]),
        ("\t", ["1.234", "2.345"], [1.234, 2.345]),
        (",", ["1,234", "2,345"], [1234, 2345]),
        (";", ["1,395", "477"], [1395, 477]),
        (";", ["1.234", "1.234,5"], [1234, 1234.5]),
        (";", ["1,234", "0,125"], [1.234, 0.125]),
        (";", ["1\xa0234,5", "12'000"], [1234.5, 12000]),
        (",", ["7.5%", "-.5%"], [7.5, -0.5]),
        (",", ["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (",", ["12 km", "3.5 km"], [12, 3.5]),
        (",", ["−1", "2-", "１２", "1E+03", "-inf"], [-1, -2, 12, 1000, -np.inf]),
        (",", ["1", "n/a", "-", "?", "#DIV/0!", "None", " NA "], [1, *[None] * 6]),
        (",", ["", ""], [None, None]),
    ],
)
def test_numbers(read, separator, cells, numbers):
    table = read(one_column(cells, separator))
    assert values(table)["x"] == numbers
    assert table.types["x"].kind == "number"
    assert not next(table.chunks(["x"])).unreadable


@quick
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=9), st.sampled_from(["{}", "${}"]), st.booleans())
def test_numbers_are_rounded_correctly(read, numbers, form, with_comma):
    cells = [form.format(number).replace(".", "," if with_comma else ".") for number in [0.5, *numbers]]
    assert values(read(one_column(cells, ";")))["x"] == [0.5, *numbers]


@pytest.mark.parametrize(
    "cells", [["1", "about 2", "3"], ["5 kg", "300 g", "7 kg"], ["1", "2O", "3"], ["1", "infe5", "3"]]
)
def test_a_stray_cell_is_flagged_and_the_column_stays_numeric(read, cells):
    chunk = next(read(one_column(cells)).chunks(["x"]))
    assert chunk.unreadable["x"].tolist() == np.isnan(chunk.columns["x"]).tolist() == [False, True, False]


def test_true_and_false_are_one_and_zero(read):
    assert values(read(one_column(["1", "TRUE", "0", "false"])))["x"] == [1, 1, 0, 0]


def test_float32_and_its_text_are_one_value():
    single = np.float32([0.1, 1234.56, -7e-5, 16_777_216, 0, np.inf])
    texts = single.astype(str)
    as_single, as_text = (read_table({"x": column}) for column in (single, texts))
    assert values(read_table({"x": texts}, expect=as_single.types)) == values(as_single)
    assert values(read_table({"x": single.tolist()}, expect=as_single.types)) == values(as_single)
    assert values(read_table({"x": single}, expect=as_text.types)) == values(as_text)
