"""How much memory training may use."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

AUTO_FRACTION = 0.75  # of the machine's memory
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit(gigabytes: float | str) -> int:
    """In bytes, for a value of `trainer.max_memory`."""
    return int(AUTO_FRACTION * _machine_memory() if isinstance(gigabytes, str) else gigabytes * 1e9)


@cache
def _machine_memory() -> int:
    sizes: list[int] = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # without a limit, the file is absent or says "max"
            sizes.append(int(Path(path).read_text()))
    return min(sizes)
