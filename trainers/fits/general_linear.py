"""Linear models with no closed form: every loss but the squared error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset, per_dataset
from tercet.data_modules.disk_array import select_rows
from tercet.data_modules.encoding.fitted import fit_encoding
from tercet.data_modules.encoding.matrix import Matrix, load_matrix
from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.contract import PIECE_CELLS, WeightedRows
from tercet.trainers.fits.linear import ADAM_RATE, LinearFit, batch_curvature
from tercet.trainers.frameworks import load_backend
from tercet.trainers.linear.inference import choose_errors
from tercet.trainers.linear.likelihood import Estimate
from tercet.trainers.linear.matrices import spectral_norm
from tercet.trainers.linear.path import Path
from tercet.trainers.linear.penalties import Penalty, best_penalty, fold_blocks, l1_factors, too_few_folds
from tercet.trainers.linear.problem import MAX_DENSE_WEIGHTS, Problem
from tercet.trainers.linear.quasi_newton import MAX_COUPLED_WEIGHTS
from tercet.trainers.linear.separation import is_separable, separates_completely
from tercet.trainers.losses import Loss
from tercet.trainers.member import Member, Progress
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import Scores
from tercet.trainers.settings import TrainSettings
from tercet.trainers.shape import Shape

# Where there is no optimum, each weight of the standardised columns gets a normal prior with this variance.
PRIOR_VARIANCE = 10
PENALTIES_PER_DECADE = 4
CACHED_CELLS = 2**16
MAX_OFFSET = 3.0  # in standard deviations


class GeneralLinearFit(LinearFit):
    """With the default optimizer, its member follows a `Path`. Otherwise it takes the steps that were asked for."""

    def __init__(self, dataset: Dataset, settings: TrainSettings) -> None:
        self._options = replace(self.encoding_options(settings), scaled=not _can_train_in_place(dataset, settings))
        super().__init__(dataset, settings, fit_encoding(dataset, self._options))
        exact, batch_size = settings.optimizer.name == "exact", self.choose_batch_size()
        self._matrix = load_matrix(dataset, self.encoding, settings.dtype, not self.chooses_method)
        self._rows, self._errors = _training_rows(dataset, self._matrix), choose_errors(dataset, settings.model.errors)
        self._unit = self.loss_unit(self._matrix.source, self._matrix.train)
        has_path = self.shape.n_weights <= MAX_DENSE_WEIGHTS or (self.scorer.loss.smooth and not settings.model.l1)
        if not has_path and (exact or settings.model.l1 or settings.model.l2 == "auto"):
            raise ConfigError(
                f"With this loss, model.l1, model.l2=auto and optimizer=exact need at most {MAX_DENSE_WEIGHTS:,} "
                f"weights, and this model has {self.shape.n_weights:,}."
            )
        follows_path = self.chooses_method and has_path
        self.members = [] if exact else [self.member(self._matrix, self.start(), 1.0, 0.0, "constant")]
        self.kind = self.stack_kind(self.shape, batch_size, follows_path)
        self.chosen["preconditioned"] = follows_path

        self._penalty = self.choose_penalty(self._cross_validated_penalty)
        self._prior_l2 = 0.0
        if follows_path and not any(self._penalty) and _is_separable(dataset, self._unpenalised):
            self._prior_l2 = _loss_per_log_likelihood(self.scorer.loss, self._rows) / (
                2 * PRIOR_VARIANCE * len(self._rows.y)
            )
        l2, l1 = self._penalty_arrays(self._penalty)
        if self._prior_l2:
            l2 = self._prior_l2 * self._variances
        if not follows_path:
            self.members = [self._stepping_member(l2, batch_size)]
            return
        start, self._path = self.start(), self._unpenalised
        if l2.any() or l1.any() or start.any():
            self._path = Path(replace(self._path.problem, l2=l2, l1=l1), start)
        self.members = [replace(member, path=self._path.iterate) for member in self.members]

    @property
    def method(self) -> str:
        return self._path.method if self.kind.follows_path else super().method

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        return self.line(*self._coefficients(self._trained(progress)))

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        sections = super().findings(predictor, scores, progress)
        if self._prior_l2:
            sections["separable"] = {"l2": self._prior_l2 / self._penalty_units.l2}
        if any(self._penalty) or self.shape.n_weights > MAX_DENSE_WEIGHTS:
            return sections
        path = self._unpenalised if self._prior_l2 or not self.kind.follows_path else self._path
        if self._prior_l2 and self.shape.d_out > 1 and self.shape.n_weights > MAX_COUPLED_WEIGHTS:
            return sections  # without the whole Hessian, the limit of separated classes takes thousands of steps
        if separates_completely(path) or not path.arrives():
            return sections
        line = np.vstack(self._coefficients(path.optimum))[: self.shape.d_in + self.shape.intercept]
        table_rows = self._matrix.source[self._matrix.train]
        estimate = Estimate(self.dataset, self.encoding, path.problem, table_rows, self._unit, path.optimum, line)
        return sections | {"exact": estimate.section(self._errors, self._trained(progress))}

    def means(self) -> Array:
        rows, weight = self._rows, self.dataset.weight
        weight = np.ones(len(rows.y)) if weight is None else weight[self.dataset.part == TRAIN]
        return self.encoding.feature_scaling.undo(rows.column_sums((weight / weight.sum()).astype(rows.x.dtype)))

    def deviations(self) -> Array:
        return np.asarray(np.sqrt(_column_variances(self._rows)) * self.encoding.feature_scaling.scale)

    def _trained(self, progress: Sequence[Progress]) -> Array:
        return progress[0].kept if progress else self._path.optimum

    def _coefficients(self, weights: Array) -> tuple[Array, Array]:
        """In the table's units. Without a penalty, they are measured from the reference levels and class."""
        coefficients, intercepts = self.in_table_units(weights)
        if any(self._penalty):
            return coefficients, intercepts
        spans = self.encoding.encoder.one_hot_spans
        for span in spans if self.shape.intercept else spans[1:]:
            reference = coefficients[span.start].copy()
            coefficients[span] -= reference
            if self.shape.intercept:
                intercepts = intercepts + reference
            else:
                coefficients[spans[0]] += reference
        if self.shape.d_out > 1:
            return coefficients - coefficients[:, :1], intercepts - intercepts[0]
        return coefficients, intercepts

    @cached_property
    def _unpenalised(self) -> Path:
        kind = self.kind
        return _unpenalised_path(self.dataset, kind.backend, kind.device, kind.shape, kind.loss, self._rows)

    def _penalty_arrays(self, penalty: Penalty) -> tuple[Array, Array]:
        """The L2 and the L1 penalty on each weight, in the units of training."""
        shape, per_l1, per_l2 = self.shape, *self._penalty_units
        factors = np.append(l1_factors(self.encoding.encoder, shape.intercept, penalty.l2), [0] * shape.intercept)
        l2, l1 = per_l2 * penalty.l2 * shape.matrix_mask(), per_l1 * penalty.l1 * factors.repeat(shape.d_out)
        if any(penalty) and not self._options.scaled:
            return l2 * self._variances, l1 * np.sqrt(self._variances)
        return l2, l1

    @property
    def _penalty_units(self) -> Penalty:
        """Both add to the loss as it is reported, except that with an identity link L2 acts on the scaled target."""
        per_l2 = 1.0 if self.scorer.loss.link == "identity" else 1 / self._unit
        return Penalty(float(self.encoding.target_scaling.scale[0]) / self._unit, per_l2)

    def _cross_validated_penalty(self) -> Penalty:
        shape, loss, rows = self.shape, self.scorer.loss, self._rows
        block_of_row, folds = fold_blocks(self.dataset)
        blocks = block_of_row[self._matrix.source[self._matrix.train]]
        masks = [(np.isin(blocks, used), blocks == held) for used, held in folds]
        if not (masks := [(train, held) for train, held in masks if train.any() and held.any()]):
            raise too_few_folds()
        problems = [self._unpenalised.problem.on_rows(rows.select(train)) for train, _ in masks]
        optima = [np.zeros(shape.n_weights) for _ in masks]

        def held_out_loss(penalty: Penalty) -> float:
            (l2, l1), total = self._penalty_arrays(penalty), 0.0
            for fold, (_, held) in enumerate(masks):
                optima[fold] = Path(replace(problems[fold], l2=l2, l1=l1), optima[fold]).optimum
                losses = loss.values(rows.select(held).outputs(shape, optima[fold]), rows.y[held])
                total += float(rows.row_weights[held] @ losses)
            return total

        # From this L1 penalty on, every coefficient is zero.
        constant = np.tile(
            shape.intercept * loss.best_constant(rows.y, rows.row_weights, shape.d_out), (len(rows.y), 1)
        )
        gradient = rows.column_sums(loss.first_derivatives(constant, rows.y).T * rows.row_weights)
        units = self._penalty_units
        largest = Penalty(np.abs(gradient).max() / units.l1, 10 / units.l2)
        return best_penalty(self.settings.model, largest, PENALTIES_PER_DECADE, held_out_loss)

    def _stepping_member(self, l2: Array, batch_size: int | None) -> Member:
        optimizer, loss, rows, lr = self.settings.optimizer, self.scorer.loss, self._rows, ADAM_RATE
        if optimizer.rule == "sgd" and optimizer.lr == "auto":
            if batch_size:  # a sample will do, because the longest row is counted by itself
                rows = rows.select(np.s_[:: -(-rows.x.shape[0] * rows.x.shape[1] // PIECE_CELLS)])
            x = np.column_stack([rows.x[:], np.ones((len(rows.y), int(self.shape.intercept)))])
            curvature = spectral_norm(x * np.sqrt(rows.row_weights)[:, None]) ** 2
            lr = 1 / (loss.curvature_bound * (curvature + batch_curvature(self._matrix, batch_size)) + 2 * l2.max())
        noisy = optimizer.lr == "auto" and (batch_size or optimizer.rule == "adam" or not loss.smooth)
        momentum, schedule = 0.0 if batch_size else 0.95, "cosine" if noisy else "constant"
        return self.member(self._matrix, self.start(), lr, momentum, schedule, penalty=l2 if l2.any() else None)

    @cached_property
    def _variances(self) -> Array:
        """For each weight: its number's, 1 for an indicator, and 0 for the intercept. They standardise a penalty."""
        variances = np.ones(self.shape.d_in)
        if self.dataset.settings.scale != "standard" or not self._options.scaled:
            measured = _column_variances(self._rows)
            variances = np.where(self.encoding.encoder.scaled & (measured > 0), measured, 1)
        return np.append(variances, [0] * self.shape.intercept).repeat(self.shape.d_out)


def _loss_per_log_likelihood(loss: Loss, rows: WeightedRows) -> float:
    """A deviance is twice the dispersion times it. The targets' mean is 1, so their variance estimates that."""
    return (
        1.0 if loss.for_classes else 2 * float(rows.row_weights @ np.square(rows.y / (rows.row_weights @ rows.y) - 1))
    )


def _can_train_in_place(dataset: Dataset, settings: TrainSettings) -> bool:
    """Whether to leave the caller's array unscaled, which spares a copy, and to scale the penalties instead."""
    numbers, model, data = dataset.tables.numbers, settings.model, dataset.settings
    if numbers is None or numbers.shape[1] >= MAX_DENSE_WEIGHTS / dataset.target.d_out:
        return False
    has_same_optimum = (
        settings.optimizer.leaves_method_open
        and settings.trainer.batch_size is None
        and (data.scale, data.degree, model.intercept, settings.dtype) == ("standard", 1, True, "float64")
        and dataset.loss_weight is dataset.weight
        and model.l1 != "auto"
    )
    if not has_same_optimum:
        return False
    sample = numbers[:: -(-len(numbers) // 200)]
    with np.errstate(all="ignore"):  # a column far from zero would cost digits
        return bool((np.abs(sample.mean(axis=0)) <= MAX_OFFSET * sample.std(axis=0)).all())


def _column_variances(rows: WeightedRows) -> Array:
    mean = rows.column_sums(rows.row_weights)
    small_blocks = (
        small for block in rows.blocks(block_rows(len(mean))) for small in block.blocks(-(-CACHED_CELLS // len(mean)))
    )
    return np.asarray(sum(block.row_weights @ np.square(block.x[:] - mean) for block in small_blocks))


@per_dataset
def _unpenalised_path(
    dataset: Dataset, backend: str, device: str, shape: Shape, loss: Loss, rows: WeightedRows
) -> Path:
    create_objective = partial(load_backend(backend).create_objective, shape, loss, device=device)
    zeros = np.zeros(shape.n_weights)
    return Path(Problem(shape, loss, rows, create_objective(rows), zeros, zeros, create_objective), zeros)


@per_dataset
def _is_separable(dataset: Dataset, path: Path) -> bool:
    return is_separable(path)


@per_dataset
def _training_rows(dataset: Dataset, matrix: Matrix) -> WeightedRows:
    rows, train = matrix.rows, matrix.train if len(matrix.valid) else slice(None)
    weight = np.broadcast_to(1.0, len(matrix.train)) if rows.weight is None else rows.weight[train]
    return WeightedRows(
        select_rows(rows.x, train), rows.y[train], (weight / weight.sum()).astype(rows.x.dtype, copy=False)
    )
