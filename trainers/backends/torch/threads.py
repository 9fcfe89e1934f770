"""Keeps small steps on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Below this many rows times weights, threads mostly wait for each other, and on a busy machine for very long.
THREADED_WORK = 2**22


@contextmanager
def threads_for(work: int) -> Iterator[None]:
    n_threads = torch.get_num_threads()
    torch.set_num_threads(n_threads if work >= THREADED_WORK else 1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)
