"""Spreads work over as many threads as BLAS would take, so that OMP_NUM_THREADS and the like hold."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # each holds a block in memory
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
_IN_WORKER = ContextVar("in_worker", default=False)


class BlasLimit:
    """Holds BLAS to one thread while anyone is inside. The last to leave restores the process's setting.

    BLAS's own threads gain little on small matrices, wait for each other when the machine is busy, and round
    differently for each number of cores.
    """

    def __init__(self) -> None:
        self._lock, self._n_inside, self._n_modules = threading.Lock(), 0, 0

    def __enter__(self) -> int:
        """Gives the number of threads that BLAS had."""
        with self._lock:
            if not self._n_inside:
                if self._n_modules != len(sys.modules):  # looking is slow, and only an import brings another BLAS
                    self._blas, self._n_modules = ThreadpoolController().select(user_api="blas"), len(sys.modules)
                counts = [library["num_threads"] for library in self._blas.info()]
                self._n_threads: int = min(counts, default=_asked_threads())
                self._limit = self._blas.limit(limits=1)
            self._n_inside += 1
            return self._n_threads

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._limit.restore_original_limits()


ONE_BLAS_THREAD = BlasLimit()


def _asked_threads() -> int:
    """For a BLAS that cannot be asked, such as Apple's Accelerate."""
    asked, n_cores = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip(), os.cpu_count() or 1
    return min(int(asked) or n_cores, n_cores) if asked.isdecimal() else n_cores


def count_threads() -> int:
    """How many items `in_threads` works on at once."""
    with ONE_BLAS_THREAD as n_threads:
        return min(n_threads, MAX_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], most: int = MAX_THREADS) -> Iterator[Result]:
    """Like `map`, but a few items ahead. NumPy and Arrow release the interpreter while they work."""
    items = iter(items)
    first = list(islice(items, 2))
    alone = len(first) < 2 or _IN_WORKER.get()
    items = chain((first.pop(0) for _ in range(len(first))), items)
    if alone:
        yield from map(function, items)
        return

    def work(item: Item) -> Result:
        _IN_WORKER.set(True)
        return function(item)

    pending: deque[Future[Result]] = deque()
    with ONE_BLAS_THREAD, ThreadPoolExecutor(n_threads := min(count_threads(), most)) as pool:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
