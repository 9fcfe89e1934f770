"""The training and validation rows of a dataset, encoded, scaled and in memory."""

import os
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder, fit_encoder, profile_training_rows
from tercet.data_modules.encoding.profile import Profile
from tercet.data_modules.encoding.scaling import Scaling, fit_scaling
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.errors import DataError

SOFT_LIMIT = 3.0


@dataclass(frozen=True, eq=False)
class Rows:
    """What a backend trains on."""

    x: Array  # (n, d)
    y: Array  # (n,)
    weight: Array | None = None


@dataclass(frozen=True)
class Encoding:
    """All that was fitted on the training rows. The scaling has the target as its last column."""

    profile: Profile
    encoder: Encoder
    scaling: Scaling

    @property
    def of_features(self) -> Scaling:
        return Scaling(self.scaling.offset[:-1], self.scaling.scale[:-1], self.scaling.soft_limit)

    @property
    def of_target(self) -> Scaling:
        return Scaling(self.scaling.offset[-1:], self.scaling.scale[-1:])


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Rows
    source: Array  # the number of each row in the table; empty for rows that only stand in for it
    train: Array  # positions in `rows`
    valid: Array


def encode_with_target(dataset: Dataset, encoder: Encoder, block: Block) -> Array:
    """[X y] of a block, unscaled."""
    encoded = encoder.encode(block.columns, n_spare=1)
    encoded[:, -1] = dataset.target.forward(dataset.y[block.rows])
    return encoded


def choose_scaling(
    dataset: Dataset, encoder: Encoder, mean: Array, deviation: Array, centre: bool, soft_limit: float | None = None
) -> Scaling:
    """From the training rows' mean and standard deviation of [X y]."""
    settings = dataset.settings
    methods = [settings.scale if scaled else "none" for scaled in encoder.scaled]
    methods.append("none" if dataset.target.classes else settings.scale_target)

    def extremes() -> Array:
        def of_block(block: Block) -> Array:
            encoded = encode_with_target(dataset, encoder, block)
            return np.stack([encoded.min(axis=0), encoded.max(axis=0)])

        found = np.concatenate(list(dataset.scan(dataset.part == TRAIN, of_block, encoder.columns, len(mean))))
        return np.stack([found.min(axis=0), found.max(axis=0)])

    return fit_scaling(np.array(methods), mean, deviation, extremes, centre, soft_limit)


@per_dataset
def fit_encoding(dataset: Dataset, centre: bool, model: str) -> Encoding:
    profile = profile_training_rows(dataset)
    encoder = fit_encoder(dataset, profile, model)

    def moments(block: Block) -> tuple[float, Array, Array]:
        encoded = encode_with_target(dataset, encoder, block)
        weight = np.ones(len(encoded)) if dataset.weight is None else dataset.weight[block.rows]
        mean = weight @ encoded / weight.sum()
        encoded -= mean
        return weight.sum(), mean, weight @ np.square(encoded, out=encoded)

    blocks = dataset.scan(dataset.part == TRAIN, moments, encoder.columns, len(encoder.names))
    totals, means, squares = map(np.array, zip(*blocks, strict=True))
    mean = totals @ means / totals.sum()
    deviation = np.sqrt((squares.sum(axis=0) + totals @ (means - mean) ** 2) / totals.sum())
    soft_limit = SOFT_LIMIT if model == "ensemble" and dataset.settings.scale != "none" else None
    return Encoding(profile, encoder, choose_scaling(dataset, encoder, mean, deviation, centre, soft_limit))


@per_dataset
def load_matrix(dataset: Dataset, centre: bool, model: str, dtype: str) -> Matrix:
    encoding = fit_encoding(dataset, centre, model)
    encoder, scaling = encoding.encoder, encoding.of_features
    wanted = (dataset.part == TRAIN) | (dataset.part == VALID)
    source = np.flatnonzero(wanted)
    _check_memory(len(source) * len(encoder.names) * np.dtype(dtype).itemsize)
    x = np.empty((len(source), len(encoder.names)), dtype)

    def fill(block: Block) -> None:
        start = int(np.searchsorted(source, block.rows[0]))
        x[start : start + len(block.rows)] = scaling.apply(encoder.encode(block.columns))

    for _ in dataset.scan(wanted, fill, encoder.columns, len(encoder.names)):
        pass
    y = encoding.of_target.apply(dataset.target.forward(dataset.y[source])).astype(dtype)
    weight = None if dataset.loss_weight is None else dataset.loss_weight[source]
    part = dataset.part[source]
    return Matrix(Rows(x, y, weight), source, np.flatnonzero(part == TRAIN), np.flatnonzero(part == VALID))


def _check_memory(n_bytes: int) -> None:
    if hasattr(os, "sysconf") and n_bytes > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise DataError(
            f"The encoded table needs {n_bytes / 1e9:.0f} GB, and this machine has {memory / 1e9:.0f} GB. Only "
            "full-batch linear regression trains on tables larger than memory; use fewer rows or data.features."
        )
