"""Encodes any rows with the features that were chosen on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.encoding.effects.terms import Effects, WordTerm
from tercet.data_modules.encoding.features import Feature, Levels, WordFlags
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
        return {feature.column: feature for feature in self.features if isinstance(feature, Levels)}

    @cached_property
    def read_by_words(self) -> list[str]:
        """The columns of which even a value that training never saw can tell something."""
        terms = [term for feature in self.features if isinstance(feature, Effects) for term in feature.terms]
        return [reader.column for reader in (*terms, *self.features) if isinstance(reader, WordTerm | WordFlags)]

    @property
    def one_hot_spans(self) -> list[slice]:
        """Each set of encoded columns that adds up to 1."""
        return [span for feature, span in self.spans if isinstance(feature, Levels)]

    def encode(self, columns: Mapping[str, Values], n_spare: int = 0) -> Array:
        """(rows, features + n_spare) in column order. The spare columns are the caller's to fill."""
        out = np.empty((len(columns[self.columns[0]]), len(self.names) + n_spare), order="F")
        for feature, span in self.spans:
            feature.write(out[:, span], *(columns[name] for name in feature.columns))
        return out

    def reencode(self, x: Array, columns: Mapping[str, Values], changed: str) -> Array:
        """A copy of the encoded rows `x`, after one of their columns has changed."""
        out = x.copy(order="F")
        for feature, span in self.spans:
            if changed in feature.columns:
                feature.write(out[:, span], *(columns[name] for name in feature.columns))
        return out
