"""The parts of a date, and the search among ordered times or knots."""

import math

import numpy as np

from tercet.data_modules.encoding.dates import (
    COUNTS,
    DAYS_PER_400_YEARS,
    DAYS_PER_YEAR,
    FIRST_MONDAY,
    SECONDS_PER_DAY,
    WEEKDAYS,
    month_days,
)
from tercet.data_modules.table import Array
from tercet.export.graph import INT64, Tensor


def filled(values: Tensor, result: Tensor, fill: float) -> Tensor:
    return values.op("IsNaN").where(float(fill), result)


def last_not_above(x: Tensor, knots: Array) -> Tensor:
    """Its place among the knots, or 0. A binary search needs no array of rows times knots."""
    n_steps = (len(knots) - 1).bit_length()
    knots = np.pad(knots, (0, 2**n_steps - len(knots)), constant_values=np.inf)
    below = x.graph.op("Identity", 0)
    for step in reversed(range(n_steps)):
        probe = below + 2**step
        below = x.op("GreaterOrEqual", probe.pick(knots)).where(probe, below)
    return below


def date_part(seconds: Tensor, part: str) -> Tensor:
    """Any number for a missing date."""
    seconds = filled(seconds, seconds.op("Floor"), 0.0)
    if count := COUNTS.get(part):
        units = ((seconds - float(FIRST_MONDAY)) / float(count.seconds)).op("Floor")
        if count.by_month:
            units = units.modulo(float(DAYS_PER_400_YEARS)).op("Cast", to=INT64).pick(month_days()).as_double()
        return units.modulo(float(count.cycle)) if count.cycle else units
    if part in WEEKDAYS:
        return date_part(seconds, "weekday").op("Equal", WEEKDAYS.index(part) + 1.0).as_double()
    days = seconds / float(SECONDS_PER_DAY)
    if part == "days":
        return days
    cycle, function = part.split("_")
    angle = days * (2 * math.pi / DAYS_PER_YEAR) if cycle == "season" else days.modulo(1.0) * (2 * math.pi)
    return angle.op("Sin") if function == "sin" else angle.cos()
