"""How numba compiles this package."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from tercet.trainers import coefficients, contract, losses

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only liberty: the other fast-math flags would hide the NaN that shows divergence.
OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCES += [Path(inspect.getfile(module)) for module in (coefficients, contract, losses)]
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def compiled(function: Function) -> Function:
    """Let kernels call this function. Python's own calls of it stay as they are."""
    register_jitable(**OPTIONS)(function)
    return function


def kernel(function: Function) -> Function:
    """Compile this function for Python to call. It releases the GIL, and is kept on disk if any folder allows that."""
    # numba notices changes only in a kernel's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_DIGEST:x}"
    try:
        dispatcher = numba.njit(function, nogil=True, cache=True, **OPTIONS)
    except RuntimeError:
        return cast(Function, numba.njit(function, nogil=True, **OPTIONS))

    def call(*arguments: Any) -> Any:
        try:
            return dispatcher(*arguments)
        except (EOFError, UnpicklingError):
            # A cache file was cut short. With nothing compiled yet, `recompile` only empties the cache's index.
            numba.njit(function, cache=True).recompile()
            return dispatcher(*arguments)

    return cast(Function, call)
