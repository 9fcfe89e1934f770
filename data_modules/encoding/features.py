"""The ways in which columns of a table become columns of the model's input.

Each feature is a dataclass of plain values and arrays, and is saved with a model.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Protocol

import numpy as np

from tercet.data_modules.columns.levels import as_labels, locate, positions_of
from tercet.data_modules.encoding.dates import date_part
from tercet.data_modules.encoding.wild import is_wild
from tercet.data_modules.encoding.words import has_runs, has_words
from tercet.data_modules.table import Array, Labels, distinct_texts, is_missing


class Feature(Protocol):
    scaled: ClassVar[bool]  # whether `data.scale` applies to it

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that it reads."""

    @property
    def names(self) -> list[str]:
        """The encoded columns that it writes."""

    def write(self, out: Array, /, *values: Any) -> None:
        """Fills `out`, which is (rows, len(names)), from the values of its `columns`."""


@dataclass(frozen=True, eq=False)
class ColumnFeature:
    """A feature of one column."""

    column: str
    scaled: ClassVar[bool] = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True, eq=False)
class Number(ColumnFeature):
    """The number and its powers. One that is missing, or outside the `ordinary` range, is `fill`."""

    fill: float
    degree: int = 1
    ordinary: tuple[float, ...] | None = None
    scaled: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [self.column, *(f"{self.column}^{power}" for power in range(2, self.degree + 1))]

    def write(self, out: Array, /, *values: Any) -> None:
        _write_filled(values[0], self.fill, out[:, 0])
        if self.ordinary:
            out[is_wild(values[0], self.ordinary), 0] = self.fill
        for power in range(2, self.degree + 1):
            np.power(out[:, 0], power, out=out[:, power - 1])


@dataclass(frozen=True, eq=False)
class Rank(ColumnFeature):
    """The normal score of the number's quantile, interpolated between knots, and its powers. A missing one is 0."""

    knots: tuple[float, ...]
    scores: tuple[float, ...]
    degree: int = 1

    @property
    def names(self) -> list[str]:
        return Number(f"{self.column}:quantile", 0, self.degree).names

    def write(self, out: Array, /, *values: Any) -> None:
        Number(self.column, 0, self.degree).write(out, np.interp(values[0], self.knots, self.scores))


@dataclass(frozen=True, eq=False)
class MissingFlag(ColumnFeature):
    """Whether the value is missing, or outside the `ordinary` range."""

    ordinary: tuple[float, ...] | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:missing"]

    def write(self, out: Array, /, *values: Any) -> None:
        out[:, 0] = is_missing(values[0]) | is_wild(values[0], self.ordinary)


@dataclass(frozen=True, eq=False)
class ValueFlags(ColumnFeature):
    """An indicator for each of a number's often repeated values."""

    values: tuple[float, ...]
    tolerance: float = 0.0  # relative, so that 0.1 is still found when it was stored as a float32

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={value!r}" for value in self.values]

    @property
    def margins(self) -> Array:
        """How far a number may lie from each value. Whole numbers must be exact."""
        values = np.array(self.values, np.float64)
        return np.where(values % 1, self.tolerance * np.abs(values), 0)

    def write(self, out: Array, /, *values: Any) -> None:
        numbers, low, high = values[0][:, None], self.values - self.margins, self.values + self.margins
        out[:] = (numbers >= low) & (numbers <= high)


@dataclass(frozen=True, eq=False)
class Levels(ColumnFeature):
    """One-hot: the levels, then the pooled rare ones, then the missing, where training had such rows.

    A value with no column of its own gets the training `shares` of all, which is the average level.
    """

    levels: tuple[str, ...]
    has_other: bool
    has_missing: bool
    shares: tuple[float, ...]
    pooled: tuple[str, ...] = ()  # rare levels, which are not unseen

    @property
    def names(self) -> list[str]:
        levels = [*self.levels, *["(other)"] * self.has_other, *["(missing)"] * self.has_missing]
        return [f"{self.column}={level}" for level in levels]

    @cached_property
    def known(self) -> tuple[str, ...]:
        return self.levels + self.pooled

    @property
    def n_codes(self) -> int:
        return len(self.known) + 1

    @cached_property
    def _positions(self) -> dict[str, int]:
        return positions_of(self.known)

    def codes(self, values: Any) -> Array:
        """Each row's place among the known levels. A missing value comes after them all, and an unseen one is -1."""
        labels = as_labels(values)
        if len(labels.levels) > len(labels):  # a few rows of a large chunk
            texts, codes = distinct_texts(labels)
            labels = Labels(codes, texts)
        return locate(labels, self._positions, -1, len(self.known))

    def unseen(self, values: Any) -> Array:
        return self.codes(values) < 0

    @cached_property
    def column_of_code(self) -> Array:
        """The encoded column of each code, or -1. The last entry is for unseen levels."""
        other = len(self.levels) if self.has_other else -1
        missing = len(self.shares) - 1 if self.has_missing else -1
        return np.array([*range(len(self.levels)), *[other] * len(self.pooled), missing, other], np.int32)

    def write(self, out: Array, /, *values: Any) -> None:
        located = self.column_of_code[self.codes(values[0])]
        out.T[:] = np.arange(len(self.shares), dtype=np.int32)[:, None] == located
        if located.min() < 0:
            out[located < 0] = self.shares


