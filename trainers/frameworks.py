"""Imports a backend, and with it its framework, only when it is chosen."""

import importlib
import importlib.util
import os
from typing import cast

from tercet.errors import ConfigError
from tercet.trainers.contract import Backend


def quieten_tensorflow() -> None:
    """Before anything imports it, be that tercet or a user's module."""
    # A failure still raises its exception. oneDNN announces itself at any log level, and XLA does not use it.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def load_backend(name: str) -> Backend:
    if not importlib.util.find_spec(name):
        raise ConfigError(f'backend={name} is not installed. In the tercet checkout, run: pip install ".[{name}]"')
    return cast(Backend, importlib.import_module(f"tercet.trainers.backends.{name}"))
