"""Linear regression by mean squared error, which knows its own answer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.table import Array
from tercet.trainers.calibration import bears_out_one_width
from tercet.trainers.fits.linear import ADAM_RATE, LinearFit, batch_curvature
from tercet.trainers.intervals import Interval
from tercet.trainers.linear.cross_validation import cross_validate, cross_validated_penalty
from tercet.trainers.linear.descent import Descent, descent_of, descent_rows
from tercet.trainers.linear.inference import choose_errors
from tercet.trainers.linear.matrices import SMALL
from tercet.trainers.linear.solver import solve_dataset
from tercet.trainers.linear.statistics import classical_interval, exact_statistics, residual_summary
from tercet.trainers.linear.summarise import summarise_training_rows, summary_encoding
from tercet.trainers.member import Member, Progress
from tercet.trainers.metrics import mean_and_spread
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import HeldOut, Scores, score
from tercet.trainers.settings import TrainSettings

# Momentum needs about 30 · √condition epochs. Beyond this, the columns are whitened.
MAX_CONDITION = 400
# A gap is measured against the optimum, or against this fraction of the target's variance if the fit is perfect.
ROUNDING_LOSS = 1e-14
AT_OPTIMUM = 1e-18
# The classical interval is the exact fit's, so a model must be about there to use it.
NEAR_OPTIMUM = 1e-3


class LeastSquaresFit(LinearFit):
    def __init__(self, dataset: Dataset, settings: TrainSettings) -> None:
        self._intercept = settings.model.intercept
        super().__init__(dataset, settings, summary_encoding(dataset, self._intercept))
        self._errors = choose_errors(dataset, settings.model.errors)
        self._penalty = self.choose_penalty(lambda: cross_validated_penalty(dataset, settings.model))
        self._summary = summarise_training_rows(dataset).train
        self._solution = solve_dataset(dataset, self._penalty, self._intercept)
        self.members, shape, batch_size = [], self.shape, self.choose_batch_size()
        if settings.optimizer.name != "exact" and not self._penalty.l1:
            self._descent = self._choose_descent()
            self.members = [self._member(batch_size)]
            shape = replace(shape, d_in=len(self._descent.penalty))
        self.kind = self.stack_kind(shape, batch_size)

    @property
    def method(self) -> str:
        return "active set" if self._penalty.l1 else super().method

    @property
    def least_loss(self) -> float:
        """The exact fit's, on the training rows and without its penalty."""
        return self._solution.squared_error / self._summary.weight

    def means(self) -> Array:
        return self._summary.mean[:-1]

    def deviations(self) -> Array:
        return self._summary.deviation[:-1]

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        if not self.members:
            return self.line(self._solution.coefficients, self._solution.intercept)
        return self.line(*self._descent.in_table_units(progress[0].kept))

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        dataset, gap = self.dataset, self._gap(predictor)
        key = ("residuals", self._penalty, self._intercept)
        if key not in dataset.memo:
            if gap > AT_OPTIMUM:
                exact = self.line(self._solution.coefficients, self._solution.intercept)
                scores = score(exact, dataset, dataset.part == TRAIN)
            dataset.memo[key] = residual_summary(dataset, scores.outputs)
        sections = super().findings(predictor, scores, progress)
        sections["exact"] = exact_statistics(dataset, self._penalty, self._intercept, self._errors) | {
            "gap": gap,
            "residuals": dataset.memo[key],
        }
        # These folds score the exact fit in the units it is trained in.
        if not dataset.target.transform and (folds := cross_validate(dataset, self._penalty, self._intercept)):
            sections["cross_validation"] = mean_and_spread(folds) | {"of": "exact fit"}
        return sections

    def interval(self, predictor: Predictor, scores: Scores, held: HeldOut | None) -> Interval | None:
        if any(self._penalty) or self._gap(predictor) >= NEAR_OPTIMUM:
            return super().interval(predictor, scores, held)
        classical, rows = classical_interval(self._summary, self._solution, self._intercept), self.dataset.rows(TRAIN)
        if not classical or bears_out_one_width(self.dataset, HeldOut(rows, scores.outputs[rows]), classical.variance):
            return classical
        # On average, that turns a residual into the error of a fit without its row.
        return self.interval_from_residuals(predictor, scores, len(rows) / classical.degrees_of_freedom)

    def divergence_advice(self) -> str:
        member = self.members[0]
        if self.kind.rule != "sgd":
            return super().divergence_advice()
        batches = " for the whole table as one batch, and smaller batches need less" if self.kind.batch_size else ""
        fixes = "Use a lower rate, or optimizer.lr=auto."
        if self.dataset.settings.scale == "none":
            fixes = "Scale the columns (data.scale=standard), or use optimizer.lr=auto."
        return (
            f"optimizer.lr is {member.lr:g}, but on these columns the largest stable rate is "
            f"{np.format_float_scientific(self._stable_rate(member), 3, exp_digits=1)}{batches}. {fixes}"
        )

    def _choose_descent(self) -> Descent:
        def descent_on(columns: str) -> Descent:
            return descent_of(self.dataset, self._penalty.l2, self._intercept, columns)

        if (
            not self.settings.optimizer.may_precondition
            or self.settings.trainer.epochs == 0
            or not self._solution.whitener.size
        ):
            return descent_on("scaled")
        momentum_serves = (
            self.chooses_method
            and self.settings.dtype == "float64"
            and self._solution.unique
            and self.shape.d_in <= SMALL
            and descent_on("free").condition <= MAX_CONDITION
        )
        self.chosen["preconditioned"] = not momentum_serves
        return descent_on("free" if momentum_serves else "whitened")

    def _member(self, batch_size: int | None) -> Member:
        descent, optimizer, trainer = self._descent, self.settings.optimizer, self.settings.trainer
        real_rows = batch_size is not None or (trainer.monitor != "loss" and trainer.patience is not None)
        real_rows |= bool(trainer.metrics and self.dataset.settings.valid_size)
        matrix = descent_rows(self.dataset, descent, self.settings.dtype, real_rows)
        start = self.start()
        if descent.whitened or not descent.basis.all():
            coefficients, intercept = self.in_table_units(start)
            start = descent.from_table_units(coefficients[:, 0], intercept[0])
        lr = momentum = 0.0
        if optimizer.lr == "auto":
            # Whitened, the whole rate would arrive in one epoch and leave no curve to look at.
            lr = (0.5 if descent.whitened else 1) / (
                descent.largest_curvature + 2 * batch_curvature(matrix, batch_size)
            )
            # Critical damping of the flattest direction: as fast as can be without overshooting.
            momentum = 0.0 if batch_size else (1 - min(descent.condition, MAX_CONDITION) ** -0.5) ** 2
        noisy = optimizer.lr == "auto" and (batch_size is not None or optimizer.rule == "adam")
        member = self.member(
            matrix,
            start,
            ADAM_RATE if optimizer.rule == "adam" else lr,
            momentum,
            "cosine" if noisy else "constant",
            penalty=descent.full_penalty if self._penalty.l2 else None,
            converged=descent.converged if trainer.early_stop else None,
        )
        bound_to_diverge = (
            optimizer.rule == "sgd"
            and member.schedule == "constant"
            and not (optimizer.clip or batch_size)
            and member.lr > self._stable_rate(member)
        )
        return replace(member, growth_limit=1 + 1e-6) if bound_to_diverge else member

    def _stable_rate(self, member: Member) -> float:
        return 2 * (1 + member.momentum) / self._descent.largest_curvature

    def _gap(self, predictor: Predictor) -> float:
        """How far the objective lies above the optimum, as a fraction of it."""
        summary, solution, scale = self._summary, self._solution, self.encoding.feature_scaling.scale
        assert predictor.line
        weights = (
            predictor.line.weights[0] - np.append(solution.coefficients, solution.intercept)[: self.shape.n_weights]
        )
        change, shift = weights[: len(scale)], weights[len(scale) :].sum()
        excess = np.square(summary.root[:, :-1] @ change).sum() / summary.weight
        excess += (summary.mean[:-1] @ change + shift) ** 2 + self._penalty.l2 * np.square(scale * change).sum()
        optimum = self.least_loss + self._penalty.l2 * np.square(scale * solution.coefficients).sum()
        return float(excess / max(optimum, ROUNDING_LOSS * math.hypot(summary.mean[-1], summary.deviation[-1]) ** 2))
