"""Which keys under `model` and `optimizer` are tercet's, and which go to the user's own classes."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from tercet.config.settings import Values, nested
from tercet.errors import ConfigError
from tercet.trainers.own.blueprint import backend_of, targets_in
from tercet.trainers.own.loss import OwnLoss
from tercet.trainers.own.optimizer import OwnOptimizer
from tercet.trainers.own.user_code import import_class
from tercet.trainers.settings import OwnModelSettings, TrainSettings

TARGET, OPTIMIZER = "model._target_", "optimizer._target_"
KEPT_OF_OPTIMIZER = ("_target_", "name", "lr", "beta2", "schedule", "warmup", "clip")
KEPT = (
    *(TARGET, "model.name", "model.l2", "model.loss", "model.power", "model.quantile"),
    *("model.miss_cost", "model.threshold", "model.start_from"),
)
NOTHING_ADDED: Values = {
    "model.intercept": True,
    "model.init": "uniform",
    "model.init_weights": None,
    "model.init_intercept": None,
    "model.hidden": (),
    "model.activation": "relu",
    "model.dropout": 0,
    "model.members": 1,
}


def is_own(values: Mapping[str, Any]) -> bool:
    return TARGET in values or values.get("model.name") == "own"


def is_argument(key: str) -> bool:
    return key.startswith("model.") and key not in KEPT


def as_own(values: Values, written: Collection[str]) -> Values:
    """Without what describes tercet's own network: the class gets only what the user's files have `written`."""
    kept = {key: value for key, value in values.items() if key in written or not is_argument(key)}
    space = values["tune.space"].items()
    kept["tune.space"] = {key: text for key, text in space if f"tune.space.{key}" in written or not is_argument(key)}
    return kept | {"model.name": "own"}


def backend_for(values: Values) -> str:
    """That of the class, in place of the default, which could not run it."""
    name: str = values["backend.name"]
    return (name == "numpy" and backend_of(import_class(str(values[TARGET])))) or name


def named_code(values: Mapping[str, Any]) -> list[str]:
    """The import paths in a config."""
    targets = [str(value) for key, value in values.items() if key.endswith("._target_")]
    functions = [str(path) for key in ("trainer.metrics", "trainer.callbacks") for path in values.get(key) or ()]
    return [*targets, *targets_in(list(values.values())), *functions, *filter(None, [_loss_path(values)])]


def check_built_in(values: Mapping[str, Any]) -> None:
    """For a model that is not the user's own."""
    if key := OPTIMIZER if OPTIMIZER in values else _loss_path(values) and "A function as model.loss":
        raise ConfigError(f"{key} needs a model of your own: a file such as conf/model/mine.yaml with a _target_.")


def tercets_part(values: Mapping[str, Any]) -> Values:
    """The values that tercet checks: the class's arguments give way to those of a network with nothing added."""
    if TARGET not in values or values.get("model.name") != "own":
        raise ConfigError(
            "A model of your own needs a file, such as conf/model/mine.yaml, that has its _target_. "
            "Then: tercet train --config-dir conf model=mine"
        )
    kept = {key: value for key, value in values.items() if not is_argument(key)} | NOTHING_ADDED
    return kept | {"model.loss": "mse"} if _loss_path(values) else kept


def with_class(settings: TrainSettings, values: Mapping[str, Any]) -> OwnModelSettings:
    arguments = {key.removeprefix("model."): value for key, value in values.items() if is_argument(key)}
    for key, value in arguments.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise ConfigError(
                f"model.{key}: a model's arguments are saved with it, so they must be finite numbers, text, lists or "
                "mappings. Name an object with _target_."
            ) from None
    loss = _loss_path(values)
    return OwnModelSettings(
        **vars(settings.model),
        target=str(values[TARGET]),
        arguments=nested(arguments),
        own_loss=OwnLoss(loss, settings.backend.name, settings.dtype) if loss else None,
        optimizer=_own_optimizer(values) if OPTIMIZER in values else None,
    )


def _loss_path(values: Mapping[str, Any]) -> str | None:
    loss = values.get("model.loss")
    return loss if isinstance(loss, str) and "." in loss else None


def _own_optimizer(values: Mapping[str, Any]) -> OwnOptimizer:
    section = nested(values)["optimizer"]
    if "learning_rate" in section:
        raise ConfigError("Set the rate of your optimizer as optimizer.lr, so that the schedule applies to it.")
    arguments = {key: value for key, value in section.items() if key not in KEPT_OF_OPTIMIZER and value != "auto"}
    return OwnOptimizer(str(values[OPTIMIZER]), arguments)
