"""Lets a kernel offer work to a kernel in another thread, within a microsecond.

An offer that has not been taken when its result is needed is taken back, so a busy machine costs little more than the
second core. The locks are the interpreter's own: they exist on every platform and need no GIL.
"""

import ctypes
import weakref
from ctypes import c_int, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numba import types

from tercet.data_modules.table import Array
from tercet.trainers.backends.numpy.compiling import compiled

CLOSED = -1
# Waking a thread takes as long as a small step, so a lock is tried this often before going to sleep on it.
N_TRIES = 20_000

_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.uintp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.uintp))


def _from_python(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((f"PyThread_{name}_lock", ctypes.pythonapi))


class Handover(NamedTuple):
    offered: int  # a lock that is free while an offer is open; whoever takes it does the work
    finished: int  # a lock that is free once the other thread has done it
    task: Array  # (1,) int64
    result: Array  # (1,) float64


def create_handover() -> Handover:
    allocate = _from_python("allocate", c_void_p)
    handover = Handover(allocate(), allocate(), np.zeros(1, np.int64), np.zeros(1))
    for lock in (handover.offered, handover.finished):
        _from_python("acquire", c_int, c_void_p, c_int)(lock, 0)
        weakref.finalize(handover.task, _from_python("free", None, c_void_p), lock)
    return handover


def close(handover: Handover) -> None:
    """Make `next_task` give CLOSED, once. No offer may be open."""
    handover.task[0] = CLOSED
    _from_python("release", None, c_void_p)(handover.offered)


@compiled
def offer(handover: Handover, task: int) -> None:
    handover.task[0] = task
    _release(handover.offered)


@compiled
def take_back(handover: Handover) -> bool:
    """Whether the offer was still open. If not, this waits until its result is there."""
    if _acquire(handover.offered, 0):
        return True
    wait(handover.finished)
    return False


@compiled
def next_task(handover: Handover) -> int:
    wait(handover.offered)
    return int(handover.task[0])


@compiled
def finish(handover: Handover, result: float) -> None:
    handover.result[0] = result
    _release(handover.finished)


@compiled
def wait(lock: int) -> None:
    for _ in range(N_TRIES):
        if _acquire(lock, 0):
            return
    _acquire(lock, 1)
