"""The command line. Nothing heavy is imported until a command needs it."""

import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from tercet.cli.parser import parse_arguments
from tercet.errors import BUG, InternalError, TercetError
from tercet.machine import DISK_FULL, address_limit, blame_machine
from tercet.progress import showing_progress, working
from tercet.terminal.text import notice, silence

INTERRUPTED = 130


def program() -> int:
    """`main` in a process of its own, where it may take liberties that save a fifth of a short run."""
    # Imports make hundreds of thousands of objects that are never garbage, and exit would walk them all again.
    gc.set_threshold(200_000)
    if address_limit():  # Arrow's own allocator reserves a gigabyte before it is needed
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if threads := os.environ.get("OMP_NUM_THREADS"):  # Apple's Accelerate reads only its own variable
        os.environ.setdefault("VECLIB_MAXIMUM_THREADS", threads)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # it ends a command as Ctrl-C does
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
        with showing_progress(), working("Reading"):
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
        if isinstance(error, OSError) and error.errno in DISK_FULL:  # or the exit would try the output again
            silence(sys.stdout)
        if message := blame_machine(error):
            notice(f"tercet: {message}")
            return TercetError.exit_status
        traceback.print_exc()
        notice(f"tercet: {BUG} Please report it with the traceback above.")
        return InternalError.exit_status
    return 0
