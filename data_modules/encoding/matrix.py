"""The training and validation rows of a dataset, encoded, scaled and in memory."""

import os
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.fitted import Encoding, fitted_rows, scaled_targets
from tercet.data_modules.encoding.scaling import ROUNDING
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.errors import DataError


@dataclass(frozen=True, eq=False)
class Rows:
    """What a backend trains on."""

    x: Array  # (n, d)
    y: Array  # (n,)
    weight: Array | None = None


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Rows
    source: Array  # the number of each row in the table; empty for rows that only stand in for it
    train: Array  # positions in `rows`
    valid: Array


@per_dataset
def load_matrix(dataset: Dataset, encoding: Encoding, dtype: str) -> Matrix:
    wanted = fitted_rows(dataset, encoding.left_out)
    source = np.flatnonzero(wanted)
    train, valid = (np.flatnonzero(dataset.part[source] == part) for part in (TRAIN, VALID))
    x = dataset.tables.numbers
    if (
        x is None
        or x.shape != (len(train), len(encoding.encoder.names))
        or x.dtype != dtype
        or _changes(dataset, encoding)
    ):
        x = _encode_rows(dataset, encoding, wanted, dtype)
    y = scaled_targets(dataset, encoding, source).astype(dtype)
    weight = None if dataset.loss_weight is None else dataset.loss_weight[source]
    return Matrix(Rows(x, y, weight), source, train, valid)


def _changes(dataset: Dataset, encoding: Encoding) -> bool:
    """Whether the training rows' inputs differ from their cells."""
    encoder, scaling = encoding.encoder, encoding.of_features
    in_order = encoder.is_identity and encoder.columns == list(dataset.tables.main.types)[: len(encoder.columns)]
    return not in_order or bool(scaling.offset.any() or (scaling.scale != 1).any())


def _encode_rows(dataset: Dataset, encoding: Encoding, wanted: Array, dtype: str) -> Array:
    encoder, scaling, source = encoding.encoder, encoding.of_features, np.flatnonzero(wanted)
    train = np.flatnonzero(dataset.part[source] == TRAIN)
    _check_memory(len(source) * len(encoder.names) * np.dtype(dtype).itemsize)
    x = np.empty((len(source), len(encoder.names)), dtype)

    def fill(block: Block) -> None:
        x[np.searchsorted(source, block.rows)] = scaling.apply(encoder.encode_block(block))

    def fill_out_of_fold(block: Block) -> None:
        assert encoding.out_of_fold is not None
        places = np.searchsorted(source, block.rows)
        effects = encoding.out_of_fold[np.searchsorted(train, places)]
        x[places] = scaling.apply(np.hstack([effects, Encoder(encoder.features[1:]).encode(block.columns)]))

    passes = {fill: wanted}
    if encoding.out_of_fold is not None:
        passes = {fill_out_of_fold: wanted & (dataset.part == TRAIN), fill: wanted & (dataset.part == VALID)}
    for function, rows in passes.items():
        for _ in dataset.scan(rows, function, encoder.columns, len(encoder.names)) if rows.any() else ():
            pass
    # Centring leaves only rounding error of a constant column, which a solver must not take for a signal.
    for column in np.flatnonzero((scaling.scale == 1) & (scaling.offset != 0)):
        if np.abs(x[train, column]).max() <= ROUNDING * abs(scaling.offset[column]):
            x[train, column] = 0
    return x


def _check_memory(n_bytes: int) -> None:
    if hasattr(os, "sysconf") and n_bytes > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise DataError(
            f"The encoded table needs {n_bytes / 1e9:.0f} GB, and this machine has {memory / 1e9:.0f} GB. Only "
            "full-batch linear regression trains on tables larger than memory; use fewer rows or data.features."
        )
