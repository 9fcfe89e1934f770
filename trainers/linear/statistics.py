"""The classical statistics of a least-squares fit, defined as statsmodels defines them."""

import math
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.encoding.profile import five_numbers
from tercet.data_modules.table import Array
from tercet.trainers.intervals import ClassicalInterval
from tercet.trainers.linear.matrices import spectral_norm
from tercet.trainers.linear.solver import Solution, solve_dataset, variance_inflation
from tercet.trainers.linear.summarise import summarise_training_rows
from tercet.trainers.linear.summary import Summary
from tercet.trainers.scoring import pieces_of

CONFIDENCE = 0.95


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
def exact_statistics(dataset: Dataset, l2: float, intercept: bool) -> dict[str, Any]:
    """The `exact` section of a result. A ridge fit is biased, so it gets no tests or intervals."""
    found, solution = summarise_training_rows(dataset), solve_dataset(dataset, l2, intercept)
    summary, names = found.train, np.array(found.encoder.names, dtype=object)
    variation = float(np.square(summary.root_about(centred=intercept)[:, -1]).sum())
    section: dict[str, Any] = {
        "intercept": solution.intercept,
        "coefficients": dict(zip(names[solution.free], solution.coefficients[solution.free].tolist(), strict=True)),
        "standard_errors": {},
        "mse": solution.squared_error / summary.weight,
        "r2": 1 - solution.squared_error / variation,
        "l2": l2,
        "rows": summary.n_rows,
        "unique": solution.unique,
        "reference_levels": names[~solution.free].tolist(),
        "dependent_columns": names[~solution.determined].tolist(),
    }
    if l2:
        return section
    shown = solution.free & solution.determined
    section["vif"] = dict(
        zip(names[shown], variance_inflation(summary, solution, intercept)[shown].tolist(), strict=True)
    )
    section["condition_number"] = _condition_number(summary, solution, intercept) if solution.unique else None
    if noise := classical_interval(summary, solution, intercept):
        log_weights = 0.0 if dataset.weight is None else float(np.log(dataset.weight[dataset.part == TRAIN]).sum())
        section |= _coefficient_tests(solution, noise, names[shown].tolist(), shown, intercept)
        section |= _model_tests(summary.n_rows, solution, noise, variation, log_weights, intercept)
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


def _coefficient_tests(
    solution: Solution, noise: ClassicalInterval, names: list[str], shown: Array, intercept: bool
) -> dict[str, Any]:
    from scipy.special import stdtr, stdtrit

    values, variances = solution.coefficients[shown], np.square(solution.whitener).sum(axis=1)[shown]
    if intercept and solution.intercept_determined:
        at_zero = noise.centre_variance + np.square(solution.centre @ solution.whitener).sum()
        names, values, variances = ["intercept", *names], np.r_[solution.intercept, values], np.r_[at_zero, variances]
    errors = np.sqrt(noise.variance * variances)
    with np.errstate(all="ignore"):  # a perfect fit has no error
        t = values / errors
    half = stdtrit(noise.degrees_of_freedom, (1 + CONFIDENCE) / 2) * errors
    columns = {
        "standard_errors": errors,
        "t_values": t,
        "p_values": 2 * stdtr(noise.degrees_of_freedom, -np.abs(t)),
        "confidence_intervals": np.column_stack([values - half, values + half]),
    }
    return {key: dict(zip(names, column.tolist(), strict=True)) for key, column in columns.items()}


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
