"""Statistics of columns that add up over blocks, so that a table never has to fit in memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tercet.data_modules.columns.levels import as_labels, count_spellings, merge_spellings
from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.encoding.dates import WEEKDAYS, date_part
from tercet.data_modules.preparation import LARGEST_NUMBER, check_magnitude
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array, Labels, Values, is_missing

DATE_PARTS = ["days", "season_sin", "season_cos", "hour_sin", "hour_cos", *WEEKDAYS]
DATE_PARTS += ["minute_of_day", "day_of_month", "day_of_year"]


@dataclass(frozen=True)
class NumberProfile:
    n_present: int
    n_missing: int
    total: float
    low: float
    high: float

    @staticmethod
    def measure(values: Array) -> "NumberProfile":
        n_rows, low = len(values), values.min()
        if np.isnan(low):
            values = values[~np.isnan(values)]
            low = values.min(initial=np.inf)
        with np.errstate(all="ignore"):  # infinite values are refused later, with their place
            total = values.sum()
        return NumberProfile(len(values), n_rows - len(values), total, low, values.max(initial=-np.inf))

    def __add__(self, other: "NumberProfile") -> "NumberProfile":
        return NumberProfile(
            self.n_present + other.n_present,
            self.n_missing + other.n_missing,
            self.total + other.total,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def mean(self) -> float:
        return float(self.total / self.n_present) if self.n_present else 0.0

    @property
    def varies(self) -> bool:
        """By more than rounding: 0.1 + 0.2 is 0.3, and so is 0.3 as a float32. But 1e9 + 1 is not 1e9."""
        spread, size = self.high - self.low, max(-self.low, self.high)
        if not spread > 4 * np.finfo(np.float64).eps * size:
            return False
        if spread > np.finfo(np.float32).eps * size or size > np.finfo(np.float32).max:
            return True
        single = np.float32(self.low)
        return {self.low, self.high} != {float(single), float(str(single))}


@dataclass(frozen=True)
class DateProfile:
    parts: dict[str, NumberProfile]
    days: Array  # the distinct ones, in order

    @staticmethod
    def measure(dates: Array) -> "DateProfile":
        parts = {part: NumberProfile.measure(date_part(dates, part)) for part in DATE_PARTS}
        return DateProfile(parts, np.unique(date_part(dates[~np.isnat(dates)], "day")))

    def __add__(self, other: "DateProfile") -> "DateProfile":
        parts = {part: profile + other.parts[part] for part, profile in self.parts.items()}
        return DateProfile(parts, np.union1d(self.days, other.days))

    @property
    def is_clock_time(self) -> bool:
        """Clock times are read as times on the first day of 1970."""
        return self.parts["days"].low >= 0 and self.parts["days"].high < 1

    @property
    def shows_weekdays(self) -> bool:
        """Monthly or weekly dates do not, however many rows each has."""
        return len(self.days) > 1 and np.ptp(self.days) >= 14 and bool(np.median(np.diff(self.days)) < 4)


@dataclass
class Profile:
    """Of several columns."""

    numbers: dict[str, NumberProfile] = field(default_factory=dict)
    dates: dict[str, DateProfile] = field(default_factory=dict)
    spellings: dict[str, Counter[str]] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)  # how many cells of each are missing
    n_rows: int = 0

    @staticmethod
    def measure(columns: Mapping[str, Values], roles: Mapping[str, str], n_rows: int) -> "Profile":
        profile = Profile(n_rows=n_rows)
        for name, values in columns.items():
            if roles[name] == "text":
                profile.texts[name] = int(is_missing(values).sum())
            elif isinstance(values, Labels) or roles[name] == "categorical":
                profile.spellings[name] = count_spellings(as_labels(values))
            elif values.dtype.kind == "M":
                profile.dates[name] = DateProfile.measure(values)
            else:
                profile.numbers[name] = NumberProfile.measure(values)
        return profile

    def __iadd__(self, other: "Profile") -> "Profile":
        _add(self.numbers, other.numbers)
        _add(self.dates, other.dates)
        _add(self.texts, other.texts)
        for name, spellings in other.spellings.items():
            self.spellings.setdefault(name, Counter()).update(spellings)
        self.n_rows += other.n_rows
        return self

    @cached_property
    def levels(self) -> dict[str, Counter[str]]:
        """The rows of each level. Only for a finished profile."""
        return {name: merge_spellings(spellings) for name, spellings in self.spellings.items()}

    @cached_property
    def extents(self) -> dict[str, NumberProfile]:
        """Of each number, and of each date in days. Only for a finished profile."""
        return self.numbers | {name: date.parts["days"] for name, date in self.dates.items()}

    def n_missing(self, name: str) -> int:
        if name in self.spellings:
            return self.n_rows - self.spellings[name].total()
        return self.texts[name] if name in self.texts else self.extents[name].n_missing

    def is_constant(self, name: str) -> bool:
        """A column with one value and some gaps is not: the gaps may tell something."""
        if name in self.texts:
            return self.texts[name] == self.n_rows
        varies = len(self.levels[name]) > 1 if name in self.spellings else self.extents[name].varies
        return not varies and self.n_missing(name) in (0, self.n_rows)


def profile_block(dataset: Dataset, block: Block) -> Profile:
    profile = _profile_numbers(dataset, block) or Profile.measure(block.columns, dataset.roles, len(block.rows))
    for name, number in profile.numbers.items():
        if max(-number.low, number.high) > LARGEST_NUMBER:
            check_magnitude(np.asarray(block.columns[name]), name, dataset.tables, block.rows)
    return profile


def _profile_numbers(dataset: Dataset, block: Block) -> Profile | None:
    """Of all columns at once, if they lie in one array and none has a gap."""
    numbers, n_rows = block.numbers, len(block.rows)
    if numbers is None or any(dataset.roles[name] != "numeric" for name in block.columns):
        return None
    with np.errstate(all="ignore"):
        totals = np.ones(n_rows) @ numbers
    if not np.isfinite(totals).all():
        return None
    by_column = zip(block.columns, totals, numbers.min(axis=0), numbers.max(axis=0), strict=True)
    return Profile({name: NumberProfile(n_rows, 0, *facts) for name, *facts in by_column}, n_rows=n_rows)


def profile_training_rows(dataset: Dataset) -> Profile:
    profile = Profile()
    for part in dataset.scan_anywhere(dataset.part == TRAIN, profile_block, dataset.inputs, 0):
        profile += part
    return profile


def _add(totals: dict[str, Any], more: Mapping[str, Any]) -> None:
    for name, profile in more.items():
        totals[name] = totals[name] + profile if name in totals else profile


def five_numbers(values: Array) -> dict[str, float]:
    """The extremes and the quartiles. It sorts `values`, which is faster than partitioning at five places."""
    values.sort()
    places = np.linspace(0, len(values) - 1, 5)
    below, above = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
    quantiles = np.where(above == below, below, below + (above - below) * (places % 1))
    return dict(zip(("min", "q1", "median", "q3", "max"), quantiles.tolist(), strict=True))
