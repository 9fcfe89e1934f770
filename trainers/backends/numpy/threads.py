"""Spreads compiled calls over the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import scipy.linalg.cython_blas  # noqa: F401  (the BLAS that numba calls must be loaded before it can be limited)

from tercet.data_modules.threads import ONE_BLAS_THREAD

Task = TypeVar("Task")


class Threads:
    """A pool that lasts as long as its engine, because an epoch can be shorter than starting a thread."""

    def __init__(self) -> None:
        with ONE_BLAS_THREAD as n_threads:
            self.count = n_threads
        self.pool = ThreadPoolExecutor(self.count)

    def map(self, work: Callable[[int, Task], None], tasks: Sequence[Task]) -> None:
        """Call `work(thread, task)` for each task, where `thread` is below `count`. The caller is thread 0."""
        waiting = iter(tasks)

        def drain(thread: int) -> None:
            for task in waiting:
                work(thread, task)

        with ONE_BLAS_THREAD:
            others = [self.pool.submit(drain, thread) for thread in range(1, min(self.count, len(tasks)))]
            try:
                drain(0)
            finally:
                for other in others:
                    other.result()
