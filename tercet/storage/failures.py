"""Tells a bug from a mistake or a limit of the machine, and keeps the traceback in the run's folder."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tercet.errors import BUG, ConfigError, DivergedError, InternalError, StorageError, TercetError, in_one_line
from tercet.machine import blame_machine
from tercet.storage.folder import write_file, writing

TRACEBACK = "traceback.txt"


def keep_traceback(error: Exception, folder: Path) -> Exception:
    """Saves the traceback, and gives the error to raise: for a bug, one that says so."""
    if not isinstance(error, InternalError):  # its own traceback is kept already
        with suppress(StorageError):  # the disk may be what failed
            write_file(folder / TRACEBACK, "".join(traceback.format_exception(error)))
    if isinstance(error, TercetError) or blame_machine(error):
        return error
    bug = InternalError(f"{in_one_line(error).rstrip('.')}. {BUG} Please report it with {folder.name}/{TRACEBACK}.")
    bug.__cause__ = error
    return bug


@contextmanager
def keeping_traceback(folder: Path) -> Iterator[None]:
    """Around all the work on a folder. The traceback of an earlier attempt goes."""
    with writing(folder):
        (folder / TRACEBACK).unlink(missing_ok=True)
    try:
        yield
    except TercetError:
        raise
    except Exception as error:
        raise keep_traceback(error, folder)  # noqa: B904  a bug has its cause already


def message_of(error: Exception) -> str:
    """For an error that `keep_traceback` gave."""
    return str(error) if isinstance(error, TercetError) else blame_machine(error) or in_one_line(error)


def errors_of(result: Mapping[str, Any]) -> list[str]:
    """Those of a sweep's trials, or of a comparison's backends."""
    rows = {f"Trial {trial['trial']}": trial for trial in result.get("trials", ())} | result.get("backends", {})
    return [f"{name}: {row['error']}" for name, row in rows.items() if row.get("error")]


def check_finished(result: Mapping[str, Any]) -> None:
    """A sweep or a comparison in which nothing finished ends with its first error."""
    if result["status"] != "finished":
        message = errors_of(result)[0]
        if result["status"] == "diverged":
            raise DivergedError(message)
        raise InternalError(message) if BUG in message else ConfigError(message)
