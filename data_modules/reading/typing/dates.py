"""Dates as people write them, with or without a time of day."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, extract, matches, tokens
from tercet.data_modules.table import Array

ORDERS = ("dmy", "mdy", "ymd")
NAT = np.datetime64("NaT", "s")

_MONTH_NAMES = (
    "january januar janvier janv enero ene janeiro jan",
    "february februar février févr febrero fevereiro fev feb",
    "march märz mär mrz mars marzo março mar",
    "april avril avr abril abr apr",
    "may mai mayo maio",
    "june juni juin junio junho jun",
    "july juli juillet juil julio julho jul",
    "august août agosto ago aug",
    "september septembre septiembre setembro sept set sep",
    "october oktober octobre octubre outubro okt out oct",
    "november novembre noviembre novembro nov",
    "december dezember décembre diciembre dezembro déc dez dic dec",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = "|".join(_MONTHS)
_GAP = "(?:st|nd|rd|th)?(?:[-/.,년월年月] ?| )"
# For lower-case text, and valid both for Python and for Arrow's RE2.
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?P<gap>{_GAP})(?P<b>\d{{4}}|\d\d?|{_MONTH})(?:{_GAP}(?P<c>\d{{4}}|\d\d?))?[.월일月日]?"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?$"
)
_NAME, _ABSENT = -1, 0  # in place of a part's count of digits
# Other ways to write a moment or a period, and the plain date that each begins with.
_REWRITES = {
    r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)": r"\1-\2-\3t\4:\5:\6",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": r"\1",  # a week, as pandas writes it
    **{rf"^(?:(\d{{4}})[- ]?q{n}|q{n}[-/ ](\d{{4}}))$": rf"\1\2-{3 * n - 2:02}" for n in (1, 2, 3, 4)},
}
_SERIAL_ZERO = np.datetime64("1899-12-30", "s")


@dataclass(frozen=True)
class Dates:
    """The texts that look like dates. All arrays have one entry for each of `positions`."""

    positions: Array
    parts: Array  # (3, n): the numbers in the order in which they are written
    digits: Array  # (3, n)
    dotted: Array
    seconds: Array  # since midnight; NaN for an impossible time
    offset: Array  # the seconds by which the clock is ahead of UTC

    def values(self, order: str, local: bool) -> Array:
        """As written if `local`, else in UTC. `order` settles what the text leaves open. Impossible dates are NaT."""
        first, middle, last = self.digits
        two_parts = last == _ABSENT
        year_first = (first == 4) | np.where(two_parts, middle == _NAME, (order == "ymd") & (last < 4) & (first > 0))
        month_first = ~year_first & (two_parts | (first == _NAME) | ((order == "mdy") & (middle != _NAME)))
        year_at = np.where(year_first, 0, np.where(two_parts, 1, 2))
        month_at = np.where(month_first, 0, 1)
        places = np.stack([year_at, month_at, 3 - year_at - month_at])
        year, month, day = np.take_along_axis(self.parts, places, 0)
        year_digits, month_digits, day_digits = np.take_along_axis(self.digits, places, 0)

        named = month_digits == _NAME
        padded = (month_digits == 2) & (day_digits == 2)
        # 10-12 is a range and 1.2.10 a version: a short year needs more to go by.
        valid = (year_digits == 4) | ((year_digits == 2) & (named | padded | ~(two_parts | self.dotted)))
        valid &= (month_digits < 4) & (day_digits >= 0) & (day_digits < 4)
        valid &= (named | ~(two_parts & self.dotted)) & ~np.isnan(self.seconds)
        year = np.where(year_digits == 2, year + np.where(year < 69, 2000, 1900), year)
        moments = _midnights(year, month, day) + np.nan_to_num(self.seconds).astype(np.int64)
        return np.where(valid, moments if local else moments - self.offset, NAT)


def _midnights(year: Array, month: Array, day: Array) -> Array:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= ((year >= 1500) & (year < 2500)) | np.isin(year, (1, 2999, 9999))
    return np.where(valid, days.astype("datetime64[s]"), NAT)


def are_open_ends(dates: Array) -> Array:
    """Databases write 9999-12-31 for "no end", and 0001-01-01 for "no start"."""
    is_open: Array = (dates >= np.datetime64("2500", "s")) | (dates < np.datetime64("0002", "s"))
    return is_open


def have_size_of_dates(numbers: Array, with_serials: bool) -> Array:
    """Which numbers are as large as 20240304 and other dates of this century and the last, or as serial numbers."""
    sized: Array = (numbers > 19_000_000) & (numbers < 21_000_000)
    return sized | _are_serials(numbers) if with_serials else sized


def _are_serials(numbers: Array) -> Array:
    """From 1927 to 2099. Smaller numbers are rather years or counts."""
    within: Array = (numbers >= 10_000) & (numbers < 73_051)
    return within


def dates_of_numbers(numbers: Array, with_years: bool = False) -> Array:
    """Of 20240304, a spreadsheet's serial numbers, and the milliseconds that pandas writes to JSON. Others are NaT."""
    digits = np.where((np.abs(numbers) < 1e8) & (numbers == np.floor(numbers)), numbers, 0).astype(np.int64)
    if with_years:
        digits = np.where((digits >= 1500) & (digits < 2500), digits * 10_000 + 101, digits)
    is_serial = _are_serials(numbers)
    serials = _SERIAL_ZERO + np.round(np.where(is_serial, numbers, 0) * 86_400).astype(np.int64)
    dates = np.where(is_serial, serials, _midnights(digits // 10_000, digits // 100 % 100, digits % 100))
    is_moment = (numbers >= 1e11) & (numbers < 4.1e12)  # from 1973 to 2099
    return np.where(is_moment, (np.where(is_moment, numbers, 0) // 1000).astype("datetime64[s]"), dates)


def find_dates(texts: Arrow) -> Dates:
    texts = pc.utf8_lower(texts)
    if matches(texts, "|".join(_REWRITES)).any():
        for pattern, plain in _REWRITES.items():
            texts = pc.replace_substring_regex(texts, pattern=pattern, replacement=plain)
    positions, groups = extract(texts, DATE)

    def read(group: str, meaning: Callable[[str], int]) -> Array:
        written, codes = tokens(groups.field(group))
        return np.array([meaning(token) for token in written], np.int64)[codes]

    hour, minute, second = (read(group, lambda token: int(token or 0)) for group in ("hour", "minute", "second"))
    half = read("half", ["", "am", "pm"].index)
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    seconds = hour * 3600 + minute * 60 + second
    return Dates(
        positions,
        parts=np.stack([read(group, lambda token: _MONTHS.get(token) or int(token or 1)) for group in "abc"]),
        digits=np.stack([read(group, lambda token: _NAME if token in _MONTHS else len(token)) for group in "abc"]),
        dotted=read("gap", lambda token: "." in token) > 0,
        seconds=np.where((hour <= 24) & (minute < 60) & (second <= 60), seconds, np.nan),
        offset=read("offset", _offset_seconds),
    )


def _offset_seconds(offset: str) -> int:
    seconds = int(offset[1:3] or 0) * 3600 + int(offset[3:].lstrip(":") or 0) * 60
    return -seconds if offset.startswith("-") else seconds
