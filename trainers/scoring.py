"""Runs a trained model over its dataset, and scores each part."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.dataset import DROPPED, PARTS, TEST, TRAIN, Dataset
from tercet.data_modules.preparation import check_magnitude
from tercet.data_modules.sample import Sample
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array, Values, concatenate
from tercet.trainers.metrics import Metrics, Piece, Scorer
from tercet.trainers.predictor import Predictor

PIECE_ROWS = 2**16
MAX_ROWS_FOR_DUPLICATES = 5_000_000


@dataclass(frozen=True)
class Scores:
    outputs: Array  # (rows of the table, d_out); undefined for dropped rows
    metrics: dict[str, Metrics]  # by part
    n_duplicates: int | None  # test rows with the features and target of a training row
    sample: Sample | None


def score(predictor: Predictor, dataset: Dataset, wanted: Array | None = None, sample: Array | None = None) -> Scores:
    """Of all rows that were not dropped, or of the `wanted` parts. The same pass collects the rows of `sample`."""
    encoder = predictor.encoder
    outputs = np.zeros((len(dataset.y), predictor.shape.d_out))
    counted = wanted is None and len(outputs) <= MAX_ROWS_FOR_DUPLICATES and dataset.count(TEST) > 0
    key = ("duplicates", *encoder.names)  # the trials of a sweep share the count
    signed = counted and key not in dataset.memo
    signatures = np.zeros(len(outputs) if signed else 0)
    mixture = _mixture(predictor) if signed else None
    wanted = dataset.part != DROPPED if wanted is None else wanted

    def predict(block: Block) -> dict[str, Values]:
        with np.errstate(all="ignore"):
            x = encoder.encode(block.columns)
            outputs[block.rows] = own = predictor.outputs(x)
            if mixture is not None:
                signatures[block.rows] = x @ mixture
        if not np.isfinite(own).all():
            for name, values in block.columns.items():
                if predictor.types[name].kind == "number":
                    check_magnitude(np.asarray(values), name, dataset.tables, block.rows)
        if sample is None:
            return {}
        kept = np.flatnonzero(sample[block.rows])
        return {name: values[kept] for name, values in block.columns.items()}

    visited = wanted if sample is None else wanted | sample
    sampled = list(dataset.scan(visited, predict, encoder.columns, len(encoder.names)))
    collected = None
    if sample is not None:
        rows = np.flatnonzero(sample)
        columns = {name: concatenate([block[name] for block in sampled]) for name in encoder.columns}
        collected = Sample(rows, dataset.part[rows], dataset.y[rows], outputs[rows], columns)
    metrics = {
        name: score_rows(predictor.scorer, dataset, outputs, wanted & (dataset.part == part))
        for name, part in PARTS.items()
    }
    if signed:
        dataset.memo[key] = _count_duplicates(signatures, dataset)
    return Scores(outputs, metrics, dataset.memo[key] if counted else None, collected)


def score_rows(scorer: Scorer, dataset: Dataset, outputs: Array, wanted: Array) -> Metrics:
    def pieces() -> Iterator[Piece]:
        for rows in pieces_of(wanted):
            yield outputs[rows], dataset.y[rows], None if dataset.weight is None else dataset.weight[rows]

    with np.errstate(all="ignore"):
        return scorer.score(pieces()) if wanted.any() else {}


def pieces_of(wanted: Array) -> Iterator[Array]:
    """The numbers of the wanted rows, a few at a time."""
    for start in range(0, len(wanted), PIECE_ROWS):
        if len(rows := np.flatnonzero(wanted[start : start + PIECE_ROWS])):
            yield rows + start


def _mixture(predictor: Predictor) -> Array:
    """Weights that turn a row into one number to which every column contributes about equally."""
    sizes = np.ones(len(predictor.encoder.names))
    for feature, span in predictor.encoder.spans:
        if feature.scaled and feature.column in predictor.ranges:
            sizes[span] = np.abs(predictor.ranges[feature.column]).max() or 1
    mixture: Array = np.random.default_rng(0).uniform(1, 2, len(sizes)) / sizes
    return mixture


def _count_duplicates(signatures: Array, dataset: Dataset) -> int:
    # The last bits of a sum depend on where in a block the row stood.
    keys = (signatures.view(np.uint64) + 2**9) >> 10 ^ dataset.y.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    known, asked = np.sort(keys[dataset.part == TRAIN]), np.sort(keys[dataset.part == TEST])
    return int(np.count_nonzero(known[np.minimum(np.searchsorted(known, asked), len(known) - 1)] == asked))
