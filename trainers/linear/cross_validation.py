"""Cross-validation of linear regression from one summary per fold. The encoding is that of all training rows."""

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.table import Array
from tercet.trainers.linear.matrices import SMALL
from tercet.trainers.linear.penalties import Penalty, best_penalty, fold_blocks, too_few_folds
from tercet.trainers.linear.solver import Lasso, solve_summary
from tercet.trainers.linear.summarise import summarise_groups, summarise_training_rows, summary_encoding
from tercet.trainers.linear.summary import Summary
from tercet.trainers.metrics import Metrics
from tercet.trainers.settings import ModelSettings

PENALTIES_PER_DECADE = 10
# Between these, a table is small enough for one test score to be luck, and large enough to be folded.
MIN_ROWS = 10
MAX_ROWS = 20_000
MAX_WORK = 2e9


def cross_validate(dataset: Dataset, penalty: Penalty, intercept: bool) -> list[Metrics]:
    """Each fold's scores; none where the table does not call for them."""
    encoding = summary_encoding(dataset, intercept)
    n_rows, width = dataset.count(TRAIN), len(encoding.encoder.names)
    if not MIN_ROWS <= n_rows <= MAX_ROWS or n_rows * width**2 > MAX_WORK:
        return []
    return _fold_scores(dataset, penalty, intercept)


@per_dataset
def cross_validated_penalty(dataset: Dataset, model: ModelSettings) -> Penalty:
    """The one with the least squared error over the folds."""
    if not _folds(dataset):
        raise too_few_folds()
    if not model.l1:
        return Penalty(l2=_best_l2(dataset, model.intercept))
    encoding = summary_encoding(dataset, model.intercept)
    folds = [(Lasso(train, encoding, model.intercept), held) for train, held in _folds(dataset)]

    def held_out_error(penalty: Penalty) -> float:
        solutions = [(lasso.solve(penalty), held) for lasso, held in folds]
        return sum(float(held.squared_error(fit.coefficients, fit.intercept)) for fit, held in solutions)

    largest_l1 = Lasso(summarise_training_rows(dataset).train, encoding, model.intercept).largest_l1
    return best_penalty(model, Penalty(largest_l1, 10.0), PENALTIES_PER_DECADE, held_out_error)


def _best_l2(dataset: Dataset, intercept: bool) -> float:
    """Of five in each power of ten. One factorisation of each fold serves them all."""
    scale = summary_encoding(dataset, intercept).feature_scaling.scale
    whole = summarise_training_rows(dataset).train
    size = np.square(whole.root_about(centred=intercept)[:, :-1] / scale).sum() / whole.weight
    penalties = 10 ** (np.round(np.log10(size or 1)) + np.arange(-60, 16) / 5)
    return float(penalties[np.argmin(_ridge_errors(dataset, intercept, penalties).sum(axis=0))])


def _ridge_errors(dataset: Dataset, intercept: bool, penalties: Array) -> Array:
    """(folds, penalties): the squared errors on each fold's held-out rows."""
    errors = []
    for (train, held), (singular, response, basis) in zip(_folds(dataset), _svds(dataset, intercept), strict=True):
        coefficients = basis @ (singular * response / (singular**2 + train.weight * penalties))
        errors.append(held.squared_error(coefficients, intercept * (train.mean[-1] - train.mean[:-1] @ coefficients)))
    return np.array(errors)


@per_dataset
def _svds(dataset: Dataset, intercept: bool) -> list[tuple[Array, Array, Array]]:
    """Of each fold's scaled columns: the singular values, the target in their directions, and the way back."""
    scale, factors = summary_encoding(dataset, intercept).feature_scaling.scale, []
    for train, _ in _folds(dataset):
        root = train.root_about(centred=intercept)
        left, singular, right = np.linalg.svd(root[:, :-1] / scale, full_matrices=False)
        factors.append((singular[:, None], left.T @ root[:, -1:], right.T / scale[:, None]))
    return factors


@per_dataset
def _fold_scores(dataset: Dataset, penalty: Penalty, intercept: bool) -> list[Metrics]:
    encoding, folds = summary_encoding(dataset, intercept), _folds(dataset)
    # A sweep's penalties share the factorisations. Those are slow for many columns, and inexact for unscaled ones.
    can_share = len(encoding.encoder.names) <= SMALL and dataset.settings.scale != "none"
    if can_share and penalty.l2 and not penalty.l1:
        errors = list(_ridge_errors(dataset, intercept, np.array([penalty.l2])).ravel())
    else:
        solutions = ((solve_summary(train, encoding, penalty, intercept), held) for train, held in folds)
        errors = [held.squared_error(solution.coefficients, solution.intercept) for solution, held in solutions]

    def scores(error: float, held: Summary) -> Metrics:
        mse, variance = error / held.weight, float(held.deviation[-1]) ** 2
        return {"mse": mse, "rmse": mse**0.5, "r2": 1 - mse / variance if variance else np.nan}

    return [scores(float(error), held) for error, (_, held) in zip(errors, folds, strict=True)]


@per_dataset
def _folds(dataset: Dataset) -> list[tuple[Summary, Summary]]:
    block_of_row, folds = fold_blocks(dataset)
    if not folds:
        return []
    # Outliers are scored but not trained on, so those of each block are a group of their own.
    labels = np.where(block_of_row < 0, -1, 2 * block_of_row + (dataset.part != TRAIN)).astype(np.int8)
    groups = summarise_groups(dataset, summarise_training_rows(dataset).encoder, labels)
    blocks = range(block_of_row.max() + 1)
    scored = [Summary.merge([group for label, group in groups.items() if label // 2 == block]) for block in blocks]
    trained = {block: groups[2 * block] for block in blocks if 2 * block in groups}
    pairs = [([trained[block] for block in used if block in trained], scored[held]) for used, held in folds]
    return [(Summary.merge(parts), held) for parts, held in pairs if parts]
