"""What explanations compare a row with. It is saved with a model, so it copies no row and no text of the table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Feature
from tercet.data_modules.sample import ROWS_PER_PART, spread_rows
from tercet.data_modules.table import Array, Labels, Values, compact, distinct_texts

N_ROWS = 24  # which the usual numbers of folds divide
# In a smaller table, the ranks of a row would give its values away.
MIN_ROWS_FOR_RANKS = 10 * N_ROWS


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """A column as a file can hold it: floats, a date's seconds, or codes and only the levels that occur."""

    numbers: Array
    levels: tuple[str, ...] | None = None

    @staticmethod
    def from_values(values: Values) -> "StoredColumn":
        if not isinstance(values, Labels):
            return StoredColumn(values.view(np.int64) if values.dtype.kind == "M" else values)
        levels, codes = distinct_texts(values)
        return StoredColumn(codes, tuple(levels))

    @property
    def values(self) -> Values:
        if self.levels is not None:
            return Labels(self.numbers, self.levels)
        return self.numbers.view("datetime64[s]") if self.numbers.dtype == np.int64 else self.numbers


@dataclass(frozen=True, eq=False)
class TypicalRows:
    """Made-up rows. Each column holds evenly spaced quantiles, in an order that keeps the rank correlations."""

    columns: tuple[StoredColumn, ...]  # in the order of the encoder's
    offsets: Array | None = None  # (columns, d_out): the mean effects in training rows, measured against these

    @staticmethod
    def like(columns: Mapping[str, Values], y: Array, encoder: Encoder) -> "TypicalRows":
        random = np.random.default_rng(0)
        quantiles = ((np.arange(N_ROWS) + 0.5) * len(y) / N_ROWS).astype(np.intp)
        patterns = random.permutation(np.lexsort((random.random(len(y)), y))[quantiles])
        typical = []
        for name in encoder.columns:
            keys = _sort_keys(values := columns[name], y)
            ranks = keys[patterns].argsort(kind="stable").argsort()
            ranks = ranks if len(y) >= MIN_ROWS_FOR_RANKS else random.permutation(N_ROWS)
            values = values[np.argsort(keys, kind="stable")[quantiles[ranks]]]
            if isinstance(values, Labels) and name in encoder.read_by_words and name not in encoder.categories:
                values = Labels(np.minimum(values.codes, 0), [""])  # a text without words
            typical.append(StoredColumn.from_values(values))
        return TypicalRows(tuple(typical))


@dataclass(frozen=True, eq=False)
class EncodedMeans:
    """Over the training rows. They are all that a linear model's explanation needs."""

    means: Array


Background = TypicalRows | EncodedMeans


@per_dataset
def typical_rows(dataset: Dataset, features: tuple[Feature, ...]) -> TypicalRows:
    encoder = Encoder(features)
    return TypicalRows.like(*training_rows(dataset, tuple(encoder.columns)), encoder)


@per_dataset
def training_rows(dataset: Dataset, names: tuple[str, ...]) -> tuple[dict[str, Values], Array]:
    """These columns and the target, of a sample."""
    rows = spread_rows(dataset.part == TRAIN, ROWS_PER_PART)
    gathered = dataset.gather(rows, names)
    return {name: compact(values) for name, values in gathered.items()}, dataset.y[rows]


def _sort_keys(values: Values, y: Array) -> Array:
    """Levels are ordered by their mean target, so that a few of them can stand for all."""
    if not isinstance(values, Labels):
        return values
    codes = values.codes + 1
    means = np.bincount(codes, y) / np.maximum(np.bincount(codes), 1)
    keys: Array = means.argsort(kind="stable").argsort()[codes]
    return keys
