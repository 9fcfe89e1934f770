"""The training and validation rows of a dataset, encoded and scaled, in memory or on disk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.disk_array import Inputs, allocate
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.fitted import Encoding, fitted_rows, scaled_targets
from tercet.data_modules.encoding.scaling import ROUNDING
from tercet.data_modules.scanning import Block
from tercet.data_modules.shards import Shards
from tercet.data_modules.table import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """What a backend trains on."""

    x: Inputs  # (n, d)
    y: Array  # (n,)
    weight: Array | None = None

    @cached_property
    def shards(self) -> Shards:
        return Shards(*self.x.shape)


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Rows
    source: Array  # the number of each row in the table; empty for rows that only stand in for it
    train: Array  # positions in `rows`
    valid: Array


@per_dataset
def load_matrix(dataset: Dataset, encoding: Encoding, dtype: str, in_shards: bool = True) -> Matrix:
    """`in_shards` is for rows that will be read in batches, and not in order."""
    wanted = fitted_rows(dataset, encoding.left_out)
    source = np.flatnonzero(wanted).astype(np.int32)
    train, valid = (np.flatnonzero(dataset.part[source] == part).astype(np.int32) for part in (TRAIN, VALID))
    x: Inputs | None = dataset.tables.numbers
    width = len(encoding.encoder.names)
    if x is None or x.shape != (len(train), width) or x.dtype != dtype or _changes(dataset, encoding):
        x = allocate((len(source), width), dtype, dataset.memory_limit, in_shards)
        _encode_rows(dataset, encoding, wanted, x, source)
    y = scaled_targets(dataset, encoding, source).astype(dtype, copy=False)
    weight = None if dataset.loss_weight is None else dataset.loss_weight[source]
    return Matrix(Rows(x, y, weight), source, train, valid)


def _changes(dataset: Dataset, encoding: Encoding) -> bool:
    """Whether the training rows' inputs differ from their cells."""
    encoder, scaling = encoding.encoder, encoding.feature_scaling
    in_order = encoder.is_identity and encoder.columns == list(dataset.tables.main.types)[: len(encoder.columns)]
    return not in_order or bool(scaling.offset.any() or (scaling.scale != 1).any())


def _encode_rows(dataset: Dataset, encoding: Encoding, wanted: Array, x: Inputs, source: Array) -> None:
    """Fills `x` with the `source` rows of the table, which `wanted` marks."""
    encoder, scaling, out_of_fold = encoding.encoder, encoding.feature_scaling, encoding.out_of_fold
    train = source[:0] if out_of_fold is None else source[dataset.part[source] == TRAIN]
    # Centring leaves only rounding error of a constant column, which a solver must not take for a signal.
    centred = np.flatnonzero((scaling.scale == 1) & (scaling.offset != 0))
    rounding = ROUNDING * np.abs(scaling.offset[centred])

    def encode(block: Block) -> Array:
        if out_of_fold is None or not encoder.effects:
            return encoder.encode_block(block)
        feature = encoder.effects[0]
        is_training, first = dataset.part[block.rows] == TRAIN, _first_place(train, block)
        values = np.empty((len(block.rows), out_of_fold.shape[1]), order="F")
        values[is_training] = out_of_fold[first : first + np.count_nonzero(is_training)]
        if not is_training.all():
            unseen = {name: block.columns[name][~is_training] for name in feature.columns}
            values[~is_training] = Encoder((feature,)).encode(unseen)
        return encoder.encode(block.columns, effects=values)

    def fill(block: Block) -> None:
        scaled, first = scaling.apply(encode(block)), _first_place(source, block)
        scaled[:, centred] *= np.abs(scaled[:, centred]) > rounding
        x[first : first + len(scaled)] = scaled

    list(dataset.scan(wanted, fill, encoder.columns, len(encoder.names)))


def _first_place(rows: Array, block: Block) -> int:
    """Where the block begins among the sorted rows. With a key of another type, NumPy would convert them all."""
    return int(np.searchsorted(rows, rows.dtype.type(block.rows[0])))
