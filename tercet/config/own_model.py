"""Which keys under `model` are tercet's, and which go to the user's own class."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from tercet.config.settings import Values, nested
from tercet.errors import ConfigError
from tercet.trainers.own.blueprint import backend_of, import_class
from tercet.trainers.settings import ModelSettings, OwnModelSettings

TARGET = "model._target_"
KEPT = (TARGET, "model.name", "model.l2", "model.loss", "model.power", "model.quantile")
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


def tercets_part(values: Mapping[str, Any]) -> Values:
    """The values that tercet checks: the class's arguments give way to those of a network with nothing added."""
    if TARGET not in values or values.get("model.name") != "own":
        raise ConfigError(
            "A model of your own needs a file, such as conf/model/mine.yaml, that has its _target_. "
            "Then: tercet train --config-dir conf model=mine"
        )
    return {key: value for key, value in values.items() if not is_argument(key)} | NOTHING_ADDED


def with_class(model: ModelSettings, values: Mapping[str, Any]) -> OwnModelSettings:
    arguments = {key.removeprefix("model."): value for key, value in values.items() if is_argument(key)}
    for key, value in arguments.items():
        try:
            plain = '"_target_":' not in json.dumps(nested({key: value}), allow_nan=False)
        except (TypeError, ValueError):
            plain = False
        if not plain:
            raise ConfigError(
                f"model.{key}: a model's arguments are saved with it, so they must be finite numbers, text, lists or "
                "mappings, with no further _target_. Pass a name, and build the object in your class."
            )
    return OwnModelSettings(**vars(model), target=str(values[TARGET]), arguments=nested(arguments))
