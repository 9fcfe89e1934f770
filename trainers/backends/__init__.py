"""The backends, and the choice of a device."""

import importlib.util

from tercet.errors import ConfigError
from tercet.trainers.frameworks import load_backend

NAMES = ("numpy", "torch", "tensorflow")
# Below this many multiplications in a whole run, starting a GPU costs more than it saves.
GPU_WORK = 5e10


def installed() -> list[str]:
    return [name for name in NAMES if importlib.util.find_spec(name)]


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
