"""Imports what the user names, and shows an error in it as theirs."""

import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tercet.errors import ConfigError, TercetError
from tercet.machine import is_out_of_memory
from tercet.trainers.frameworks import quieten_tensorflow

Factory = Callable[..., Any]

# What the user has asked this process to import, by name. A saved folder may refer to these, and adds none.
IMPORTED: dict[str, Factory] = {}
_NOT_THE_USERS = ("tercet", "contextlib", "importlib", "pkgutil", "torch", "keras", "tensorflow")


class UserCodeError(ConfigError):
    """The user's model, loss, metric or callback raised an exception. The message ends with their traceback."""


def import_class(name: str, folders: Sequence[str] = ()) -> Factory:
    """A class or a function. Only for a name that the user gave."""
    if "." not in name:
        raise ConfigError(f"Name {name!r} with its module, such as mymodels.{name}.")
    make_importable(folders)
    quieten_tensorflow()
    with blamed_on(f"Importing {name}"):
        module, _, attribute = name.rpartition(".")
        IMPORTED[name] = getattr(pkgutil.resolve_name(module), attribute)
    if not callable(IMPORTED[name]):
        raise ConfigError(f"{name} is neither a class nor a function.")
    return IMPORTED[name]


def import_path(function: Factory) -> str:
    """The name by which `import_class` finds it."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    if getattr(sys.modules.get(module), name, None) is not function:
        raise ConfigError(f"{function!r} cannot be imported by its name. Define it with def, at the top of a module.")
    return f"{module}.{name}"


def make_importable(folders: Sequence[str]) -> None:
    """A user's module may lie in a config folder, beside it, or in the working directory."""
    places = [place for folder in map(Path, folders) for place in (folder.resolve(), folder.resolve().parent)]
    sys.path += [place for place in dict.fromkeys(map(str, [*places, Path.cwd()])) if place not in sys.path]


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, TercetError) or is_out_of_memory(error):
            raise
        raise UserCodeError(f"{name} failed: {type(error).__name__}: {error}{_users_traceback(error)}") from error


def _users_traceback(error: Exception) -> str:
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS
    ]
    lines = "".join(traceback.StackSummary.extract(iter(frames)).format()).rstrip()
    return f"\nTraceback (most recent call last):\n{lines}" if frames else ""
