"""The classical statistics of a least-squares fit, defined as statsmodels defines them."""

import math
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.fitted import encode_with_target
from tercet.data_modules.encoding.profile import five_numbers
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.trainers.intervals import ClassicalInterval
from tercet.trainers.linear.inference import coefficient_tests, count_clusters, describe_errors, score_covariance
from tercet.trainers.linear.matrices import spectral_norm
from tercet.trainers.linear.penalties import Penalty
from tercet.trainers.linear.solver import Solution, solve_dataset, variance_inflation
from tercet.trainers.linear.summarise import summarise_training_rows
from tercet.trainers.linear.summary import Summary
from tercet.trainers.scoring import pieces_of


def classical_interval(summary: Summary, solution: Solution, intercept: bool) -> ClassicalInterval | None:
    """None if the fit leaves no residuals to measure the noise by."""
    freedom = summary.n_rows - solution.whitener.shape[1] - intercept
    if freedom <= 0:
        return None
    variance, usual_weight = solution.squared_error / freedom, summary.weight / summary.n_rows
    return ClassicalInterval(
        variance, freedom, intercept / summary.weight, usual_weight, solution.centre, solution.whitener
    )


@per_dataset
def exact_statistics(dataset: Dataset, penalty: Penalty, intercept: bool, errors: str) -> dict[str, Any]:
    """The `exact` section of a result. A penalised fit is biased, so it gets no tests or intervals."""
    found, solution = summarise_training_rows(dataset), solve_dataset(dataset, penalty, intercept)
    summary, names = found.train, np.array(found.encoder.names, dtype=object)
    variation = float(np.square(summary.root_about(centred=intercept)[:, -1]).sum())
    section: dict[str, Any] = {
        "intercept": solution.intercept,
        "coefficients": dict(zip(names[solution.free], solution.coefficients[solution.free].tolist(), strict=True)),
        "standard_errors": {},
        "mse": solution.squared_error / summary.weight,
        "r2": 1 - solution.squared_error / variation,
        **penalty._asdict(),
        "rows": summary.n_rows,
        "unique": solution.unique,
        "reference_levels": names[~solution.free].tolist(),
        "dependent_columns": names[~solution.determined].tolist(),
    }
    if any(penalty):
        return section
    shown = solution.free & solution.determined
    section["vif"] = dict(
        zip(names[shown], variance_inflation(summary, solution, intercept)[shown].tolist(), strict=True)
    )
    section["condition_number"] = _condition_number(summary, solution, intercept) if solution.unique else None
    if noise := classical_interval(summary, solution, intercept):
        log_weights = 0.0 if dataset.weight is None else float(np.log(dataset.weight[dataset.part == TRAIN]).sum())
        covariance = None if errors == "classical" else _robust_covariance(dataset, solution, noise, errors)
        freedom = count_clusters(dataset) - 1 if errors == "clustered" else noise.degrees_of_freedom
        section |= describe_errors(dataset, errors)
        section |= _coefficient_tests(solution, noise, covariance, names, intercept, freedom)
        section |= _model_tests(summary.n_rows, solution, noise, variation, log_weights, intercept)
        if covariance is not None:
            section |= _wald_test(summary, solution, covariance[:-1, :-1], intercept, freedom)
            section["degrees_of_freedom"]["tests"] = freedom
    return section


def residual_summary(dataset: Dataset, outputs: Array) -> dict[str, float]:
    """Of the training rows, unweighted."""
    residuals, filled = np.empty(dataset.count(TRAIN)), 0
    for rows in pieces_of(dataset.part == TRAIN):
        residuals[filled : filled + len(rows)] = dataset.target.forward(dataset.y[rows]) - outputs[rows, 0]
        filled += len(rows)
    mean = float(residuals.mean())
    deviation = math.sqrt(max(float(residuals @ residuals) - filled * mean**2, 0) / (filled - 1))
    return {"mean": mean, "sd": deviation, **five_numbers(residuals)}


