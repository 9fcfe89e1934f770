"""The training and validation rows of a dataset, encoded and scaled, in memory or on disk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.disk_array import Inputs, allocate
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.fitted import Encoding, effect_rows, fitted_rows, scaled_targets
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
        _encode_rows(dataset, encoding, wanted, x, source, source[train])
    y = scaled_targets(dataset, encoding, source).astype(dtype)
    weight = None if dataset.loss_weight is None else dataset.loss_weight[source]
    return Matrix(Rows(x, y, weight), source, train, valid)


def _changes(dataset: Dataset, encoding: Encoding) -> bool:
    """Whether the training rows' inputs differ from their cells."""
    encoder, scaling = encoding.encoder, encoding.of_features
    in_order = encoder.is_identity and encoder.columns == list(dataset.tables.main.types)[: len(encoder.columns)]
    return not in_order or bool(scaling.offset.any() or (scaling.scale != 1).any())


def _encode_rows(dataset: Dataset, encoding: Encoding, wanted: Array, x: Inputs, source: Array, train: Array) -> None:
    """Fills `x` with the `source` rows of the table, which `wanted` marks. `train` are some of them."""
    encoder, scaling, out_of_fold = encoding.encoder, encoding.of_features, encoding.out_of_fold
    without_effects = Encoder(encoder.features[1:])
    fitted = train[:0] if out_of_fold is None else effect_rows(train, len(out_of_fold))
    # Centring leaves only rounding error of a constant column, which a solver must not take for a signal.
    centred = np.flatnonzero((scaling.scale == 1) & (scaling.offset != 0))
    rounding = ROUNDING * np.abs(scaling.offset[centred])

    def encode(block: Block) -> Array:
        if out_of_fold is None:
            return encoder.encode_block(block)
        first, end = np.searchsorted(fitted, np.array([block.rows[0], block.rows[-1] + 1], fitted.dtype))
        is_new = ~np.isin(block.rows, fitted[first:end])
        effects = np.empty((len(block.rows), out_of_fold.shape[1]), order="F")
        effects[~is_new] = out_of_fold[first:end]
        if is_new.any():
            effects[is_new] = Encoder(encoder.features[:1]).encode({k: v[is_new] for k, v in block.columns.items()})
        return np.hstack([effects, without_effects.encode(block.columns)])

    def fill(block: Block) -> None:
        scaled, first = scaling.apply(encode(block)), np.searchsorted(source, source.dtype.type(block.rows[0]))
        scaled[:, centred] *= np.abs(scaled[:, centred]) > rounding
        x[first : first + len(scaled)] = scaled

    list(dataset.scan(wanted, fill, encoder.columns, len(encoder.names)))
