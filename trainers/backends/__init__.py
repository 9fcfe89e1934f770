"""The backends, and the choice of a device."""

import importlib.util

from tercet.errors import ConfigError
from tercet.trainers.frameworks import load_backend

NAMES = ("numpy", "torch", "tensorflow")
# Below this many multiplications in a whole run, starting a GPU costs more than it saves.
GPU_WORK = 5e10
CUDA_SETUP = {
    "torch": "PyTorch needs a CUDA build that suits your card and its driver. See docs/gpu.md.",
    "tensorflow": (
        "TensorFlow needs CUDA libraries that clash with PyTorch's. In the tercet checkout, in an environment "
        'without PyTorch, run: pip install ".[tensorflow]" "tensorflow[and-cuda]". See docs/gpu.md.'
    ),
}


def installed() -> list[str]:
    return [name for name in NAMES if importlib.util.find_spec(name)]


def choose_device(backend: str, device: str, dtype: str, work: float) -> str:
    """The device to use for about `work` multiplications. One that is asked for and missing is an error."""
    devices = load_backend(backend).devices
    if device == "cpu" or (device == "auto" and work < GPU_WORK):
        return "cpu"
    available = devices()
    usable = [name for name in available if (name, dtype) != ("mps", "float64")]
    if matching := [name for name in usable if device in ("auto", name, name.partition(":")[0])]:
        return matching[0]
    if device == "auto":
        return "cpu"
    if device in available:
        raise ConfigError("device=mps has no float64. Use trainer.dtype=float32.")
    if backend == "numpy":
        raise ConfigError(f"device={device}: the NumPy backend runs only on the CPU. Use backend=torch for a GPU.")
    missing = f"device={device} is not available to {backend} here. It has: {', '.join(['cpu', *available])}."
    raise ConfigError(f"{missing} {CUDA_SETUP[backend]}" if device != "mps" and not available else missing)
