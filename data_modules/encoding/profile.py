"""Statistics of columns that add up over blocks, so that a table never has to fit in memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tercet.data_modules.columns.levels import as_labels, count_spellings, merge_spellings
from tercet.data_modules.encoding.features import calendar_parts
from tercet.data_modules.table import Array, Labels, Values


@dataclass(frozen=True)
class NumberProfile:
    n_present: int
    n_missing: int
    total: float
    low: float
    high: float

    @staticmethod
    def of(values: Array) -> "NumberProfile":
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
        return self.low < self.high


@dataclass
class Profile:
    """Of several columns. A date has a number profile for each of its calendar parts."""

    numbers: dict[str, NumberProfile] = field(default_factory=dict)
    dates: dict[str, dict[str, NumberProfile]] = field(default_factory=dict)
    spellings: dict[str, Counter[str]] = field(default_factory=dict)
    n_rows: int = 0

    @staticmethod
    def of(columns: Mapping[str, Values], roles: Mapping[str, str], n_rows: int) -> "Profile":
        profile = Profile(n_rows=n_rows)
        for name, values in columns.items():
            if isinstance(values, Labels) or roles[name] == "categorical":
                profile.spellings[name] = count_spellings(as_labels(values))
            elif values.dtype.kind == "M":
                profile.dates[name] = {part: NumberProfile.of(of) for part, of in calendar_parts(values).items()}
            else:
                profile.numbers[name] = NumberProfile.of(values)
        return profile

    def __iadd__(self, other: "Profile") -> "Profile":
        _add(self.numbers, other.numbers)
        for name, parts in other.dates.items():
            _add(self.dates.setdefault(name, {}), parts)
        for name, spellings in other.spellings.items():
            self.spellings.setdefault(name, Counter()).update(spellings)
        self.n_rows += other.n_rows
        return self

    @cached_property
    def levels(self) -> dict[str, Counter[str]]:
        """The rows of each level. Only for a finished profile."""
        return {name: merge_spellings(spellings) for name, spellings in self.spellings.items()}

    def extent(self, name: str) -> NumberProfile:
        """Of a number, or of a date in days."""
        return self.numbers[name] if name in self.numbers else self.dates[name]["days"]

    def n_missing(self, name: str) -> int:
        return self.n_rows - self.spellings[name].total() if name in self.spellings else self.extent(name).n_missing

    def is_constant(self, name: str) -> bool:
        """A column with one value and some gaps is not: the gaps may tell something."""
        n_missing = self.n_missing(name)
        varies = len(self.levels[name]) > 1 if name in self.spellings else self.extent(name).varies
        return not varies and n_missing in (0, self.n_rows)


def _add(totals: dict[str, NumberProfile], more: Mapping[str, NumberProfile]) -> None:
    for name, profile in more.items():
        totals[name] = totals[name] + profile if name in totals else profile


def five_numbers(values: Array) -> dict[str, float]:
    """The extremes and the quartiles. It sorts `values`, which is faster than partitioning at five places."""
    values.sort()
    places = np.linspace(0, len(values) - 1, 5)
    below, above = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
    quantiles = np.where(above == below, below, below + (above - below) * (places % 1))
    return dict(zip(("min", "q1", "median", "q3", "max"), quantiles.tolist(), strict=True))
