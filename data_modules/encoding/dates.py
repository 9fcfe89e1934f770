"""The numbers that a date gives: its trend, its place in each cycle, and the week, day or hour that it falls in."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from tercet.data_modules.table import Array

WEEKDAYS = ("Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")  # against Monday
DAYS_PER_YEAR = 365.2425
SECONDS_PER_DAY = 86_400
DAYS_PER_400_YEARS = 146_097  # after which the calendar repeats
FIRST_MONDAY = 4 * SECONDS_PER_DAY


@dataclass(frozen=True)
class Count:
    """The whole units of so many `seconds` since a Monday's midnight, starting again after each `cycle`."""

    seconds: int
    cycle: int | None = None
    by_month: bool = False  # days are first turned into `month_days`


COUNTS = {
    "week": Count(7 * SECONDS_PER_DAY),
    "day": Count(SECONDS_PER_DAY),
    "six_hours": Count(6 * 3600),
    "hour": Count(3600),
    "day_of_year": Count(SECONDS_PER_DAY, 12 * 31, by_month=True),
    "day_of_month": Count(SECONDS_PER_DAY, 31, by_month=True),
    "weekday": Count(SECONDS_PER_DAY, 7),
    "hour_of_day": Count(3600, 24),
    "minute_of_day": Count(60, 24 * 60),
}


@cache
def month_days() -> Array:
    """31 · month + day, both from 0, for each day of 400 years. A holiday has the same number in leap years."""
    days = np.datetime64(FIRST_MONDAY // SECONDS_PER_DAY, "D") + np.arange(DAYS_PER_400_YEARS)
    months = days.astype("datetime64[M]")
    numbers: Array = months.astype(np.int64) % 12 * 31 + (days - months).astype(np.int64)
    return numbers.astype(np.int16)


def days_since_1970(dates: Array) -> Array:
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / SECONDS_PER_DAY)


def date_part(dates: Array, part: str) -> Array:
    """NaN for a missing date. A part is `days`, a count, a weekday's indicator, or such as `season_sin`, `hour_cos`."""
    if count := COUNTS.get(part):
        units = (dates.astype(np.int64) - FIRST_MONDAY) // count.seconds
        if count.by_month:
            units = month_days()[units % DAYS_PER_400_YEARS]
        return np.where(np.isnat(dates), np.nan, units % count.cycle if count.cycle else units)
    if part in WEEKDAYS:
        return np.where(np.isnat(dates), np.nan, date_part(dates, "weekday") == WEEKDAYS.index(part) + 1)
    days = days_since_1970(dates)
    if part == "days":
        return days
    cycle, function = part.split("_")
    angle = days * (2 * math.pi / DAYS_PER_YEAR) if cycle == "season" else (days - np.floor(days)) * (2 * math.pi)
    position: Array = np.sin(angle) if function == "sin" else np.cos(angle)
    return position
