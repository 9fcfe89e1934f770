"""The training and validation rows of a dataset, encoded, scaled and in memory."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.choosing import EncodingOptions, fit_encoder
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.profile import Profile, profile_training_rows
from tercet.data_modules.encoding.saved import SavedEncoding, given_encoding
from tercet.data_modules.encoding.scaling import ROUNDING, Scaling, fit_scaling
from tercet.data_modules.encoding.wild import wild_targets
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
class Encoding:
    """All that was fitted on the training rows. The scaling has the target as its last column."""

    profile: Profile
    encoder: Encoder
    scaling: Scaling
    left_out: Array = field(default_factory=lambda: np.zeros(0, np.intp))  # the rows with a wild target
    # If the first feature is fitted to the target: its values in the training rows, each from the other folds.
    out_of_fold: Array | None = None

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
    encoded = encoder.encode_block(block, n_spare=1)
    encoded[:, -1] = dataset.training_targets(block.rows)
    return encoded


def choose_scaling(
    dataset: Dataset, encoder: Encoder, train: Array, mean: Array, deviation: Array, options: EncodingOptions
) -> Scaling:
    """From the mean and standard deviation of [X y] in the rows that `train` marks."""
    settings = dataset.settings
    methods = [settings.scale if scaled and options.scaled else "none" for scaled in encoder.scaled]
    methods.append("none" if dataset.target.classes else settings.scale_target)

    def extremes() -> Array:
        def of_block(block: Block) -> Array:
            encoded = encode_with_target(dataset, encoder, block)
            return np.stack([encoded.min(axis=0), encoded.max(axis=0)])

        found = np.concatenate(list(dataset.scan(train, of_block, encoder.columns, len(mean))))
        return np.stack([found.min(axis=0), found.max(axis=0)])

    soft_limit = None if settings.scale == "none" else options.soft_limit
    scaling = fit_scaling(np.array(methods), mean, deviation, extremes, options.centre, soft_limit)
    if dataset.target.has_log_link:  # the outputs are shifted, so that 0 stands for the mean rate
        weight = dataset.loss_weight
        mean_rate = np.average(dataset.training_targets(train), weights=None if weight is None else weight[train])
        scaling.offset[-1] = np.log(mean_rate) if options.centre and settings.scale_target != "none" else 0
        scaling.scale[-1] = 1
    return scaling


def scaled_targets(dataset: Dataset, encoding: Encoding, rows: Array) -> Array:
    """As a backend sees them."""
    y, scaling = dataset.training_targets(rows), encoding.of_target
    return y / np.exp(scaling.offset) if dataset.target.has_log_link else scaling.apply(y)


@per_dataset
def fit_encoding(dataset: Dataset, options: EncodingOptions) -> Encoding:
    profile, saved = profile_training_rows(dataset), given_encoding(dataset)
    if saved and saved.scaling:
        return Encoding(profile, saved.encoder, saved.scaling, saved.left_out, saved.out_of_fold)
    encoder = saved.encoder if saved else fit_encoder(dataset, profile, options)
    left_out = saved.left_out if saved else wild_rows(dataset, options)
    train = _fitted_rows(dataset, left_out) & (dataset.part == TRAIN)
    scaling = choose_scaling(dataset, encoder, train, *_moments(dataset, encoder, train, options), options)
    if saved or not options.rich:
        return Encoding(profile, encoder, scaling, left_out)
    from tercet.data_modules.encoding.effects.fitting import fit_effects  # brings SciPy, which linear runs do without

    if options.coded:  # the model learns the categories' effects itself
        dataset = replace(dataset, inputs=tuple(name for name in dataset.inputs if name not in encoder.categories))
    categories = {} if options.coded else encoder.categories
    if not (found := fit_effects(dataset, profile, categories, np.flatnonzero(train), options.n_folds)):
        return Encoding(profile, encoder, scaling, left_out)
    effects, out_of_fold = found
    unscaled = (len(effects.names), 0)
    scaling = replace(
        scaling, offset=np.pad(scaling.offset, unscaled), scale=np.pad(scaling.scale, unscaled, constant_values=1)
    )
    return Encoding(profile, replace(encoder, features=(effects, *encoder.features)), scaling, left_out, out_of_fold)


@per_dataset
def to_saved(dataset: Dataset, encoding: Encoding) -> SavedEncoding:
    roles = tuple(dataset.roles[name] for name in dataset.inputs)
    fitted = encoding.encoder, encoding.left_out, encoding.scaling, encoding.out_of_fold
    return SavedEncoding(dataset.inputs, roles, *fitted, dataset.offsets.forecast if dataset.offsets else None)


@per_dataset
def load_matrix(dataset: Dataset, encoding: Encoding, dtype: str) -> Matrix:
    wanted = _fitted_rows(dataset, encoding.left_out)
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


def _fitted_rows(dataset: Dataset, left_out: Array) -> Array:
    """A mask of the other training and validation rows."""
    wanted: Array = (dataset.part == TRAIN) | (dataset.part == VALID)
    wanted[left_out] = False
    return wanted


def wild_rows(dataset: Dataset, options: EncodingOptions) -> Array:
    """The training and validation rows that a rich encoding leaves out for their target."""
    if not options.rich or dataset.target.classes:
        return np.zeros(0, np.intp)
    rows = np.flatnonzero((dataset.part == TRAIN) | (dataset.part == VALID))
    wild: Array = rows[wild_targets(dataset.training_targets(rows))]
    return wild


def _moments(dataset: Dataset, encoder: Encoder, rows: Array, options: EncodingOptions) -> tuple[Array, Array]:
    """The weighted mean and standard deviation of [X y]. Those of X are left at zero if it is not to be scaled."""
    if dataset.settings.scale == "none" or not options.scaled:
        y, weight = dataset.training_targets(rows), None if dataset.weight is None else dataset.weight[rows]
        mean, zeros = np.average(y, weights=weight), np.zeros(len(encoder.names))
        return np.append(zeros, mean), np.append(zeros, np.sqrt(np.average(np.square(y - mean), weights=weight)))

    def of_block(block: Block) -> tuple[float, Array, Array]:
        encoded = encode_with_target(dataset, encoder, block)
        weight = np.ones(len(encoded)) if dataset.weight is None else dataset.weight[block.rows]
        mean = weight @ encoded / weight.sum()
        encoded -= mean
        return weight.sum(), mean, weight @ np.square(encoded, out=encoded)

    blocks = dataset.scan(rows, of_block, encoder.columns, len(encoder.names))
    totals, means, squares = map(np.array, zip(*blocks, strict=True))
    mean = totals @ means / totals.sum()
    return mean, np.sqrt((squares.sum(axis=0) + totals @ (means - mean) ** 2) / totals.sum())


def _check_memory(n_bytes: int) -> None:
    if hasattr(os, "sysconf") and n_bytes > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise DataError(
            f"The encoded table needs {n_bytes / 1e9:.0f} GB, and this machine has {memory / 1e9:.0f} GB. Only "
            "full-batch linear regression trains on tables larger than memory; use fewer rows or data.features."
        )
