"""What a linear model without a closed form minimises, and its second derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.trainers.contract import Objective, WeightedRows
from tercet.trainers.linear.matrices import weighted_products
from tercet.trainers.losses import Loss, softmax
from tercet.trainers.shape import Shape, linear_outputs

MAX_DENSE_WEIGHTS = 3000  # the largest matrix of second derivatives that is ever formed
# Where a loss is straight, a step still needs some curvature. It gets this much of `Loss.curvatures`.
STRAIGHT_CURVATURE = 0.01

RowCurvature = Callable[[Array, Array], Array]  # of outputs and targets, like `Loss.second_derivatives`


@dataclass(frozen=True, eq=False)
class Problem:
    """The weighted mean loss, plus Σ l2 · w² + Σ l1 · |w|."""

    shape: Shape
    loss: Loss
    rows: WeightedRows
    objective: Objective  # the backend's mean loss and gradient
    l2: Array  # (P,)
    l1: Array  # (P,)
    create_objective: Callable[[WeightedRows], Objective]

    def on_rows(self, rows: WeightedRows) -> "Problem":
        return replace(self, rows=rows, objective=self.create_objective(rows))

    def evaluate(self, weights: Array) -> tuple[float, float, Array]:
        """The mean loss, the same with both penalties, and the gradient of all but the L1 penalty."""
        loss, gradient = self.objective(weights.astype(self.rows.x.dtype))
        return loss, loss + self.l2 @ weights**2 + self.l1 @ np.abs(weights), gradient + 2 * self.l2 * weights

    def step_curvature(self, outputs: Array, y: Array) -> Array:
        second = self.loss.second_derivatives(outputs, y)
        return second if second.all() else np.maximum(second, STRAIGHT_CURVATURE * self.loss.curvatures(outputs, y))

    @property
    def saturation(self) -> float:
        """At the end of a path, the second derivative of a separated row is below this."""
        return 1e-9 if self.rows.x.dtype == np.float64 else 1e-5

    def hessian(self, weights: Array, rows: WeightedRows, curvature: RowCurvature, least: float = 0.0) -> Array:
        """(P, P), with the L2 penalty. Second derivatives and probabilities below `least` count as zero."""
        shape, n_columns = self.shape, self.shape.d_in + self.shape.intercept

        def from_block(block: WeightedRows) -> Array:
            x = block.x[:]
            outputs = linear_outputs(shape, weights, x)
            if shape.d_out == 1:
                second = curvature(outputs, block.y)[:, 0]
                return weighted_products(x, block.row_weights * second * (second >= least), shape.intercept)
            chances = softmax(np.where(softmax(outputs) < least, -np.inf, outputs))
            second = chances * (1 - chances)
            # Two classes interact by minus the product of their probabilities.
            products = by_weight(shape, x, chances * np.sqrt(block.row_weights)[:, None])
            hessian: Array = -(products.T @ products)
            by_output = hessian.reshape(n_columns, shape.d_out, n_columns, shape.d_out)
            for k in range(shape.d_out):
                by_output[:, k, :, k] = weighted_products(x, block.row_weights * second[:, k], shape.intercept)
            return hessian

        return _total(from_block, rows, shape.n_weights, np.diag(2 * self.l2))

    def hessian_by_output(self, weights: Array, rows: WeightedRows) -> Array:
        """(d_out, D, D) for D columns: the Hessian as if the outputs did not interact."""
        shape = self.shape

        def from_block(block: WeightedRows) -> Array:
            x = block.x[:]
            second = self.step_curvature(linear_outputs(shape, weights, x), block.y)
            return np.array([weighted_products(x, block.row_weights * row, shape.intercept) for row in second.T])

        return _total(from_block, rows, shape.d_in, np.diag(2 * self.l2[:: shape.d_out]))

    def hessian_diagonal(self, weights: Array, rows: WeightedRows) -> Array:
        """(P,), as if all rows had the mean curvature."""
        shape, x = self.shape, rows.x[:]
        second = rows.row_weights @ self.step_curvature(linear_outputs(shape, weights, x), rows.y)
        squares = np.append(np.einsum("n,nd,nd->d", rows.row_weights, x, x), [1.0] * shape.intercept)
        # The floor is for a rare level that these rows lack.
        return np.asarray(np.outer(np.where(squares > 0, squares, 1 / len(rows.y)), second).ravel() + 2 * self.l2)


def _total(function: Callable[[WeightedRows], Array], rows: WeightedRows, width: int, start: Array) -> Array:
    return reduce(np.add, in_threads(function, rows.blocks(block_rows(4 * width))), start)


def by_weight(shape: Shape, x: Array, by_output: Array) -> Array:
    """(rows, P): each row's derivatives by the weights, from those by its outputs."""
    columns = np.column_stack([x, np.ones((len(x), int(shape.intercept)))])
    return np.asarray((columns[:, :, None] * by_output[:, None]).reshape(len(x), -1))
