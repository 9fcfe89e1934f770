"""Cross-validation of linear regression from one summary per fold. The encoding is that of all training rows."""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.errors import DataError
from tercet.trainers.linear.solver import free_columns, solve
from tercet.trainers.linear.summarise import summarise, summarise_training_rows, summary_encoding
from tercet.trainers.linear.summary import Summary
from tercet.trainers.metrics import Metrics

N_FOLDS = 5
# Between these, a table is small enough for one test score to be luck, and large enough to be folded.
MIN_ROWS = 10
MAX_ROWS = 20_000
MAX_WORK = 2e9


def cross_validate(dataset: Dataset, l2: float, intercept: bool) -> list[Metrics]:
    """Each fold's scores; none where the table does not call for them."""
    encoding = summary_encoding(dataset, intercept)
    n_rows, width = dataset.count(TRAIN), len(encoding.encoder.names)
    if not MIN_ROWS <= n_rows <= MAX_ROWS or n_rows * width**2 > MAX_WORK:
        return []
    return _fold_scores(dataset, l2, intercept)


@per_dataset
def choose_l2(dataset: Dataset, intercept: bool) -> float:
    """The penalty, of five in each power of ten, with the least squared error over the folds."""
    if not _folds(dataset):
        raise DataError("model.l2=auto needs enough training rows, groups or times for at least two folds.")
    scale = summary_encoding(dataset, intercept).of_features.scale
    whole = summarise_training_rows(dataset).train
    size = np.square(whole.root_about(centred=intercept)[:, :-1] / scale).sum() / whole.weight
    penalties = 10 ** (np.round(np.log10(size or 1)) + np.arange(-60, 16) / 5)
    errors = np.zeros(len(penalties))
    for train, held in _folds(dataset):
        root = train.root_about(centred=intercept)
        left, singular, right = np.linalg.svd(root[:, :-1] / scale, full_matrices=False)
        shrunk = (singular * (left.T @ root[:, -1]))[:, None] / (singular[:, None] ** 2 + train.weight * penalties)
        coefficients = right.T @ shrunk / scale[:, None]
        errors += held.squared_error(coefficients, intercept * (train.mean[-1] - train.mean[:-1] @ coefficients))
    return float(penalties[np.argmin(errors)])


@per_dataset
def _fold_scores(dataset: Dataset, l2: float, intercept: bool) -> list[Metrics]:
    encoding = summary_encoding(dataset, intercept)
    free = free_columns(encoding.encoder, intercept, l2)

    def scores() -> Iterator[Metrics]:
        for train, held in _folds(dataset):
            solution = solve(train, free, encoding.of_features.scale, l2, intercept)
            mse = float(held.squared_error(solution.coefficients, solution.intercept)) / held.weight
            variance = float(held.deviation[-1]) ** 2
            yield {"mse": mse, "rmse": mse**0.5, "r2": 1 - mse / variance if variance else np.nan}

    return list(scores())


@per_dataset
def _folds(dataset: Dataset) -> list[tuple[Summary, Summary]]:
    train = dataset.part == TRAIN
    rows = dataset.rows_with_outliers(train)
    n_folds = min(N_FOLDS, dataset.splitter.n_units(rows) - (dataset.splitter.times is not None))
    if n_folds < 2:
        return []
    blocks, folds = dataset.splitter.folds(rows, n_folds)
    block_of_row = np.full(len(dataset.part), -1, dtype=np.int8)
    block_of_row[rows] = blocks
    encoder = summarise_training_rows(dataset).encoder
    masks = [block_of_row == block for block in range(blocks.max() + 1)]
    scored = [summarise(dataset, encoder, mask) for mask in masks]
    trained = dict(enumerate(scored))
    if len(dataset.outliers):
        trained = {
            block: summarise(dataset, encoder, mask & train) for block, mask in enumerate(masks) if (mask & train).any()
        }
    pairs = [([trained[block] for block in used if block in trained], scored[held]) for used, held in folds]
    return [(Summary.merge(parts), held) for parts, held in pairs if parts]
