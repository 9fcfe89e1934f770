"""How much memory training may use."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

AUTO_FRACTION = 0.75  # of the machine's memory
SMALL_BYTES = 2**22  # a table of this size is not worth a file
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit(gigabytes: float | str) -> int:
    """In bytes, for a value of `trainer.max_memory`."""
    return int(AUTO_FRACTION * _machine_memory() if isinstance(gigabytes, str) else gigabytes * 1e9)


def has_room(n_bytes: int, limit: int) -> bool:
    """Whether to hold an encoded table in memory. Backends copy it, and half of the limit stays free for the work."""
    return n_bytes <= SMALL_BYTES or psutil.Process().memory_info().rss + 3 * n_bytes <= limit / 2


@cache
def _machine_memory() -> int:
    sizes: list[int] = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # without a limit, the file is absent or says "max"
            sizes.append(int(Path(path).read_text()))
    return min(sizes)
