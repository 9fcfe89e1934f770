"""Spreads compiled calls over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import scipy.linalg.cython_blas  # noqa: F401  (the BLAS that numba calls must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class Threads:
    """As many threads as BLAS would take, so OMP_NUM_THREADS and the like hold. BLAS gets one in each of them.

    BLAS's own threads gain little on matrices this small, wait for each other when the machine is busy, and round
    differently for each number of cores.
    """

    def __init__(self) -> None:
        self.count: int = min((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)
        self.pool = ThreadPoolExecutor(self.count)

    def map(self, work: Callable[[int, Task], None], tasks: Sequence[Task]) -> None:
        """Call `work(thread, task)` for each task, where `thread` is below `count`. The caller is thread 0."""
        waiting = iter(tasks)

        def drain(thread: int) -> None:
            for task in waiting:
                work(thread, task)

        with _blas().limit(limits=1):
            others = [self.pool.submit(drain, thread) for thread in range(1, min(self.count, len(tasks)))]
            try:
                drain(0)
            finally:
                for other in others:
                    other.result()
