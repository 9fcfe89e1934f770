"""What the statistics of all linear models share: the kind of standard error, its sandwich, and the tests."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.table import Array
from tercet.errors import DataError

CONFIDENCE = 0.95


def choose_errors(dataset: Dataset, setting: str) -> str:
    """`classical`, `robust` or `clustered`."""
    if setting == "clustered" and count_clusters(dataset) < 2:
        raise DataError("model.errors=clustered needs data.group, with two groups or more in the training rows.")
    if setting != "auto":
        return setting
    # Weights that balance the classes are not the rows' precisions, as classical errors take them to be.
    return "clustered" if count_clusters(dataset) > 1 else "robust" if dataset.settings.class_weight else "classical"


@per_dataset
def count_clusters(dataset: Dataset) -> int:
    groups = dataset.splitter.groups
    return 0 if groups is None else len(np.unique(groups[dataset.rows(TRAIN)]))


def describe_errors(dataset: Dataset, errors: str) -> dict[str, Any]:
    return {"errors": errors} | ({"clusters": count_clusters(dataset)} if errors == "clustered" else {})


def score_covariance(dataset: Dataset, errors: str, blocks: Iterable[tuple[Array, Array]], rank: int) -> Array:
    """The middle of the sandwich. Each block has rows' numbers, and their scores: their parts of the gradient."""
    groups = dataset.splitter.groups
    if errors != "clustered" or groups is None:
        return np.asarray(sum(scores.T @ scores for _, scores in blocks))
    totals = None
    for rows, scores in blocks:
        if totals is None:
            totals = np.zeros((groups.max() + 2, scores.shape[1]))  # rows without a group have the number -1
        order = np.argsort(groups[rows])
        found, starts = np.unique(groups[rows][order], return_index=True)
        totals[found] += np.add.reduceat(scores[order], starts)
    assert totals is not None
    n_rows, n_clusters = dataset.count(TRAIN), count_clusters(dataset)
    return np.asarray(totals.T @ totals * n_clusters / (n_clusters - 1) * (n_rows - 1) / max(n_rows - rank, 1))


def coefficient_tests(names: Sequence[str], values: Array, variances: Array, freedom: float) -> dict[str, Any]:
    """By Student's t, which with infinite degrees of freedom is the normal distribution."""
    errors = np.sqrt(np.maximum(variances, 0))
    with np.errstate(all="ignore"):  # a perfect fit has no error
        t = values / errors
    if freedom == math.inf:  # loading SciPy would add an eighth to a short run
        reach, p_values = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), np.array([math.erfc(z / 2**0.5) for z in abs(t)])
    else:
        from scipy.special import stdtr, stdtrit

        reach, p_values = stdtrit(freedom, (1 + CONFIDENCE) / 2), 2 * stdtr(freedom, -np.abs(t))
    columns = {
        "standard_errors": errors,
        "t_values": t,
        "p_values": p_values,
        "confidence_intervals": np.column_stack([values - reach * errors, values + reach * errors]),
    }
    return {key: dict(zip(names, column.tolist(), strict=True)) for key, column in columns.items()}
