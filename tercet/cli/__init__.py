"""The command line. Nothing heavy is imported until a command needs it."""

import errno
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tercet.cli.parser import parse_arguments
from tercet.errors import TercetError
from tercet.terminal.text import notice, silence

INTERRUPTED = 130


def program() -> int:
    """`main` in a process of its own, where it may take liberties that save a fifth of a short run."""
    # Imports make hundreds of thousands of objects that are never garbage, and exit would walk them all again.
    gc.set_threshold(200_000)
    if _address_limit():  # Arrow's own allocator reserves a gigabyte before it is needed
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # started with the stream closed
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a column's name may not fit the locale's encoding
            stream.reconfigure(errors="backslashreplace")
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        getattr(importlib.import_module(f"tercet.cli.{arguments.module}"), arguments.command)(arguments)
        sys.stdout.flush()
    except TercetError as error:
        notice(f"tercet: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        notice("tercet: Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # as in `tercet predict ... | head`
        silence(sys.stdout)
    except Exception as error:
        if not (message := _blame_machine(error)):
            raise
        notice(f"tercet: {message}")
        return TercetError.exit_status
    return 0


def _blame_machine(error: Exception) -> str | None:
    """What to tell the user, unless the error may be a fault of tercet's."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        silence(sys.stdout)
        return f"The output could not be written: {error.strerror}."
    if isinstance(error, PermissionError):
        return f"Cannot use {error.filename}: {error.strerror}."
    if limit := _address_limit():  # libraries then fail in many ways: to load, to start a thread, to allocate
        return (
            f"Out of memory, it seems ({type(error).__name__}: {str(error)[:100]}). "
            f"This process may use {limit / 1e9:.1f} GB of address space; raise that with ulimit -v."
        )
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, a smaller model or a smaller trainer.batch_size."
    return None


def _address_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit
