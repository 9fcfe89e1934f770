"""The sections of the config that say how to train."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from tercet.data_modules.columns.target import Target
from tercet.data_modules.memory import memory_limit
from tercet.trainers.losses import Deviance, Logistic, Loss, Softmax, SquaredError, create_loss
from tercet.trainers.metrics import CLASSIFICATION, TWO_CLASSES
from tercet.trainers.own.optimizer import OwnOptimizer

Auto = Literal["auto"]
Value = TypeVar("Value")
MONITORS = (*CLASSIFICATION, *TWO_CLASSES, "mse", "rmse", "mae", "r2", "deviance", "pinball")


@dataclass(frozen=True)
class ModelSettings:
    name: Literal["linear", "mlp", "ensemble", "own"]
    intercept: bool
    l2: float | Auto
    loss: Literal["mse", "mae", "huber", "quantile", "poisson", "gamma", "tweedie"]
    init: Literal["zeros", "uniform"]
    init_weights: tuple[float, ...] | None
    init_intercept: float | None
    hidden: tuple[int, ...]
    activation: Literal["relu", "gelu", "tanh"]
    dropout: float
    members: int | Auto
    l1: float | Auto = 0.0
    power: float = 1.5
    quantile: float = 0.5
    errors: Literal["classical", "robust", "clustered"] | Auto = "auto"
    start_from: str | None = None
    miss_cost: float = 1.0
    threshold: float | Literal["f1"] | Auto = "auto"

    @property
    def fixed_threshold(self) -> float:
        """The one that is set, or else the one with the least expected cost. `f1` is chosen only after training."""
        return 1 / (1 + self.miss_cost) if isinstance(self.threshold, str) else self.threshold

    @property
    def regression_loss(self) -> Loss:
        return create_loss(self.loss, **vars(self))

    @property
    def variance_power(self) -> float | None:
        """As in `Target`. It is all that preparing the data needs to know of the loss."""
        loss = self.regression_loss
        return loss.variance_power if isinstance(loss, Deviance) else None

    def loss_for(self, target: Target) -> Loss:
        return usual_loss(target) if target.classes else self.regression_loss


@dataclass(frozen=True, kw_only=True)
class OwnModelSettings(ModelSettings):
    target: str  # the user's class
    arguments: Mapping[str, Any]
    own_loss: Loss | None = None  # in place of `loss`
    optimizer: OwnOptimizer | None = None

    @property
    def regression_loss(self) -> Loss:
        return self.own_loss or super().regression_loss

    def loss_for(self, target: Target) -> Loss:
        return self.own_loss or super().loss_for(target)


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["sgd", "adam", "adamw", "exact"]
    lr: float | Auto
    momentum: float | Auto
    beta2: float
    weight_decay: float | Auto
    schedule: Literal["constant", "cosine", "plateau"] | Auto
    warmup: float | Auto
    clip: float | None

    @property
    def rule(self) -> str:
        return "adam" if self.name.startswith("adam") else "sgd"

    @property
    def may_precondition(self) -> bool:
        """Whether preconditioning would leave the meaning of every setting as it is."""
        return self.name == "sgd" and self.lr == "auto" and not self.weight_decay and not self.clip

    @property
    def leaves_method_open(self) -> bool:
        """Whether no setting asks for steps of a certain kind."""
        return self.name == "exact" or (self.may_precondition and self.momentum == self.schedule == "auto")


@dataclass(frozen=True)
class TrainerSettings:
    epochs: int | Auto
    batch_size: int | Auto | None
    early_stop: bool
    patience: int | Auto | None
    monitor: str  # one of MONITORS, or the name of one of `metrics`
    average: float | Auto
    refit: bool | Auto
    dtype: Literal["float32", "float64"] | Auto
    folds: int | None
    max_seconds: float | None
    print_every: int | None
    metrics: tuple[str, ...] = ()  # import paths
    callbacks: tuple[str, ...] = ()
    max_memory: float | Auto = "auto"  # in gigabytes

    @property
    def memory_limit(self) -> int:
        """In bytes, on this machine."""
        return memory_limit(self.max_memory)

    @property
    def own_metrics(self) -> dict[str, str]:
        """The import paths by the metric's name."""
        return {path.rpartition(".")[2]: path for path in self.metrics}


@dataclass(frozen=True)
class BackendSettings:
    name: Literal["numpy", "torch", "tensorflow"]


@dataclass(frozen=True)
class TrainSettings:
    model: ModelSettings
    optimizer: OptimizerSettings
    trainer: TrainerSettings
    backend: BackendSettings
    device: str
    seed: int

    @property
    def dtype(self) -> str:
        single = self.model.name != "linear" or self.device == "mps"
        return unless_auto(self.trainer.dtype, "float32" if single else "float64")


def usual_loss(target: Target) -> Loss:
    return Softmax() if target.d_out > 1 else Logistic() if target.classes else SquaredError()


def unless_auto(setting: Value | Auto, otherwise: Value) -> Value:
    return otherwise if setting == "auto" else setting