@dataclass(frozen=True, eq=False)
class LevelCount(ColumnFeature):
    """The logarithm of how many training rows have the level. An unseen level counts as one."""

    levels: Levels
    log_counts: Array  # by code, and then 0
    scaled: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:count"]

    def write(self, out: Array, /, *values: Any) -> None:
        out[:, 0] = self.log_counts[self.levels.codes(values[0])]


@dataclass(frozen=True, eq=False)
class Codes(ColumnFeature):
    """A whole number for an embedding: 0 for rare and unseen levels, then each level, then the missing."""

    levels: Levels

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:code"]

    @property
    def cardinality(self) -> int:
        return 1 + len(self.levels.levels) + self.levels.has_missing

    @cached_property
    def renumbered(self) -> Array:
        """By the codes of `levels`, whose last entry is for unseen ones."""
        levels = self.levels
        missing = self.cardinality - 1 if levels.has_missing else 0
        return np.array([*range(1, len(levels.levels) + 1), *[0] * len(levels.pooled), missing, 0], np.float64)

    def write(self, out: Array, /, *values: Any) -> None:
        out[:, 0] = self.renumbered[self.levels.codes(values[0])]


@dataclass(frozen=True, eq=False)
class WordFlags(ColumnFeature):
    """An indicator for each of a text's most common words."""

    words: tuple[str, ...]
    are_runs: bool = False  # of letters, which count inside a word too

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{word}" for word in self.words]

    def write(self, out: Array, /, *values: Any) -> None:
        texts, codes = distinct_texts(as_labels(values[0]))
        out[:] = (has_runs if self.are_runs else has_words)([*texts, ""], self.words)[codes]


@dataclass(frozen=True, eq=False)
class Calendar(ColumnFeature):
    """Some of a date's parts, as `date_part` names them. A missing date gets their training means."""

    parts: tuple[str, ...]
    fills: tuple[float, ...]
    last_day: float | None = None  # `days` goes no further
    scaled: ClassVar[bool] = True

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:{part}" for part in self.parts]

    def write(self, out: Array, /, *values: Any) -> None:
        for position, (part, fill) in enumerate(zip(self.parts, self.fills, strict=True)):
            _write_filled(date_part(values[0], part), fill, out[:, position])
        if self.last_day is not None:
            out[:, self.parts.index("days")].clip(max=self.last_day, out=out[:, self.parts.index("days")])


@dataclass(frozen=True, eq=False)
class Interaction:
    """The products of two features' encoded columns. A category's first level is its reference, and has none."""

    factors: tuple[Number | Rank | Levels, ...]
    scaled: ClassVar[bool] = True

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(factor.column for factor in self.factors)

    @cached_property
    def pairs(self) -> list[tuple[int, ...]]:
        """For each product, the places among each factor's encoded columns. A number's powers take no part."""
        places = [range(1, len(factor.names)) if isinstance(factor, Levels) else range(1) for factor in self.factors]
        return list(product(*places))

    @property
    def names(self) -> list[str]:
        first, second = (factor.names for factor in self.factors)
        return [f"{first[i]}:{second[j]}" for i, j in self.pairs]

    def write(self, out: Array, /, *values: Any) -> None:
        out[:] = 1
        for factor, column, places in zip(self.factors, values, zip(*self.pairs, strict=True), strict=True):
            encoded = np.empty((len(out), len(factor.names)), order="F")
            factor.write(encoded, column)
            out *= encoded[:, places]


@dataclass(frozen=True, eq=False)
class Exposure(ColumnFeature):
    """Its logarithm, or NaN if it has none. It comes last, and is no input: it is added to the output."""

    @property
    def names(self) -> list[str]:
        return [f"{self.column}:log"]

    def write(self, out: Array, /, *values: Any) -> None:
        out[:, 0] = np.log(np.where((values[0] > 0) & (values[0] < np.inf), values[0], np.nan))


def _write_filled(values: Array, fill: float, out: Array) -> None:
    out[:] = values
    if np.isnan(out.min()):
        out[np.isnan(out)] = fill
