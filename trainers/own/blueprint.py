"""Builds a user's class from plain data, and keeps its random numbers in bounds."""

import inspect
import random
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tercet.errors import ConfigError
from tercet.trainers.own.user_code import IMPORTED, Factory, blamed_on

INPUT_NAMES = ("d_in", "in_features", "in_dim", "input_dim", "input_size", "n_in", "n_inputs", "n_features")
OUTPUT_NAMES = ("d_out", "out_features", "out_dim", "output_dim", "output_size", "n_out", "n_outputs")
BACKEND_OF_PACKAGE = {"torch": "torch", "keras": "tensorflow"}
LAYER_MODULES = ("torch.nn", "keras.layers")
LAYERS_THAT_LOAD_CODE = ("keras.layers.TFSMLayer", "keras.layers.Lambda")
# The global generators, and a model's mode and weights, serve one thread at a time.
_RUNNING = threading.RLock()


@dataclass(frozen=True)
class Blueprint:
    """With the class, all that builds the same model again. It is plain data, and saved as such."""

    name: str  # a saved name is never imported
    arguments: Mapping[str, Any]
    backend: str
    dtype: str
    seed: int
    d_in: int  # with the columns of codes
    d_out: int
    cardinalities: Sequence[int] | None = None  # of the last input columns, if the class takes categories as codes
    nested_targets: Sequence[str] = ()  # the names under `_target_` in the arguments

    @property
    def n_numbers(self) -> int:
        """The width of `x`."""
        return self.d_in - len(self.cardinalities or ())

    def build(self, factory: Factory, base: type) -> Any:
        sizes: dict[str, Any] = dict.fromkeys(INPUT_NAMES, self.n_numbers) | dict.fromkeys(OUTPUT_NAMES, self.d_out)
        sizes |= {} if self.cardinalities is None else {"cardinalities": list(self.cardinalities)}
        taken = {name: sizes[name] for name in inspect.signature(factory).parameters if name in sizes}
        targets = {name: _trusted(name, factory, base) for name in self.nested_targets}
        model = factory(**taken | instantiated(self.arguments, targets))
        if not isinstance(model, base):
            raise ConfigError(
                f"{self.name} must give a torch.nn.Module for backend=torch, or a Keras model for backend=tensorflow. "
                f"It gave a {type(model).__name__} for backend={self.backend}."
            )
        return model

    def check_outputs(self, size: tuple[int, ...] | None, n_rows: int) -> None:
        if size != (n_rows, self.d_out) and (size, self.d_out) != ((n_rows,), 1):
            raise ConfigError(
                f"{self.name} must map (rows, d_in) to (rows, d_out), here {n_rows, self.n_numbers} to "
                f"{n_rows, self.d_out}, but it gave {'no tensor' if size is None else size}. "
                "Its constructor gets both widths if it has arguments named d_in and d_out."
            )

    @contextmanager
    def running(self, step: int = 0) -> Iterator[int]:
        """For the user's code: seeds Python and NumPy for the while, and gives a seed for the framework."""
        seed = int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0] >> 1)
        with _RUNNING, blamed_on(self.name):
            python_state, numpy_state = random.getstate(), np.random.get_state()
            random.seed(seed)
            np.random.seed(seed)
            try:
                yield seed
            finally:
                random.setstate(python_state)
                np.random.set_state(numpy_state)


def backend_of(factory: Factory) -> str | None:
    """None for a function, which shows its framework only once it is called."""
    packages = (base.__module__.partition(".")[0] for base in getattr(factory, "__mro__", ()))
    return next((BACKEND_OF_PACKAGE[package] for package in packages if package in BACKEND_OF_PACKAGE), None)


def takes_codes(factory: Factory) -> bool:
    return "cardinalities" in inspect.signature(factory).parameters


def targets_in(value: Any) -> list[str]:
    """The names under `_target_`, at any depth."""
    if isinstance(value, Mapping):
        return [*([str(value["_target_"])] if "_target_" in value else []), *targets_in(list(value.values()))]
    return [name for item in value for name in targets_in(item)] if isinstance(value, list | tuple) else []


def instantiated(value: Any, targets: Mapping[str, Factory]) -> Any:
    """A copy in which each mapping that names one of `targets` is built. Hydra would import any name."""
    if isinstance(value, list | tuple):
        return [instantiated(item, targets) for item in value]
    if not isinstance(value, Mapping):
        return value
    built = {key: instantiated(item, targets) for key, item in value.items()}
    if built.get("_target_") not in targets:
        return built
    factory, positional, is_partial = targets[built.pop("_target_")], built.pop("_args_", ()), built.pop("_partial_", 0)
    return partial(factory, *positional, **built) if is_partial else factory(*positional, **built)


def _trusted(name: str, factory: Factory, base: type) -> Factory:
    """What the user has named, or a layer of the framework or of the model's own module. Nothing is imported."""
    if name in IMPORTED:
        return IMPORTED[name]
    module, _, attribute = name.rpartition(".")
    if module in (*LAYER_MODULES, getattr(factory, "__module__", None)) and name not in LAYERS_THAT_LOAD_CODE:
        layer = getattr(sys.modules.get(module), attribute, None)
        if isinstance(layer, type) and issubclass(layer, base):
            return layer
    raise ConfigError(
        f"This model's arguments name {name}, and loading never imports code that a folder names. If you trust it, "
        f"add --allow {name}, or in Python tercet.load(path, model_class, allow=[{name!r}])."
    )
