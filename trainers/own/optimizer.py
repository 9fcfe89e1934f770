"""An optimizer of the user's framework, in place of tercet's own rule."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tercet.trainers.own.blueprint import instantiated, targets_in
from tercet.trainers.own.user_code import blamed_on, import_class

RATE_NAMES = ("lr", "learning_rate")


@dataclass(frozen=True)
class OwnOptimizer:
    path: str
    arguments: Mapping[str, Any]  # without the rate, which the loop sets before each step

    def default_rate(self) -> float | None:
        parameters = inspect.signature(import_class(self.path)).parameters
        defaults = (parameters[name].default for name in RATE_NAMES if name in parameters)
        return next((default for default in defaults if isinstance(default, float)), None)

    def build(self, *positional: Any) -> Any:
        factory = import_class(self.path)
        parameters = inspect.signature(factory).parameters
        arguments = {name: 1.0 for name in RATE_NAMES if name in parameters} | dict(self.arguments)
        if arguments.get("weight_decay") == 0 and "weight_decay" not in parameters:
            del arguments["weight_decay"]
        with blamed_on(self.path):
            targets = {name: import_class(name) for name in targets_in(arguments)}
            return factory(*positional, **instantiated(arguments, targets))
