"""Linear models with no closed form: logistic and softmax regression, and regression by MAE or Huber's loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tercet.data_modules.dataset import Dataset, per_dataset
from tercet.data_modules.encoding.matrix import Matrix, Rows, fit_encoding, load_matrix
from tercet.data_modules.table import Array
from tercet.trainers.fits.linear import ADAM_RATE, LinearFit, batch_curvature
from tercet.trainers.linear.matrices import spectral_norm
from tercet.trainers.linear.newton import Newton
from tercet.trainers.linear.separation import is_separable
from tercet.trainers.losses import Loss
from tercet.trainers.member import Progress
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import Scores
from tercet.trainers.settings import TrainSettings
from tercet.trainers.shape import Shape

MAX_STEERED_COLUMNS = 3000
# Where classes are separable, each weight of the standardised columns gets a normal prior with this variance.
PRIOR_VARIANCE = 10


class GeneralLinearFit(LinearFit):
    def __init__(self, dataset: Dataset, settings: TrainSettings) -> None:
        intercept, optimizer = settings.model.intercept, settings.optimizer
        super().__init__(dataset, settings, fit_encoding(dataset, self.encoding_options(settings)))
        matrix = load_matrix(dataset, self.encoding, settings.dtype)
        shape, batch_size, loss = self.shape, self.choose_batch_size(), self.scorer.loss
        steered = (
            self.free_to_steer
            and optimizer.momentum == optimizer.schedule == "auto"
            and batch_size is None
            and shape.d_in <= MAX_STEERED_COLUMNS
        )
        lr, newton = ADAM_RATE, None
        rows, row_weights = _training_rows(dataset, matrix)
        l2, self._separable_l2 = float(settings.model.l2), 0.0
        penalty = l2 * shape.matrix_mask()
        if steered and not l2 and dataset.target.classes and _is_separable(dataset, matrix, loss, shape):
            l2 = self._separable_l2 = 1 / (2 * PRIOR_VARIANCE * len(row_weights))
            penalty[: shape.d_in * shape.d_out] = l2 * self._variances(rows, row_weights).repeat(shape.d_out)
        if steered:
            lr, newton = 1.0, Newton(loss, shape, rows, row_weights, penalty)
        elif optimizer.rule == "sgd" and optimizer.lr == "auto":
            x = np.column_stack([rows.x, np.ones((len(row_weights), int(intercept)))]) * np.sqrt(row_weights)[:, None]
            curvature = spectral_norm(x) ** 2 + batch_curvature(matrix, batch_size)
            lr = 1 / (loss.curvature_bound * curvature + 2 * l2)
        noisy = not steered and optimizer.lr == "auto" and (batch_size or optimizer.rule == "adam" or not loss.smooth)
        momentum = 0.0 if steered or batch_size else 0.95
        schedule = "cosine" if noisy else "constant"
        self.members = [
            self.member(matrix, self.start(), lr, momentum, schedule, penalty=penalty if l2 else None, steer=newton)
        ]
        self.chosen["preconditioned"] = steered
        self.kind = self.stack_kind(shape, batch_size, steered)

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        return self.line(*self.in_table_units(progress[0].kept))

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        separable = {"separable": {"l2": self._separable_l2}} if self._separable_l2 else {}
        return super().findings(predictor, scores, progress) | separable

    def _variances(self, rows: Rows, row_weights: Array) -> Array:
        """Of the numbers, and 1 for indicators. They make the prior the same under any `data.scale`."""
        if self.dataset.settings.scale == "standard":
            return np.ones(rows.x.shape[1])
        variances = row_weights @ np.square(rows.x - row_weights @ rows.x)
        return np.where(self.encoding.encoder.scaled & (variances > 0), variances, 1)


@per_dataset
def _is_separable(dataset: Dataset, matrix: Matrix, loss: Loss, shape: Shape) -> bool:
    return is_separable(loss, shape, *_training_rows(dataset, matrix))


@per_dataset
def _training_rows(dataset: Dataset, matrix: Matrix) -> tuple[Rows, Array]:
    """With each one's share of the loss."""
    rows, train = matrix.rows, matrix.train if len(matrix.valid) else slice(None)
    weight = np.ones(len(matrix.train)) if rows.weight is None else rows.weight[train]
    return Rows(rows.x[train], rows.y[train]), weight / weight.sum()
