"""Runs a trained model over its dataset, and scores each part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import DROPPED, PARTS, TEST, TRAIN, Dataset
from tercet.data_modules.duplicates import count_duplicates, row_fingerprints
from tercet.data_modules.preparation import check_magnitude
from tercet.data_modules.sample import Sample, judged_mask
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array, Values, compact, concatenate
from tercet.trainers.metrics import Metrics, Piece, Scorer, confusion, predicted_classes
from tercet.trainers.predictor import Predictor

PIECE_ROWS = 2**16
MAX_ROWS_FOR_DUPLICATES = 5_000_000


@dataclass(frozen=True)
class Scores:
    outputs: Array  # (rows of the table, d_out); undefined for dropped rows
    metrics: dict[str, Metrics]  # by part
    n_duplicates: int | None  # test rows with the features and target of a training row
    sample: Sample | None
    judged: Sample | None = None  # the rows of `judged_mask`
    confusion: Array | None = None  # of all rows that judge the run


class HeldOut(NamedTuple):
    """Rows of the table, and the outputs for them of models that were not trained on them."""

    rows: Array
    outputs: Array

    def piece(self, dataset: Dataset) -> Piece:
        return self.outputs, dataset.y[self.rows], None if dataset.weight is None else dataset.weight[self.rows]


def score(predictor: Predictor, dataset: Dataset, wanted: Array | None = None, sample: Array | None = None) -> Scores:
    """Of all rows that were not dropped, or of the `wanted` parts. The same pass collects the rows of `sample`."""
    encoder = predictor.encoder
    outputs = np.zeros((len(dataset.y), predictor.d_out))
    counted = wanted is None and len(outputs) <= MAX_ROWS_FOR_DUPLICATES and dataset.count(TEST) > 0
    key = ("duplicates", *encoder.columns)  # the trials of a sweep share the count
    fingerprints = np.zeros(len(outputs), np.uint64) if counted and key not in dataset.memo else None
    wanted = dataset.part != DROPPED if wanted is None else wanted

    judged = None if sample is None else judged_mask(dataset)
    collected = sample if sample is None or judged is None else sample | judged

    def predict(block: Block) -> dict[str, Values]:
        with np.errstate(all="ignore"):
            outputs[block.rows] = block_outputs = predictor.outputs(encoder.encode(block.columns))
        if fingerprints is not None:
            fingerprints[block.rows] = row_fingerprints(block.columns, dataset.y[block.rows])
        if not np.isfinite(block_outputs).all():
            for name, values in block.columns.items():
                if predictor.types[name].kind == "number":
                    check_magnitude(np.asarray(values), name, dataset.tables, block.rows)
        if collected is None:
            return {}
        kept = np.flatnonzero(collected[block.rows])
        return {name: compact(values[kept]) for name, values in block.columns.items()}

    visited = wanted if collected is None else wanted | collected
    sampled = list(dataset.scan(visited, predict, encoder.columns, len(encoder.names)))
    metrics = {
        name: score_rows(predictor.scorer, dataset, outputs, wanted & (dataset.part == part))
        for name, part in PARTS.items()
    }
    if fingerprints is not None:
        dataset.memo[key] = count_duplicates(fingerprints[dataset.part == TRAIN], fingerprints[dataset.part == TEST])
    scores = Scores(outputs, metrics, dataset.memo[key] if counted else None, None)
    if sample is None or collected is None:
        return scores
    rows = np.flatnonzero(collected)
    columns = {name: concatenate([block[name] for block in sampled]) for name in encoder.columns}
    both = Sample(rows, dataset.part[rows], dataset.y[rows], outputs[rows], columns)
    return replace(
        scores,
        sample=both[sample[rows]],
        judged=None if judged is None else both[judged[rows]],
        confusion=_confusion(predictor.scorer.target, dataset, outputs),
    )


def _confusion(target: Target, dataset: Dataset, outputs: Array) -> Array | None:
    if not target.classes:
        return None
    rows = dataset.rows(dataset.judged_part)
    return confusion(dataset.y[rows], predicted_classes(target, outputs[rows]), None, len(target.classes))


def score_rows(scorer: Scorer, dataset: Dataset, outputs: Array, wanted: Array) -> Metrics:
    def pieces() -> Iterator[Piece]:
        for rows in pieces_of(wanted):
            yield HeldOut(rows, outputs[rows]).piece(dataset)

    with np.errstate(all="ignore"):
        return scorer.score(pieces()) if wanted.any() else {}


def pieces_of(wanted: Array) -> Iterator[Array]:
    """The numbers of the wanted rows, a few at a time."""
    for start in range(0, len(wanted), PIECE_ROWS):
        if len(rows := np.flatnonzero(wanted[start : start + PIECE_ROWS])):
            yield rows + start
