"""Train models on tables, with the same numbers on NumPy, PyTorch and TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tercet.errors import ConfigError, DataError, DivergedError, InternalError, StorageError, TercetError
from tercet.version import __version__ as __version__

if TYPE_CHECKING:
    from tercet.api import resume, sweep, train, tune
    from tercet.estimators import Classifier as Classifier
    from tercet.estimators import Regressor as Regressor
    from tercet.model import Model, load
    from tercet.results import Run, Sweep, list_runs, open_run

# Without the estimators, so that `from tercet import *` works without scikit-learn.
__all__ = [
    "ConfigError",
    "DataError",
    "DivergedError",
    "InternalError",
    "Model",
    "Run",
    "StorageError",
    "Sweep",
    "TercetError",
    "list_runs",
    "load",
    "open_run",
    "resume",
    "sweep",
    "train",
    "tune",
]

# Imported on first use, so that `import tercet` and `tercet --help` stay quick.
_MODULES = {
    **dict.fromkeys(["train", "sweep", "tune", "resume"], "api"),
    **dict.fromkeys(["Run", "Sweep", "list_runs", "open_run"], "results"),
    **dict.fromkeys(["Model", "load"], "model"),
    **dict.fromkeys(["Regressor", "Classifier"], "estimators"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tercet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tercet.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*(_MODULES | dict.fromkeys(__all__)), "__version__"]
