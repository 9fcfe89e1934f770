"""Train models on tables, with the same numbers on NumPy, PyTorch and TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

from tercet.errors import ConfigError, DataError, DivergedError, StorageError, TercetError

if TYPE_CHECKING:
    from tercet.model import Model, load

__version__ = "0.1.0"
__all__ = ["ConfigError", "DataError", "DivergedError", "Model", "StorageError", "TercetError", "load"]

# Imported on first use, so that `import tercet` and `tercet --help` stay quick.
_MODULES = {"Model": "model", "load": "model"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tercet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tercet.{_MODULES[name]}"), name)
