"""The statistics of linear models other than least squares, defined as statsmodels defines them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.data_modules.encoding.fitted import Encoding
from tercet.data_modules.scanning import block_rows, spans
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.linear.inference import coefficient_tests, describe_errors, score_covariance
from tercet.trainers.linear.matrices import eigen_directions
from tercet.trainers.linear.problem import Problem, by_weight
from tercet.trainers.linear.solver import free_columns
from tercet.trainers.losses import Deviance

RATIOS = {"logit": "odds_ratios", "softmax": "odds_ratios", "log": "rate_ratios"}  # by link
ROUNDING_LOSS = 1e-6  # the gap of a perfect fit is measured against this
ESTIMABLE = 1e-5  # a coefficient with more than this of its direction in flat ones has no value of its own


@dataclass(frozen=True, eq=False)
class Estimate:
    """The optimum of a problem without penalties."""

    dataset: Dataset
    encoding: Encoding
    problem: Problem
    table_rows: Array  # the number of each of the problem's rows
    unit: float  # what a loss of 1 is in the table's units
    weights: Array
    line: Array  # (columns and intercept, d_out): the same in the table's units, from the reference levels and class

    def section(self, errors: str, trained: Array) -> dict[str, Any]:
        """The `exact` section of the result of a run that ended at the `trained` weights."""
        dataset, shape, names = self.dataset, self.problem.shape, self._names
        inverse, rank, determined = self._invert(self._hessian(self.weights, errors))
        independent = determined
        if not determined[self._free].all():
            _, rank, independent = self._invert(self._hessian(None, errors))
        model_tests = self._model_tests(rank)
        if errors != "classical" or not model_tests:
            covariance = inverse @ score_covariance(dataset, errors, self._scores(), rank) @ inverse
        else:
            covariance = inverse * model_tests["dispersion"] / self._half_deviance_of_unit_loss
        by_output = covariance.reshape(2 * self.line.shape)
        lines = [self._line_tests(k, by_output[:, k, :, k], determined[:, k], independent[:, k]) for k in self._outputs]
        classes, least_loss = dataset.target.classes, self._mean_loss(self._predicted)
        loss = self._mean_loss(self.problem.rows.outputs(shape, trained.astype(np.float64)))
        section = lines[0]
        if shape.d_out > 1:
            section = {"reference_class": classes[0], "classes": dict(zip(classes[1:], lines, strict=True))}
        return section | {
            "rows": len(self.table_rows),
            "loss": self.unit * least_loss,
            "gap": max(loss - least_loss, 0) / max(least_loss, ROUNDING_LOSS),
            "l2": 0.0,
            "unique": bool(independent[self._free].all()),
            "reference_levels": names[~self._free.any(axis=1)].tolist(),
            "dependent_columns": [
                name for name in names[(self._free & ~independent).any(axis=1)] if name != "intercept"
            ],
            "separated_columns": names[(self._free & independent & ~determined).any(axis=1)].tolist(),
            "degrees_of_freedom": {
                "model": rank - shape.intercept * len(lines),
                "residual": len(self.table_rows) - rank,
            },
            **describe_errors(dataset, errors),
            **model_tests,
        }

    @cached_property
    def _names(self) -> Array:
        return np.array([*self.encoding.encoder.names, *["intercept"] * self.problem.shape.intercept], dtype=object)

    @property
    def _outputs(self) -> range:
        """Those that have coefficients: all but the reference class."""
        return range(self.problem.shape.d_out > 1, self.problem.shape.d_out)

    @cached_property
    def _free(self) -> Array:
        """Like `line`: false for the reference levels and class."""
        free, shape = np.zeros(self.line.shape, dtype=bool), self.problem.shape
        columns = np.append(free_columns(self.encoding.encoder, shape.intercept, 0), [True] * shape.intercept)
        free[:, self._outputs] = columns[:, None]
        return free

    @cached_property
    def _to_table(self) -> Array:
        """The matrix that turns a change of one output's weights into that of its `line`."""
        features, size = self.encoding.feature_scaling, len(self.line)
        matrix = np.diag(np.append(1 / features.scale, 1))
        matrix[-1, :-1] = -features.offset / features.scale
        return np.asarray(matrix[:size, :size] * self.encoding.target_scaling.scale)

    @cached_property
    def _predicted(self) -> Array:
        return self.problem.rows.outputs(self.problem.shape, self.weights)

    @cached_property
    def _row_weights(self) -> Array:
        """As the user gave them, with those of `data.class_weight`."""
        weight = self.dataset.loss_weight if self.problem.loss.for_classes else self.dataset.weight
        return np.broadcast_to(1.0, len(self.table_rows)) if weight is None else weight[self.table_rows]

    @property
    def _half_deviance_of_unit_loss(self) -> float:
        return float(self._row_weights.sum()) * self.unit / (1 if self.problem.loss.for_classes else 2)

    def _mean_loss(self, outputs: Array) -> float:
        return self._mean(self.problem.loss.values, outputs)

    def _mean(self, function: Callable[[Array, Array], Array], outputs: Array) -> float:
        """Of a function of each row's outputs and target."""
        rows = self.problem.rows
        return sum(float(rows.row_weights[span] @ function(outputs[span], rows.y[span])) for span in self._spans)

    @cached_property
    def _spans(self) -> list[slice]:
        """Rows are taken a block at a time, so that a huge table needs no temporary arrays of its length."""
        return list(spans(len(self.table_rows), block_rows(self.problem.shape.n_weights)))

    def _hessian(self, weights: Array | None, errors: str) -> Array:
        """Without weights, that of rows which all count: it is flat only where columns are collinear."""
        problem, loss = self.problem, self.problem.loss
        if weights is None:
            return problem.hessian(0 * self.weights, problem.rows, lambda outputs, _: np.ones_like(outputs))
        if loss.link != "identity":
            # Classical errors use the expected second derivative, which is the one at y = its mean.
            expected = errors == "classical" and loss.link == "log"

            def curvature(outputs: Array, y: Array) -> Array:
                return loss.second_derivatives(outputs, np.exp(outputs[:, 0]) if expected else y)

            return problem.hessian(weights, problem.rows, curvature, problem.saturation)
        curvature_of_row = loss.second_derivatives if loss.smooth else self._smoothed_corner
        if errors != "classical":
            return problem.hessian(weights, problem.rows, curvature_of_row)
        mean = self._mean(lambda outputs, y: curvature_of_row(outputs, y)[:, 0], self._predicted)
        return np.asarray(mean * self._hessian(None, errors))

    def _smoothed_corner(self, outputs: Array, y: Array) -> Array:
        """The second derivative of a loss with a corner, spread out by Epanechnikov's kernel (Powell, 1991)."""
        jump, width = self._corner
        return np.asarray(jump * 0.75 * np.maximum(1 - ((outputs - y[:, None]) / width) ** 2, 0) / width)

    @cached_property
    def _corner(self) -> tuple[float, float]:
        """The jump of the first derivative, and the kernel's half-width by Hall and Sheather (1988)."""
        y, normal = self.problem.rows.y, NormalDist()
        slopes = self.problem.loss.values(np.array([[-1.0], [1.0]]), np.zeros(2))
        z = normal.inv_cdf(quantile := slopes[0] / slopes.sum())
        reach = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z * z + 1) / len(y)) ** (1 / 3)
        reach = min(reach, 0.99 * quantile, 0.99 * (1 - quantile))
        spread = min(y.std(), np.ptp(np.quantile(y - self._predicted[:, 0], [0.25, 0.75])) / 1.34)
        spread = spread if spread > 1e-6 * y.std() else y.std()  # most targets may be equal
        return slopes.sum(), spread * (normal.inv_cdf(quantile + reach) - normal.inv_cdf(quantile - reach))

    def _invert(self, hessian: Array) -> tuple[Array, int, Array]:
        """Over the free weights. Also gives the rank, and like `line` which coefficients the Hessian determines."""
        free = self._free.ravel()
        values, vectors, sizes = eigen_directions(hessian[np.ix_(free, free)], self.problem.rows.x.dtype)
        directions = np.zeros((len(free), len(values)))
        directions[free] = vectors / sizes[:, None]
        root = directions[:, values > 0] / np.sqrt(values[values > 0])
        moves = np.square(np.tensordot(self._to_table, directions.reshape(*self.line.shape, -1), 1))
        determined = moves[..., values == 0].sum(axis=-1) <= ESTIMABLE**2 * moves.sum(axis=-1)
        return root @ root.T, root.shape[1], determined

    def _scores(self) -> Iterator[tuple[Array, Array]]:
        problem, rows = self.problem, self.problem.rows
        for span in self._spans:
            derivatives = problem.loss.first_derivatives(self._predicted[span], rows.y[span])
            yield (
                self.table_rows[span],
                by_weight(problem.shape, rows.x[span], derivatives * rows.row_weights[span, None]),
            )

    def _line_tests(self, output: int, covariance: Array, determined: Array, independent: Array) -> dict[str, Any]:
        """A separated column's coefficient would be infinite, so it has none."""
        values, names, free = self.line[:, output], self._names, self._free[:, output]
        finite = free & (determined | ~independent)
        coefficients = dict(zip(names[finite], values[finite].tolist(), strict=True))
        variances = np.einsum("ij,ij->i", self._to_table @ covariance, self._to_table)
        shown = np.roll(np.arange(len(names)), self.problem.shape.intercept)  # the intercept comes first
        shown = shown[(free & determined & np.isfinite(variances))[shown]]
        section = {
            "intercept": coefficients.pop("intercept", None if self.problem.shape.intercept else 0.0),
            "coefficients": coefficients,
            **coefficient_tests(names[shown].tolist(), values[shown], variances[shown], math.inf),
        }
        if key := RATIOS.get(self.problem.loss.link):
            with np.errstate(over="ignore"):
                section[key] = dict(zip(names[shown], np.exp(values[shown]).tolist(), strict=True))
        return section

    def _model_tests(self, rank: int) -> dict[str, Any]:
        """None for a loss that is no likelihood."""
        loss, rows, n_rows = self.problem.loss, self.problem.rows, len(self.table_rows)
        if loss.link == "identity":
            return {}
        total = 2 * self._half_deviance_of_unit_loss
        constant = loss.best_constant(rows.y, rows.row_weights, self.problem.shape.d_out)
        deviance = total * self._mean_loss(self._predicted)
        tests = {
            "deviance": deviance,
            "null_deviance": total * self._mean_loss(np.broadcast_to(constant, self._predicted.shape)),
        }
        dispersion, saturated = 1.0, 0.0
        if isinstance(loss, Deviance):
            pearson = total * self._mean(partial(_squared_pearson_residuals, loss), self._predicted)
            tests["pearson_dispersion"] = pearson / (n_rows - rank) if n_rows > rank else math.nan
            dispersion = 1.0 if loss.fixed_dispersion else tests["pearson_dispersion"]

            def saturated_part(span: slice) -> float:
                y, row_weights = self.dataset.y[self.table_rows[span]], self._row_weights[span] / dispersion
                return float(loss.saturated_log_likelihoods(y, row_weights).sum())

            saturated = sum(in_threads(saturated_part, self._spans))
        log_likelihood = saturated - deviance / (2 * dispersion) if dispersion else math.nan
        return tests | {
            "dispersion": dispersion,
            "log_likelihood": log_likelihood,
            "aic": 2 * rank - 2 * log_likelihood,
            "bic": math.log(n_rows) * rank - 2 * log_likelihood,
        }


def _squared_pearson_residuals(loss: Deviance, outputs: Array, y: Array) -> Array:
    means = np.exp(outputs[:, 0])
    return np.asarray(np.square(y - means) / means**loss.variance_power)
