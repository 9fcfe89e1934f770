import pytest

from tercet.report.numbers import brief, readable, without_rounding_error


@pytest.mark.parametrize(
    ("value", "text"),
    [(1404104.2, "1,404,104"), (2019.0, "2019"), (-7.863714e-6, "-7.86 × 10⁻⁶"), (3e20, "3 × 10²⁰"), ("1e-5", "1e-5")],
)
def test_a_number_in_a_table(value, text):
    assert readable(value, 7) == text


@pytest.mark.parametrize(
    ("value", "largest", "text"),
    [(1.4e6, 2e6, "1.4M"), (5e3, 2e4, "5k"), (1000001, 1000002, "1.000001M"), (1e-17, 1, "0"), (0.1 + 0.2, 1, "0.3")],
)
def test_a_number_on_an_axis(value, largest, text):
    assert brief(value, largest=largest) == text


def test_only_rounding_error_becomes_zero():
    assert without_rounding_error(["mean", -7.863714e-16, 6.6, None]) == ["mean", 0, 6.6, None]
    assert without_rounding_error([10**6, 1e-16, 3e-15]) == [10**6, 1e-16, 3e-15]
