"""Finds a backend and a device. A framework is imported only when it is chosen."""

import importlib
import importlib.util
import os
from typing import cast

from tercet.errors import ConfigError
from tercet.trainers.contract import Backend

NAMES = ("numpy", "torch", "tensorflow")
# Below this many multiplications in a whole run, starting a GPU costs more than it saves.
GPU_WORK = 5e10


def installed() -> list[str]:
    return [name for name in NAMES if importlib.util.find_spec(name)]


def quieten_tensorflow() -> None:
    """Before anything imports it, be that tercet or a user's module."""
    # A failure still raises its exception. oneDNN announces itself at any log level, and XLA does not use it.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def load_backend(name: str) -> Backend:
    if not importlib.util.find_spec(name):
        raise ConfigError(f'backend={name} is not installed. In the tercet checkout, run: pip install ".[{name}]"')
    return cast(Backend, importlib.import_module(f"{__name__}.{name}"))


def choose_device(backend: str, device: str, work: float) -> str:
    """The device to use for about `work` multiplications. One that is asked for and missing is an error."""
    devices = load_backend(backend).devices
    if device == "cpu" or (device == "auto" and work < GPU_WORK):
        return "cpu"
    available = devices()
    if device == "auto":
        return available[0] if available else "cpu"
    wanted = "cuda:0" if device == "cuda" else device
    if wanted in available:
        return wanted
    if backend == "numpy":
        raise ConfigError(f"device={device}: the NumPy backend runs only on the CPU. Use backend=torch for a GPU.")
    raise ConfigError(f"device={device} is not available to {backend} here. It has: {', '.join(['cpu', *available])}.")
