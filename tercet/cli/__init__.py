"""The command line. Nothing heavy is imported until a command needs it."""

import importlib
import os
import sys
from collections.abc import Sequence

from tercet.cli.parser import parse_arguments
from tercet.errors import TercetError
from tercet.terminal.text import notice

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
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
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
