"""The fitted effects. Each term turns rows into a sparse matrix, and holds a coefficient for each of its columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tercet.data_modules.columns.levels import as_labels
from tercet.data_modules.encoding.dates import date_part
from tercet.data_modules.encoding.features import Levels
from tercet.data_modules.encoding.words import Vocabulary
from tercet.data_modules.lookup import find_sorted
from tercet.data_modules.table import Array, Values, distinct_texts

TOTAL = "all effects"


@dataclass(frozen=True, eq=False)
class NumberLevels:
    """The values that training saw of a number, or of one `part` of a date, taken as levels."""

    column: str
    part: str | None
    values: Array  # in order

    @property
    def n_codes(self) -> int:
        return len(self.values)

    def codes(self, values: Any) -> Array:
        """-1 for a value that is new or missing."""
        return find_sorted(self.values, date_part(values, self.part) if self.part else values)


Factor = Levels | NumberLevels


@dataclass(frozen=True, eq=False)
class LevelTerm:
    """A coefficient for each level of one factor, or for each combination of the levels of two."""

    name: str
    factors: tuple[Factor, ...]
    cells: Array  # the `cell_keys` that training saw, in order
    coefficients: Array  # (cells, outputs)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(factor.column for factor in self.factors)

    def effect(self, columns: Mapping[str, Values]) -> Array:
        codes = [factor.codes(columns[factor.column]) for factor in self.factors]
        places = find_sorted(self.cells, cell_keys(self.factors, codes))
        return np.where(places[:, None] >= 0, self.coefficients[places], 0)


@dataclass(frozen=True, eq=False)
class WordTerm:
    """A coefficient for each term of a vocabulary. That of a word includes those of its runs of letters."""

    name: str
    column: str
    vocabulary: Vocabulary
    coefficients: Array  # (terms, outputs)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def effect(self, columns: Mapping[str, Values]) -> Array:
        texts, codes = distinct_texts(as_labels(columns[self.column]))
        effects: Array = self.vocabulary.terms_of(texts) @ self.coefficients
        return np.concatenate([effects, np.zeros((1, effects.shape[1]))])[codes]


Term = LevelTerm | WordTerm


def cell_keys(factors: tuple[Factor, ...], codes: list[Array]) -> Array:
    """One number for each combination of the factors' codes, or -1 if any of them is."""
    if len(factors) == 1:
        return codes[0]
    return np.where(np.minimum(*codes) < 0, -1, codes[0].astype(np.int64) * factors[1].n_codes + codes[1])


@dataclass(frozen=True, eq=False)
class Effects:
    """A feature with an effect for each name among its terms, and then their total, each for every output.

    Effects are in standard deviations of the target, so a weak one is a small input.
    """

    terms: tuple[Term, ...]
    scaled: ClassVar[bool] = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for term in self.terms for column in term.columns))

    @property
    def d_out(self) -> int:
        return int(self.terms[0].coefficients.shape[1])

    @property
    def groups(self) -> list[str]:
        names = list(dict.fromkeys(term.name for term in self.terms))
        return [*names, TOTAL] if len(names) > 1 else names

    @property
    def names(self) -> list[str]:
        suffixes = [str(number) for number in range(1, self.d_out + 1)] if self.d_out > 1 else [""]
        return [f"{group}:effect{suffix}" for group in self.groups for suffix in suffixes]

    def write(self, out: Array, /, *values: Any) -> None:
        columns = dict(zip(self.columns, values, strict=True))
        out[:] = 0
        for term in self.terms:
            self.add(out, term.name, term.effect(columns))

    def add(self, out: Array, name: str, effect: Array) -> None:
        """Adds a term's effect to its own columns of `out`, and to the total's."""
        for place in {self.groups.index(name), len(self.groups) - 1}:
            out[:, place * self.d_out : (place + 1) * self.d_out] += effect
