"""What `model.l1=auto` and `model.l2=auto` try, for any linear model."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.table import Array
from tercet.errors import DataError
from tercet.trainers.settings import ModelSettings

N_FOLDS = 5
L1_DECADES, L2_DECADES = 4, 7
# Ever smaller penalties are given up so many steps after the best, once the error is this much above it.
PATIENCE, CLEARLY_WORSE = 4, 1.02


class Penalty(NamedTuple):
    l1: float = 0.0
    l2: float = 0.0


def best_penalty(
    model: ModelSettings, largest: Penalty, per_decade: int, held_out_error: Callable[[Penalty], float]
) -> Penalty:
    """Each `auto` falls from its `largest` value. Neighbours are tried in turn, so each fit can start from the last."""

    def falling(top: float, decades: int, steps: float) -> list[float]:
        return [float(top * 10 ** (-step / steps)) for step in range(int(decades * steps) + 1)]

    if model.l1 == "auto":
        l2s = [*falling(largest.l2 / 10, 3, 1), 0.0] if model.l2 == "auto" else [model.l2]
        series = [[Penalty(l1, l2) for l1 in falling(largest.l1, L1_DECADES, per_decade)] for l2 in l2s]
    else:
        series = [[Penalty(model.l1, l2) for l2 in falling(largest.l2, L2_DECADES, per_decade / 2)]]
    errors: dict[Penalty, float] = {}
    for penalties in series:
        least, n_since = math.inf, 0
        for penalty in penalties:
            errors[penalty] = error = held_out_error(penalty)
            least, n_since = (error, 0) if error < least else (least, n_since + 1)
            if n_since >= PATIENCE and error > CLEARLY_WORSE * least:
                break
    return min(errors, key=errors.__getitem__)


def l1_factors(encoder: Encoder, intercept: bool, l2: float) -> Array:
    """On each column's L1 penalty. Of two levels either would do, so the first costs more and stays at zero."""
    factors = np.ones(len(encoder.names))
    if intercept and not l2:
        factors[[span.start for span in encoder.one_hot_spans if span.stop - span.start == 2]] = 2
    return factors


@per_dataset
def fold_blocks(dataset: Dataset) -> tuple[Array, list[tuple[list[int], int]]]:
    """Each row's block, or -1; and for each fold the blocks that it trains on, and the one that it is scored on."""
    rows = dataset.rows_with_outliers(dataset.part == TRAIN)
    n_folds = min(N_FOLDS, dataset.splitter.n_units(rows) - (dataset.splitter.times is not None))
    block_of_row = np.full(len(dataset.part), -1, dtype=np.int8)
    if n_folds < 2:
        return block_of_row, []
    block_of_row[rows], folds = dataset.splitter.folds(rows, n_folds)
    return block_of_row, folds


def too_few_folds() -> DataError:
    return DataError(
        "model.l1=auto and model.l2=auto need enough training rows, groups or times for at least two folds."
    )
