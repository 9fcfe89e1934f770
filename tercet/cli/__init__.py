"""The command line. Nothing heavy is imported until a command needs it."""

import errno
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import tercet.process
from tercet.cli.parser import parse_arguments
from tercet.errors import TercetError
from tercet.terminal.text import notice, silence

INTERRUPTED = 130


def program() -> int:
    """`main` in a process of its own, where it may take liberties that save a fifth of a short run."""
    # Imports make hundreds of thousands of objects that are never garbage, and exit would walk them all again.
    gc.set_threshold(200_000)
    tercet.process.hidden_from_keras = ("matplotlib", "sklearn", "scipy.signal")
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
    except MemoryError:
        notice("tercet: Out of memory. Use fewer rows or columns, a smaller model or a smaller trainer.batch_size.")
        return TercetError.exit_status
    except KeyboardInterrupt:
        notice("tercet: Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # as in `tercet predict ... | head`
        silence(sys.stdout)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        silence(sys.stdout)
        notice(f"tercet: The output could not be written: {error.strerror}.")
        return TercetError.exit_status
    return 0
