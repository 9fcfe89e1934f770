"""How much memory training may use."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import pyarrow as pa

AUTO_FRACTION = 0.75  # of the machine's memory
SAMPLE_FRACTION = 0.25  # of the limit, for a fit that must hold all its rows in memory
LIMIT_PER_THREAD = 400_000_000
SMALL_BYTES = 2**22  # a table of this size is not worth a file
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit(gigabytes: float | str) -> int:
    """In bytes, for a value of `trainer.max_memory`."""
    return int(AUTO_FRACTION * _machine_memory() if isinstance(gigabytes, str) else gigabytes * 1e9)


def has_room(n_bytes: int, limit: int) -> bool:
    """Whether to hold an encoded table in memory. Backends copy it, and half of the limit stays free for the work."""
    return n_bytes <= SMALL_BYTES or _resident() + 3 * n_bytes <= limit / 2


def affordable_rows(row_bytes: int, limit: int) -> int:
    """For a fit that takes a sample if it cannot hold all rows."""
    return int(SAMPLE_FRACTION * limit / row_bytes)


def affordable_threads(limit: int) -> int:
    """For a pass over a table, in which each holds a block and what is made of it."""
    return max(2, limit // LIMIT_PER_THREAD)


def release_freed_memory(limit: int) -> None:
    """Allocators keep what was freed for their own thread's next use, and it counts as resident until then."""
    if _resident() > limit / 4:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # that of malloc, and so of NumPy


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)


@cache
def _machine_memory() -> int:
    sizes: list[int] = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # without a limit, the file is absent or says "max"
            sizes.append(int(Path(path).read_text()))
    return min(sizes)
