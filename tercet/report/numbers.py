"""Numbers as people write them, in tables and on axes."""

from collections.abc import Sequence
from typing import Any

from matplotlib.ticker import Formatter

from tercet.terminal.text import number

ROUNDING_ERROR = 1e-12  # as a share of the largest number of the same unit
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def readable(value: Any, digits: int = 6) -> str:
    """Such as 1,404,104 and 7.9 × 10⁻⁶. What is not a float is written as in the terminal."""
    text = number(value, digits)
    if not (isinstance(value, float) and "e" in text):
        return text
    mantissa, _, exponent = f"{value:.{min(digits, 3) - 1}e}".partition("e")
    return f"{float(mantissa):g} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def brief(value: float, digits: int = 10, largest: float | None = None) -> str:
    """Such as 1.4M, in the unit that suits the `largest` of its neighbours."""
    largest = abs(value) if largest is None else largest
    if abs(value) <= ROUNDING_ERROR * largest:
        return "0"
    if not 1e4 <= largest < 1e15:
        return f"{value:.0f}" if 100 < abs(value) < 1e4 and digits < 4 else readable(float(value), digits)
    size, unit = next((size, unit) for size, unit in _UNITS if largest >= size)
    return f"{value / size:.{digits}g}{unit}"


def without_rounding_error(values: Sequence[Any]) -> list[Any]:
    """The floats share one unit. One that is zero but for rounding, such as the mean of residuals, becomes zero."""
    largest = max((abs(value) for value in values if isinstance(value, float)), default=0)
    return [0.0 if isinstance(value, float) and abs(value) < ROUNDING_ERROR * largest else value for value in values]


class TickLabels(Formatter):
    """With no factor or offset beside the axis."""

    def __call__(self, value: float, place: int | None = None) -> str:
        return self.format_ticks([value])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        return [brief(value, largest=largest).replace("-", "−") for value in values]
