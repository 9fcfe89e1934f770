"""Finds and calls a user's class, and keeps its errors and its random numbers in bounds."""

import copy
import importlib
import inspect
import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tercet.errors import ConfigError, TercetError
from tercet.trainers.frameworks import quieten_tensorflow

Factory = Callable[..., Any]

INPUT_NAMES = ("d_in", "in_features", "in_dim", "input_dim", "input_size", "n_in", "n_inputs", "n_features")
OUTPUT_NAMES = ("d_out", "out_features", "out_dim", "output_dim", "output_size", "n_out", "n_outputs")
BACKEND_OF_PACKAGE = {"torch": "torch", "keras": "tensorflow"}
# The global generators, and a model's mode and weights, serve one thread at a time.
_RUNNING = threading.RLock()


@dataclass(frozen=True)
class Blueprint:
    """With the class, all that builds the same model again. It is plain data, and saved as such."""

    name: str  # only ever shown: a saved name is never imported
    arguments: Mapping[str, Any]
    backend: str
    dtype: str
    seed: int
    d_in: int
    d_out: int

    def build(self, factory: Factory, base: type) -> Any:
        widths = dict.fromkeys(INPUT_NAMES, self.d_in) | dict.fromkeys(OUTPUT_NAMES, self.d_out)
        taken = {name: widths[name] for name in inspect.signature(factory).parameters if name in widths}
        model = factory(**taken | copy.deepcopy(dict(self.arguments)))
        if not isinstance(model, base):
            raise ConfigError(
                f"{self.name} must give a torch.nn.Module for backend=torch, or a Keras model for backend=tensorflow. "
                f"It gave a {type(model).__name__} for backend={self.backend}."
            )
        return model

    def check_outputs(self, size: tuple[int, ...] | None, n_rows: int) -> None:
        if size != (n_rows, self.d_out) and (size, self.d_out) != ((n_rows,), 1):
            raise ConfigError(
                f"{self.name} must map (rows, d_in) to (rows, d_out), here {n_rows, self.d_in} to "
                f"{n_rows, self.d_out}, but it gave {'no tensor' if size is None else size}. "
                "Its constructor gets both widths if it has arguments named d_in and d_out."
            )

    @contextmanager
    def running(self, step: int = 0) -> Iterator[int]:
        """For the user's code: seeds Python and NumPy for the while, and gives a seed for the framework."""
        seed = int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0] >> 1)
        with _RUNNING, _blamed_on(self.name):
            python_state, numpy_state = random.getstate(), np.random.get_state()
            random.seed(seed)
            np.random.seed(seed)
            try:
                yield seed
            finally:
                random.setstate(python_state)
                np.random.set_state(numpy_state)


def import_class(name: str, folders: Sequence[str] = ()) -> Factory:
    """Only for a name that the user gave."""
    module, _, attribute = name.rpartition(".")
    if not module:
        raise ConfigError(f"Name the class {name!r} with its module, such as mymodels.Net.")
    make_importable(folders)
    quieten_tensorflow()
    with _blamed_on(f"Importing {name}"):
        factory: Factory = getattr(importlib.import_module(module), attribute)
    return factory


def make_importable(folders: Sequence[str]) -> None:
    """A user's module may lie in a config folder, beside it, or in the working directory."""
    places = [place for folder in map(Path, folders) for place in (folder.resolve(), folder.resolve().parent)]
    sys.path += [place for place in dict.fromkeys(map(str, [*places, Path.cwd()])) if place not in sys.path]


def backend_of(factory: Factory) -> str | None:
    """None for a function, which shows its framework only once it is called."""
    packages = (base.__module__.partition(".")[0] for base in getattr(factory, "__mro__", ()))
    return next((BACKEND_OF_PACKAGE[package] for package in packages if package in BACKEND_OF_PACKAGE), None)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except (TercetError, MemoryError):
        raise
    except Exception as error:
        raise ConfigError(f"{name} failed: {type(error).__name__}: {error}") from error