def _robust_covariance(dataset: Dataset, solution: Solution, noise: ClassicalInterval, errors: str) -> Array:
    """Of the coefficients of orthonormal columns: the whitened ones, and then a constant. Unclustered, it is HC3."""
    encoder, constant = summarise_training_rows(dataset).encoder, math.sqrt(noise.centre_variance)

    def scores(block: Block) -> tuple[Array, Array]:
        table = encode_with_target(dataset, encoder, block)
        root = np.ones(len(table)) if dataset.weight is None else np.sqrt(dataset.weight[block.rows])
        residuals = root * (table[:, -1] - table[:, :-1] @ solution.coefficients - solution.intercept)
        whitened = (table[:, :-1] - solution.centre) @ solution.whitener
        columns = np.column_stack([whitened, np.full(len(table), constant)]) * root[:, None]
        if errors == "robust":
            # A row that is fitted exactly, such as a level's only one, shows nothing of its variance.
            left = 1 - np.einsum("nd,nd->n", columns, columns)
            residuals = np.where(left > 1e-9, residuals / np.maximum(left, 1e-9), math.sqrt(noise.variance))
        return block.rows, columns * residuals[:, None]

    blocks = dataset.scan(dataset.part == TRAIN, scores, encoder.columns, 2 * len(encoder.names))
    return score_covariance(dataset, errors, blocks, dataset.count(TRAIN) - noise.degrees_of_freedom)


def _coefficient_tests(
    solution: Solution, noise: ClassicalInterval, covariance: Array | None, names: Array, intercept: bool, freedom: int
) -> dict[str, Any]:
    # Each row gives a coefficient from those of the orthonormal columns. The intercept's comes first.
    factors = np.pad(solution.whitener, ((1, 0), (0, 1)))
    factors[0] = np.append(-solution.centre @ solution.whitener, math.sqrt(noise.centre_variance))
    spread = noise.variance * factors if covariance is None else factors @ covariance
    shown = np.append(intercept and solution.intercept_determined, solution.free & solution.determined)
    values, variances = np.append(solution.intercept, solution.coefficients), np.einsum("ij,ij->i", spread, factors)
    return coefficient_tests(np.append(["intercept"], names)[shown].tolist(), values[shown], variances[shown], freedom)


def _wald_test(
    summary: Summary, solution: Solution, covariance: Array, intercept: bool, freedom: int
) -> dict[str, Any]:
    """The F test that all slopes are zero. With fewer clusters than slopes there is none."""
    from scipy.special import fdtrc

    root, rank = summary.root_about(centred=intercept), len(covariance)
    if not 0 < rank <= min(freedom, np.linalg.matrix_rank(covariance, hermitian=True)):
        return {"f_statistic": None, "f_p_value": None}
    slopes = (root[:, :-1] @ solution.whitener).T @ root[:, -1]
    f = float(slopes @ np.linalg.solve(covariance, slopes)) / rank
    return {"f_statistic": f, "f_p_value": float(fdtrc(rank, freedom, f))}


def _model_tests(
    n_rows: int, solution: Solution, noise: ClassicalInterval, variation: float, log_weights: float, intercept: bool
) -> dict[str, Any]:
    from scipy.special import fdtrc

    rank, error = solution.whitener.shape[1], np.float64(solution.squared_error)
    with np.errstate(all="ignore"):
        f = (variation - error) / rank / (error / noise.degrees_of_freedom)
        log_likelihood = (log_weights - n_rows * (np.log(2 * math.pi * error / n_rows) + 1)) / 2
    return {
        "adjusted_r2": 1 - noise.variance * (n_rows - intercept) / variation,
        "residual_standard_error": math.sqrt(noise.variance),
        "degrees_of_freedom": {"model": rank, "residual": noise.degrees_of_freedom},
        "f_statistic": float(f),
        "f_p_value": float(fdtrc(rank, noise.degrees_of_freedom, f)),
        "log_likelihood": float(log_likelihood),
        "aic": float(2 * (rank + intercept) - 2 * log_likelihood),
        "bic": float(math.log(n_rows) * (rank + intercept) - 2 * log_likelihood),
    }


def _condition_number(summary: Summary, solution: Solution, intercept: bool) -> float:
    """Of the unscaled columns, with the intercept's column of ones."""
    design, inverse = summary.root_about(centred=False)[:, :-1] * solution.free, solution.whitener
    if intercept:
        size = math.sqrt(summary.weight)
        design = np.column_stack([design, np.r_[np.zeros(len(design) - 1), size]])
        inverse = np.block([[inverse, np.zeros((len(inverse), 1))], [-solution.centre @ inverse, 1 / size]])
    return spectral_norm(design) * spectral_norm(inverse)
