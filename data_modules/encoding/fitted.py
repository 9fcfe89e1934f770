"""Fits an encoder and a scaling to the training rows of a dataset."""

from dataclasses import dataclass, field, replace

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.choosing import EncodingOptions, fit_encoder
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.profile import Profile, profile_training_rows
from tercet.data_modules.encoding.saved import SavedEncoding, given_encoding
from tercet.data_modules.encoding.scaling import Scaling, fit_scaling
from tercet.data_modules.encoding.wild import wild_targets
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that was fitted on the training rows. The scaling has the target as its last column."""

    profile: Profile
    encoder: Encoder
    scaling: Scaling
    left_out: Array = field(default_factory=lambda: np.zeros(0, np.intp))  # the rows with a wild target
    # If the encoder has effects: their values in the training rows, each from the other folds.
    out_of_fold: Array | None = None

    @property
    def feature_scaling(self) -> Scaling:
        return Scaling(self.scaling.offset[:-1], self.scaling.scale[:-1], self.scaling.soft_limit)

    @property
    def target_scaling(self) -> Scaling:
        return Scaling(self.scaling.offset[-1:], self.scaling.scale[-1:])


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
        def summarise_block(block: Block) -> Array:
            encoded = encode_with_target(dataset, encoder, block)
            return np.stack([encoded.min(axis=0), encoded.max(axis=0)])

        found = np.concatenate(list(dataset.scan(train, summarise_block, encoder.columns, len(mean))))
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
    y, scaling = dataset.training_targets(rows), encoding.target_scaling
    return y / np.exp(scaling.offset) if dataset.target.has_log_link else scaling.apply(y)


@per_dataset
def fit_encoding(dataset: Dataset, options: EncodingOptions) -> Encoding:
    profile, saved = profile_training_rows(dataset), given_encoding(dataset)
    if saved and saved.scaling:
        return Encoding(profile, saved.encoder, saved.scaling, saved.left_out, saved.out_of_fold)
    encoder = saved.encoder if saved else fit_encoder(dataset, profile, options)
    left_out = saved.left_out if saved else wild_rows(dataset, options)
    train = fitted_rows(dataset, left_out) & (dataset.part == TRAIN)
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


def fitted_rows(dataset: Dataset, left_out: Array) -> Array:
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

    def summarise_block(block: Block) -> tuple[float, Array, Array]:
        encoded = encode_with_target(dataset, encoder, block)
        weight = np.ones(len(encoded)) if dataset.weight is None else dataset.weight[block.rows]
        mean = weight @ encoded / weight.sum()
        encoded -= mean
        return weight.sum(), mean, weight @ np.square(encoded, out=encoded)

    blocks = dataset.scan(rows, summarise_block, encoder.columns, len(encoder.names))
    totals, means, squares = map(np.array, zip(*blocks, strict=True))
    mean = totals @ means / totals.sum()
    return mean, np.sqrt((squares.sum(axis=0) + totals @ (means - mean) ** 2) / totals.sum())
