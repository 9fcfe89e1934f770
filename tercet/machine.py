"""What differs between machines: their limits, the errors that those cause, and their GPUs."""

import errno
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
REPLACE_PAUSES = (0.01, 0.1, 0.5, 1.0, 2.0)  # seconds
# How the frameworks say that a GPU is full. Many of these errors have no type of their own.
_GPU_FULL = re.compile(
    r"(CUDA|HIP|MPS backend)( error:)? out of memory|CU\w+_ALLOC(ATION)?_FAILED|Invalid buffer size"  # PyTorch
    r"|Dst tensor is not initialized|GPU_\d+_bfc|CUDA_ERROR_OUT_OF_MEMORY"  # TensorFlow
)
_HOST_FULL = re.compile(r"DefaultCPUAllocator: (can't allocate|not enough) memory")


def is_out_of_memory(error: BaseException) -> bool:
    """On the host or a GPU, in any framework. Their types go by name, so that none has to be imported."""
    if isinstance(error, MemoryError) or type(error).__name__ in ("OutOfMemoryError", "ResourceExhaustedError"):
        return True
    is_vague = isinstance(error, RuntimeError) or type(error).__module__.startswith("tensorflow")
    return is_vague and bool(_GPU_FULL.search(str(error)) or _HOST_FULL.search(str(error)))


def memory_advice(error: Exception) -> str:
    """For an error that `is_out_of_memory`."""
    smaller = "fewer rows or columns, a smaller model or a smaller trainer.batch_size"
    if _GPU_FULL.search(str(error)):
        return f"The GPU is out of memory. Stop other programs on it, or use device=cpu, {smaller}."
    return f"Out of memory. Use {smaller}."


def blame_machine(error: Exception) -> str | None:
    """What to tell the user, unless the error may be a fault of tercet's."""
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return f"The output could not be written: {error.strerror}."
    if isinstance(error, PermissionError):
        return f"Cannot use {error.filename}: {error.strerror}."
    if limit := address_limit():  # libraries then fail in many ways: to load, to start a thread, to allocate
        return (
            f"Out of memory, it seems ({type(error).__name__}: {str(error)[:100]}). "
            f"This process may use {limit / 1e9:.1f} GB of address space; raise that with ulimit -v."
        )
    return memory_advice(error) if is_out_of_memory(error) else None


def address_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def replace_file(new: Path, old: Path) -> None:
    """Windows refuses while any program has either file open. Readers and virus scanners soon let go."""
    for pause in (*REPLACE_PAUSES, 0):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    raise PermissionError(errno.EACCES, "it is protected, or open in another program")


def nvidia_gpu() -> str | None:
    """The name of the first one that CUDA programs may use. Asking a framework would take seconds."""
    import subprocess

    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0] or "-1"
    command = ["nvidia-smi", f"--id={visible}", "--query-gpu=name", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=3, check=True).stdout.strip()
    return None
