"""The exceptions that tercet raises on purpose. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable


class TercetError(Exception):
    """Base of the family. `exit_status` is what the command line returns for it."""

    exit_status = 2


class ConfigError(TercetError, ValueError):
    """A mistake in the command or the config, or a backend or device that is not there."""


class DataError(TercetError, ValueError):
    """A table that cannot be read or trained on."""


class StorageError(TercetError):
    """A run folder, model or output file that is missing, damaged or cannot be written."""


class DivergedError(TercetError):
    """The loss grew without bound."""

    exit_status = 3


def nearest(name: str, choices: Iterable[str]) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    return next((by_lower[alike] for alike in difflib.get_close_matches(name.lower(), by_lower, n=1)), None)


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists the valid ones."""
    choices = list(dict.fromkeys(choices))
    if alike := nearest(name, choices):
        return f"Did you mean {alike!r}?"
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"
