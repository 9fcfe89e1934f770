"""Numbers, tables and commands as plain text."""

import math
import os
import shlex
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from tercet.progress import progress_hidden

WIDTH = 110
MAX_CELL = 44
GROUPED_FROM = 10_000  # smaller numbers may be years
TINY = 1e-9


def visible(text: str) -> str:
    """Users' text must not steer the terminal, so control characters are spelt out. A wrapped name gets a space."""
    if text.isprintable():
        return text
    text = text.replace("\r\n", " ").replace("\n", " ")
    return "".join(repr(sign)[1:-1] if unicodedata.category(sign) in ("Cc", "Cf", "Cs") else sign for sign in text)


def say(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Prints at once. A reader that has gone, as in `tercet train | head`, must not stop the work."""
    stream = stream or sys.stdout
    try:
        with progress_hidden():
            print(text, file=stream, end=end, flush=True)
    except BrokenPipeError:
        silence(stream)


def silence(stream: TextIO) -> None:
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def notice(message: str) -> None:
    say("", end="")  # results come before the notices about them
    say("\n".join(map(visible, message.split("\n"))), sys.stderr)


def number(value: Any, digits: int = 6) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= GROUPED_FROM else f"{value:.0f}"
    if abs(value) < TINY:
        digits = min(digits, 3)
    return format(value, f"{',' if abs(value) >= GROUPED_FROM else ''}.{digits}g")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    left: Sequence[int] = (0,),
    digits: int = 6,
    whole: Sequence[int] = (),
) -> str:
    """The `left` columns are aligned to the left, the others to the right. The `whole` ones are never shortened."""
    texts = ([visible(number(cell, digits)) for cell in row] for row in (header, *rows))
    cells = [[text if place in whole else _shortened(text) for place, text in enumerate(row)] for row in texts]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        padding = " " * (widths[place] - _width(cell))
        return cell + padding if place in left else padding + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells)


def labelled(label: str, text: str) -> str:
    indent = f"{label:<13}"
    width = min(WIDTH, max(60, shutil.get_terminal_size((WIDTH, 0)).columns)) - len(indent)
    lines = textwrap.wrap(visible(text), width, break_long_words=False, break_on_hyphens=False)
    return indent + f"\n{' ' * len(indent)}".join(lines)


def command(program: str, *arguments: str | Path) -> str:
    """As the user can type it, also when the program's environment is not active."""
    if not shutil.which(program) and (beside := Path(sys.executable).with_name(program)).exists():
        program = min(str(beside), os.path.relpath(beside), key=len)
    return visible(shlex.join([program, *map(str, arguments)]))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(sign) else 1 + (unicodedata.east_asian_width(sign) in "WF") for sign in text)


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CELL else f"{text[: MAX_CELL - 13]}…{text[-12:]}"
