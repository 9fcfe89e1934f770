"""What the fits of all models share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, VALID, Dataset
from tercet.data_modules.encoding.background import Background, typical_rows
from tercet.data_modules.encoding.choosing import EncodingOptions
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import Exposure
from tercet.data_modules.encoding.fitted import Encoding
from tercet.data_modules.encoding.matrix import Matrix
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.backends import choose_device
from tercet.trainers.calibration import calibrate
from tercet.trainers.intervals import Interval
from tercet.trainers.member import Member, Progress, StackKind
from tercet.trainers.metrics import HIGHER_IS_BETTER, Metrics, Scorer, best_f1_threshold
from tercet.trainers.own.metrics import OwnScorer, with_own_metrics
from tercet.trainers.plans import count_steps
from tercet.trainers.predictor import ModelPart, Predictor
from tercet.trainers.scoring import HeldOut, Scores
from tercet.trainers.settings import TrainSettings, unless_auto
from tercet.trainers.shape import Shape

COSINE_WARMUP = 0.05
MAX_WEIGHTS = 2 * 10**8
# A weight is held about so often: with its moments, best and average, in the engine, and while a checkpoint is saved.
COPIES_OF_WEIGHT = 26
SMALL_MODEL_BYTES = 10**8  # less than Python and its libraries take


def check_size(shape: Shape, n_members: int, settings: TrainSettings) -> None:
    if (n_weights := shape.n_weights * n_members) > MAX_WEIGHTS:
        raise ConfigError(f"The model has more than {MAX_WEIGHTS:,} weights. Lower model.hidden or model.members.")
    n_bytes = n_weights * (1 + (settings.trainer.folds or 0)) * COPIES_OF_WEIGHT * np.dtype(settings.dtype).itemsize
    if n_bytes > max(limit := settings.trainer.memory_limit, SMALL_MODEL_BYTES):
        raise ConfigError(
            f"Training the model's {n_weights:,} weights takes about {n_bytes / 1e9:.2g} GB, and trainer.max_memory is "
            f"{limit / 1e9:.2g}. Raise that, or lower model.hidden, model.members or trainer.folds."
        )


class Fit(ABC):
    """One model on one dataset. A subclass's constructor sets `kind` and `members`."""

    kind: StackKind
    members: list[Member]
    # Under `trainer.max_seconds`: the part of its training time that goes to the members, and what they have left.
    fraction_for_epochs, seconds_left = 1.0, math.inf

    def __init__(self, dataset: Dataset, settings: TrainSettings, encoding: Encoding) -> None:
        self.dataset, self.settings, self.encoding = dataset, settings, encoding
        self.chosen: dict[str, Any] = {"trainer.dtype": settings.dtype}  # what `auto` became, by config key
        target = replace(dataset.target, threshold=settings.model.fixed_threshold)
        if settings.model.threshold != "auto" or settings.model.miss_cost != 1:
            target.require_two_classes("model.miss_cost" if settings.model.threshold == "auto" else "model.threshold")
        scorer = Scorer(target, settings.model.loss_for(target), float(encoding.target_scaling.scale[0]))
        self.scorer = with_own_metrics(scorer, settings.trainer.own_metrics, dataset)
        if settings.trainer.monitor not in self.scorer.names:
            choices = ", ".join(name for name in self.scorer.names if name != "sse")
            raise ConfigError(f"trainer.monitor={settings.trainer.monitor} is no metric of {target.task}: {choices}.")

    @staticmethod
    def encoding_options(settings: TrainSettings) -> EncodingOptions:
        return EncodingOptions(centre=settings.model.intercept)

    @property
    def method(self) -> str:
        """How the weights are found, for the result."""
        return self.settings.optimizer.name

    @cached_property
    def higher_is_better(self) -> bool:
        """Of `trainer.monitor`."""
        monitor = self.settings.trainer.monitor
        if isinstance(self.scorer, OwnScorer) and monitor in self.scorer.functions:
            return self.scorer.prefers_higher(monitor, self.dataset)
        return monitor in HIGHER_IS_BETTER

    @abstractmethod
    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        """The model that the members' progress amounts to."""

    def out_of_fold(self, progress: Sequence[Progress]) -> HeldOut | None:
        """For the training rows, if the members hold out folds of them."""
        return None

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        """Further sections of the result."""
        return {}

    def held_out(self, scores: Scores, progress: Sequence[Progress]) -> HeldOut | None:
        """Outputs for rows that the model did not train on, but never for test rows, which must not shape it."""
        rows = self.dataset.rows(VALID)
        return self.out_of_fold(progress) or (HeldOut(rows, scores.outputs[rows]) if len(rows) else None)

    def interval(self, predictor: Predictor, scores: Scores, held: HeldOut | None) -> Interval | None:
        """Backtests need errors from all times. A model without those uses the residuals of its training rows."""
        if self.dataset.target.classes:
            return None
        if predictor.time_column and not (held and np.all(self.dataset.part[held.rows] == TRAIN)):
            return self.interval_from_residuals(predictor, scores)
        return calibrate(predictor, self.dataset, held) if held else None

    def interval_from_residuals(self, predictor: Predictor, scores: Scores, inflation: float = 1.0) -> Interval:
        rows = self.dataset.rows(TRAIN)
        return calibrate(predictor, self.dataset, HeldOut(rows, scores.outputs[rows]), inflation)

    def divergence_advice(self) -> str:
        return f"Lower optimizer.lr (it was {self.members[0].lr:g}), or limit the gradient with optimizer.clip=1."

    def choose(self, key: str, otherwise: Any) -> Any:
        """The setting, or `otherwise` if it is `auto`."""
        section, name = key.split(".")
        self.chosen[key] = unless_auto(getattr(getattr(self.settings, section), name), otherwise)
        return self.chosen[key]

    def choose_batch_size(self) -> int | None:
        """About 32 steps an epoch for small tables, and larger batches for very large ones."""
        n_rows = self.dataset.count(TRAIN)
        usual = int(np.clip(2 ** round(math.log2(n_rows / 32)), 16, 256)) if n_rows < 200_000 else 1024
        size: int | None = self.choose("trainer.batch_size", usual)
        return None if size is None or size >= n_rows else size

    def stack_kind(self, shape: Shape, batch_size: int | None, follows_path: bool = False) -> StackKind:
        settings = self.settings
        check_size(shape, max(len(self.members), 1), settings)
        work = sum(member.work(shape) for member in self.members)
        device = choose_device(settings.backend.name, settings.device, settings.dtype, work)
        device = self.chosen["device"] = device if self.members else "cpu"
        rule, beta2 = settings.optimizer.rule, settings.optimizer.beta2
        return StackKind(
            settings.backend.name,
            device,
            settings.dtype,
            shape,
            self.scorer.loss,
            rule,
            beta2,
            batch_size,
            follows_path,
        )

    def member(
        self, matrix: Matrix, start: Array, lr: float, momentum: float, schedule: str, index: int = 0, **more: Any
    ) -> Member:
        """`lr`, `momentum` and `schedule` are what `auto` means for this model."""
        optimizer, trainer = self.settings.optimizer, self.settings.trainer
        textbook = optimizer.lr != "auto"
        schedule = self.choose("optimizer.schedule", schedule)
        steps = count_steps(len(matrix.train), self.choose_batch_size())
        patience = self.choose("trainer.patience", self.usual_patience(steps))
        return Member(
            data=matrix.rows,
            train=matrix.train,
            valid=matrix.valid,
            start=start.astype(self.settings.dtype),
            seed=(self.settings.seed, index),
            lr=self.choose("optimizer.lr", lr),
            momentum=self.choose(
                "optimizer.momentum", 0.9 if optimizer.rule == "adam" else 0.0 if textbook else momentum
            ),
            schedule=schedule,
            warmup=self.choose("optimizer.warmup", COSINE_WARMUP if schedule == "cosine" else 0.0),
            decay=self.choose("optimizer.weight_decay", self.usual_decay()),
            clip=math.inf if optimizer.clip is None else optimizer.clip,
            epochs=self.choose("trainer.epochs", self.usual_epochs(steps)),
            patience=patience if trainer.early_stop else None,
            monitor=trainer.monitor,
            average=self.choose("trainer.average", self.usual_average(steps) if trainer.early_stop else 0.0),
            unit=self.loss_unit(matrix.source, matrix.train),
            valid_unit=self.loss_unit(matrix.source, matrix.valid),
            more_metrics=self._more_metrics(matrix),
            runs_user_code=bool(self.settings.model.name == "own" or trainer.metrics or trainer.callbacks),
            higher_is_better=self.higher_is_better,
            **more,
        )

    def usual_epochs(self, n_steps: int) -> int:
        return 1000

    def usual_patience(self, n_steps: int) -> int:
        return max(8, min(40, 1000 // n_steps))

    def usual_decay(self) -> float:
        return 0.02

    def usual_average(self, n_steps: int) -> float:
        return 0.0

    def logged_metrics(self) -> set[str]:
        """The validation metrics to take after every epoch, besides the loss."""
        return {str(self.settings.trainer.monitor)} - {"loss"}

    def loss_unit(self, table_rows: Array, positions: Array) -> float:
        """What a mean loss of 1 in training is in the table's units, on the rows at these positions."""
        dataset = self.dataset
        if not (dataset.target.has_log_link and len(positions)):
            if not (dataset.offsets and len(positions)):
                return self.scorer.unit
            scales = dataset.offsets.scale[table_rows[positions]]  # they differ by row, so this is only about right
            return self.scorer.unit * self.scorer.loss.unit(math.sqrt(np.mean(scales**2)))
        unit, rows = self.scorer.loss.unit(math.exp(self.encoding.target_scaling.offset[0])), table_rows[positions]
        if dataset.loss_weight is None:
            return unit
        total = len(rows) if dataset.weight is None else dataset.weight[rows].sum()
        return unit * float(dataset.loss_weight[rows].sum() / total)

    def table_outputs(self, outputs: Array, rows: Array) -> Array:
        """What the predictor gives for these rows of the table, from the outputs in training."""
        return self.dataset.with_offsets(self.encoding.target_scaling.undo(outputs), rows)

    def random(self, index: int = 0) -> np.random.Generator:
        """For a member's starting weights."""
        return np.random.default_rng([self.settings.seed, index, 0])

    def assemble(self, scaling: Scaling | None, parts: Sequence[ModelPart]) -> Predictor:
        dataset, encoder = self.dataset, self.encoding.encoder
        extents = self.encoding.profile.extents
        ranges = {
            name: (float(extents[name].low), float(extents[name].high))
            for name in encoder.columns
            if name in extents and extents[name].n_present
        }
        types, weight_column = dict(dataset.tables.main.types), dataset.named.get("weight")
        if dataset.offsets:
            encoder = replace(encoder, features=(*encoder.features, dataset.offsets.forecast))
        if exposure := dataset.named.get("exposure"):
            encoder = replace(encoder, features=(*encoder.features, Exposure(exposure)))
        time = dataset.named.get("time") if dataset.named.get("time") in ranges else None
        background = self.background(encoder)
        return Predictor(
            types,
            ranges,
            weight_column,
            encoder,
            scaling,
            tuple(parts),
            self.scorer,
            background=background,
            time_column=time,
        )

    def background(self, encoder: Encoder) -> Background:
        """`encoder` is the predictor's, which may read more columns than the encoding."""
        return typical_rows(self.dataset, encoder.features)

    def _more_metrics(self, matrix: Matrix) -> Callable[[Array], Metrics] | None:
        names = self.logged_metrics() | set(self.settings.trainer.own_metrics)
        if not (names and len(matrix.valid) and len(matrix.source)):
            return None
        rows = matrix.source[matrix.valid]
        y, weight = self.dataset.y[rows], None if self.dataset.weight is None else self.dataset.weight[rows]

        def metrics(outputs: Array) -> Metrics:
            scorer, piece = self.scorer, (self.table_outputs(outputs, rows), y, weight)
            if self.settings.model.threshold == "f1":
                scorer = scorer.with_threshold(best_f1_threshold(scorer.target, *piece))
            return scorer.score([piece], names)

        return metrics
