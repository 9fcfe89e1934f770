"""Passes over a dataset that produce summaries. In-memory and streamed tables take the same ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.choosing import EncodingOptions, fit_encoder
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Calendar, Levels, Number
from tercet.data_modules.encoding.fitted import Encoding, choose_scaling, encode_with_target
from tercet.data_modules.encoding.profile import Profile, profile_block, profile_training_rows
from tercet.data_modules.encoding.saved import given_encoding
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.errors import DataError
from tercet.trainers.linear.matrices import condition_of_triangle, eigen_directions
from tercet.trainers.linear.summary import Summary, centre_in_place

# Above this many multiplications, try cross-products first: several times faster than QR, but they square the
# condition number. They are accepted only while that leaves eleven digits.
CROSS_PRODUCT_WORK = 1e8
MAX_SQUARED_CONDITION = 1e5
MAX_FACTORISED_ROWS = 20_000  # of folds


@dataclass(frozen=True)
class Summarised:
    profile: Profile
    encoder: Encoder
    train: Summary


@per_dataset
def summarise_training_rows(dataset: Dataset) -> Summarised:
    """One pass where the first rows tell how all will be encoded and the columns are well conditioned; else more."""
    wanted = dataset.part == TRAIN
    n_rows = dataset.count(TRAIN)
    guess = _guess_encoder(dataset) if n_rows * len(dataset.inputs) ** 2 > CROSS_PRODUCT_WORK else None
    profile, products = _cross_products(dataset, guess) if guess else (profile_training_rows(dataset), None)
    encoder = saved.encoder if (saved := given_encoding(dataset)) else fit_encoder(dataset, profile)
    width = len(encoder.names)
    if not (guess and guess.names == encoder.names):
        products = (
            _cross_products(dataset, encoder)[1] if n_rows * width**2 > CROSS_PRODUCT_WORK and n_rows > width else None
        )
    summary = products.summary(encoder) if products else None
    return Summarised(profile, encoder, summary or summarise(dataset, encoder, wanted))


@per_dataset
def summary_encoding(dataset: Dataset, centre: bool) -> Encoding:
    found, saved = summarise_training_rows(dataset), given_encoding(dataset)
    scaling = (saved and saved.scaling) or choose_scaling(
        dataset, found.encoder, dataset.part == TRAIN, found.train.mean, found.train.deviation, EncodingOptions(centre)
    )
    return Encoding(found.profile, found.encoder, scaling)


@per_dataset
def summarise_validation_rows(dataset: Dataset) -> Summary | None:
    wanted = dataset.part == VALID
    return summarise(dataset, summarise_training_rows(dataset).encoder, wanted) if wanted.any() else None


def summarise(dataset: Dataset, encoder: Encoder, wanted: Array) -> Summary:
    def reduce_block(dataset: Dataset, block: Block) -> Summary:
        table = encode_with_target(dataset, encoder, block)
        if not np.isfinite(table.sum()):
            profile_block(dataset, block)  # names the cell
        return Summary.from_table(table, _weights(dataset, block))

    return _merge_all(dataset.scan_anywhere(wanted, reduce_block, encoder.columns, len(encoder.names)))


def summarise_groups(dataset: Dataset, encoder: Encoder, labels: Array) -> dict[int, Summary]:
    """In one pass, of the rows with each label but -1. Many rows get cross-products, with half the digits."""
    wanted, width = labels >= 0, len(encoder.names)
    is_large = np.count_nonzero(wanted) > max(MAX_FACTORISED_ROWS, CROSS_PRODUCT_WORK / width**2)

    def reduce_block(dataset: Dataset, block: Block) -> dict[int, Any]:
        table, weight = encode_with_target(dataset, encoder, block), _weights(dataset, block)
        reduce = _CrossProducts.from_table if is_large else Summary.from_table
        masks = {label: dataset.part[block.rows] == label for label in np.unique(dataset.part[block.rows]).tolist()}
        return {label: reduce(table[mask], None if weight is None else weight[mask]) for label, mask in masks.items()}

    # A cluster's workers get their rows' parts, so the labels travel in that place.
    totals: dict[int, Any] = {}
    for parts in replace(dataset, part=labels).scan_anywhere(wanted, reduce_block, encoder.columns, width):
        for label, part in parts.items():
            if label not in totals:
                totals[label] = part
            elif is_large:
                totals[label].add(part)
            else:
                totals[label] = Summary.merge([totals[label], part])
    return {label: total.rough_summary() if is_large else total for label, total in totals.items()}


def _merge_all(parts: Iterable[Summary]) -> Summary:
    """Merges whenever enough rows have gathered to be worth a factorisation."""
    gathered: list[Summary] = []
    for part in parts:
        gathered.append(part)
        if sum(len(summary.root) for summary in gathered) > max(3 * len(part.mean), 1024):
            gathered = [Summary.merge(gathered)]
    return Summary.merge(gathered)


def _weights(dataset: Dataset, block: Block) -> Array | None:
    return None if dataset.weight is None else dataset.weight[block.rows]


def _guess_encoder(dataset: Dataset) -> Encoder | None:
    """From the first rows, if nothing in it depends on the means or quantiles of all rows."""
    if dataset.settings.scale == "quantile" or dataset.count(TRAIN) <= len(dataset.inputs):
        return None
    chunk = dataset.tables.peek(dataset.inputs)
    rows = np.flatnonzero(dataset.part[: chunk.n_rows] == TRAIN)
    if not len(rows):
        return None
    block = Block(rows, {name: values[rows] for name, values in chunk.columns.items()})
    try:
        guess = fit_encoder(dataset, profile_block(dataset, block))
    except DataError:
        return None  # all rows decide whether it stands
    return guess if all(isinstance(feature, Number | Levels | Calendar) for feature in guess.features) else None


@dataclass
class _CrossProducts:
    n_rows: int
    weight: float
    mean: Array
    products: Array

    @staticmethod
    def from_table(table: Array, weight: Array | None) -> "_CrossProducts":
        """Overwrites `table`."""
        total, mean = centre_in_place(table, weight)
        return _CrossProducts(len(table), total, mean, table.T @ table)

    def rough_summary(self) -> Summary:
        values, vectors, sizes = eigen_directions(self.products, np.float64)
        return Summary(self.n_rows, self.weight, self.mean, np.sqrt(values)[:, None] * vectors.T * sizes)

    def add(self, other: "_CrossProducts") -> None:
        shift, weight = other.mean - self.mean, self.weight + other.weight
        self.products += other.products
        self.products += np.multiply.outer(shift, shift * (self.weight * other.weight / weight), out=other.products)
        self.mean = self.mean + shift * (other.weight / weight)
        self.n_rows, self.weight = self.n_rows + other.n_rows, weight

    def summary(self, encoder: Encoder) -> Summary | None:
        """By Cholesky factorisation, or None if that would cost digits."""
        # The first column of a one-hot set follows from the others.
        free = np.delete(np.arange(len(self.mean)), [span.start for span in encoder.one_hot_spans])
        norms = np.sqrt(np.diag(self.products)[free])
        if not norms.all():
            return None
        correlations = self.products[np.ix_(free, free)]
        correlations /= norms
        correlations /= norms[:, None]
        try:
            factor = np.linalg.cholesky(correlations).T
        except np.linalg.LinAlgError:
            return None
        # The target may be as well explained as it likes for the coefficients, but not for the residuals' size.
        if max(condition_of_triangle(factor[:-1, :-1]), 0.1 / factor[-1, -1]) ** 2 > MAX_SQUARED_CONDITION:
            return None
        root = np.zeros((len(free), len(self.mean)))
        factor *= norms
        root[:, free] = factor
        for span in encoder.one_hot_spans:
            root[:, span.start] = -root[:, span].sum(axis=1)
        return Summary(self.n_rows, self.weight, self.mean, root)


def _cross_products(dataset: Dataset, encoder: Encoder) -> tuple[Profile, _CrossProducts]:
    def reduce_block(dataset: Dataset, block: Block) -> tuple[Profile, _CrossProducts]:
        profile = profile_block(dataset, block)
        return profile, _CrossProducts.from_table(encode_with_target(dataset, encoder, block), _weights(dataset, block))

    blocks = dataset.scan_anywhere(dataset.part == TRAIN, reduce_block, dataset.inputs, len(encoder.names))
    profile, products = next(blocks)
    for more_profile, more_products in blocks:
        profile += more_profile
        products.add(more_products)
    return profile, products
