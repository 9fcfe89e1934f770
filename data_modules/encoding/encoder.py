"""Encodes any rows with the features that were chosen on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.encoding.effects.terms import Effects, WordTerm
from tercet.data_modules.encoding.features import Codes, Feature, Levels, Number, WordFlags
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array, Values


@dataclass(frozen=True, eq=False)
class Encoder:
    features: tuple[Feature, ...]
    n_embedded: int = 0  # the last encoded columns, which are meant for periodic embeddings

    @cached_property
    def spans(self) -> list[tuple[Feature, slice]]:
        ends = np.cumsum([0, *(len(feature.names) for feature in self.features)]).tolist()
        return list(zip(self.features, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def names(self) -> list[str]:
        """Distinct, even where a column of the table is called `x^2` or `intercept`."""
        taken = {"intercept": None}
        for name in (name for feature in self.features for name in feature.names):
            while name in taken:
                name += "'"
            taken[name] = None
        return list(taken)[1:]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for feature in self.features for column in feature.columns))

    @cached_property
    def scaled(self) -> list[bool]:
        """Which encoded columns `data.scale` applies to."""
        return [feature.scaled for feature, span in self.spans for _ in range(span.start, span.stop)]

    @cached_property
    def categories(self) -> dict[str, Levels]:
        features = (feature.levels if isinstance(feature, Codes) else feature for feature in self.features)
        return {feature.column: feature for feature in features if isinstance(feature, Levels)}

    @cached_property
    def effects(self) -> tuple[Effects, slice] | None:
        """The feature that is fitted to the target, and its encoded columns."""
        return next(((feature, span) for feature, span in self.spans if isinstance(feature, Effects)), None)

    @cached_property
    def read_by_words(self) -> list[str]:
        """The columns of which even a value that training never saw can tell something."""
        terms = self.effects[0].terms if self.effects else ()
        return [reader.column for reader in (*terms, *self.features) if isinstance(reader, WordTerm | WordFlags)]

    @property
    def one_hot_spans(self) -> list[slice]:
        """Each set of encoded columns that adds up to 1."""
        return [span for feature, span in self.spans if isinstance(feature, Levels)]

    def encode(self, columns: Mapping[str, Values], n_spare: int = 0, effects: Array | None = None) -> Array:
        """(rows, features + n_spare) in column order. The spare columns are the caller's to fill.

        `effects` take the place of those that the encoder would compute.
        """
        out = np.empty((len(columns[self.columns[0]]), len(self.names) + n_spare), order="F")
        for feature, span in self.spans:
            if effects is not None and isinstance(feature, Effects):
                out[:, span] = effects
            else:
                feature.write(out[:, span], *(columns[name] for name in feature.columns))
        return out

    @cached_property
    def is_identity(self) -> bool:
        """Whether it leaves its columns as they are, if no cell is missing."""
        plain = all(isinstance(number, Number) and not number.ordinary for number in self.features)
        return plain and len(self.names) == len(self.columns)

    def encode_block(self, block: Block, n_spare: int = 0) -> Array:
        """Like `encode`. Rows that lie in one array are copied at once."""
        numbers = block.numbers
        if numbers is None or not self.is_identity or list(block.columns) != self.columns or np.isnan(numbers.sum()):
            return self.encode(block.columns, n_spare)
        out = np.empty_like(numbers, shape=(len(numbers), len(self.names) + n_spare))
        out[:, : len(self.names)] = numbers
        return out

    def reencode(self, x: Array, columns: Mapping[str, Values], changed: str) -> Array:
        """A copy of the encoded rows `x`, after one of their columns has changed."""
        out = x.copy(order="F")
        for feature, span in self.spans:
            if changed in feature.columns:
                feature.write(out[:, span], *(columns[name] for name in feature.columns))
        return out
