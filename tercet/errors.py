"""The exceptions that tercet raises on purpose. Each message names the cause and the fix."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tercet.machine import is_out_of_memory, memory_advice

BUG = "This is a bug in tercet."


class TercetError(Exception):
    """The base class of tercet's exceptions.

    Attributes
    ----------
    exit_status : int
        What the command line returns for this error.
    """

    exit_status = 2


class ConfigError(TercetError, ValueError):
    """A mistake in an argument or the config, or a backend or device that is not there."""


class DataError(TercetError, ValueError):
    """A table that cannot be read or trained on."""


class StorageError(TercetError):
    """A run folder, model or output file that is missing, damaged, in use or cannot be written."""


class DivergedError(TercetError):
    """The loss grew without bound. A smaller `optimizer.lr` usually helps."""

    exit_status = 3


class InternalError(TercetError):
    """A bug in tercet stopped a run. The message names the file in the run's folder that holds the traceback."""

    exit_status = 1


def in_one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


@contextmanager
def noting_bugs() -> Iterator[None]:
    """An unexpected exception keeps its type and its traceback, and gets a note that says whose fault it is."""
    try:
        yield
    except (TercetError, MemoryError, OSError, Warning):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError(memory_advice(error)) from error
        error.add_note(f"{BUG} Please report it with this traceback.")
        raise


def release_locals(error: BaseException) -> None:
    """A traceback keeps the variables of all its calls, and so an engine's memory. Afterwards it can still be shown."""
    if error.__context__:
        release_locals(error.__context__)
    traceback.clear_frames(error.__traceback__)


def nearest(name: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    return next((by_lower[alike] for alike in difflib.get_close_matches(name.lower(), by_lower, n=1)), None)


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists the valid ones."""
    choices = list(dict.fromkeys(choices))
    if alike := nearest(name, choices):
        return f"Did you mean {alike!r}?"
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"
