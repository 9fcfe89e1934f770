"""Spreads compiled calls over the cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import scipy.linalg.cython_blas  # noqa: F401  (the BLAS that numba calls must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")


class BlasLimit:
    """Holds BLAS to one thread while any engine is at work. The last to finish restores the process's setting."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._n_inside = threading.Lock(), 0

    def __enter__(self) -> int:
        """Gives the number of threads that BLAS had."""
        with self._lock:
            if not self._n_inside:
                counts = [library["num_threads"] for library in self._blas.info()]
                self._n_threads: int = min(counts, default=os.cpu_count() or 1)
                self._limit = self._blas.limit(limits=1)
            self._n_inside += 1
            return self._n_threads

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._limit.restore_original_limits()


_BLAS_LIMIT = BlasLimit()


class Threads:
    """As many threads as BLAS would take, so OMP_NUM_THREADS and the like hold. BLAS gets one in each of them.

    BLAS's own threads gain little on matrices this small, wait for each other when the machine is busy, and round
    differently for each number of cores.
    """

    def __init__(self) -> None:
        with _BLAS_LIMIT as n_threads:
            self.count = n_threads
        self.pool = ThreadPoolExecutor(self.count)

    def map(self, work: Callable[[int, Task], None], tasks: Sequence[Task]) -> None:
        """Call `work(thread, task)` for each task, where `thread` is below `count`. The caller is thread 0."""
        waiting = iter(tasks)

        def drain(thread: int) -> None:
            for task in waiting:
                work(thread, task)

        with _BLAS_LIMIT:
            others = [self.pool.submit(drain, thread) for thread in range(1, min(self.count, len(tasks)))]
            try:
                drain(0)
            finally:
                for other in others:
                    other.result()
