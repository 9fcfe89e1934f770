"""Splitting text into fields, and working out what separates them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from tercet.data_modules.reading.layout.shapes import COMMENT, WORD, Row, filled, is_value, shape_of
from tercet.data_modules.reading.limits import MAX_LINE_BYTES
from tercet.data_modules.table import fold
from tercet.errors import DataError

WHITESPACE = " "
_ONE_COLUMN = "\x1f"  # a separator that no text has
_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", WHITESPACE: "whitespace"}
_ALIASES = {name: separator for separator, name in _NAMES.items()} | {"\\t": "\t", "space": " ", "\\s+": " "}
_END = "\x1e"


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced_quotes: bool = False  # as in: 1, "a, b"

    @property
    def is_standard(self) -> bool:
        """Whether Arrow can split it."""
        return self.separator != WHITESPACE and self.separator.isascii() and not self.spaced_quotes

    @property
    def note(self) -> str | None:
        name = _NAMES.get(self.separator, repr(self.separator))
        return None if self.separator in (",", _ONE_COLUMN) else f"The separator is {name}."

    def records(self, text: str) -> Iterator[tuple[int, Row, bool]]:
        """Each record's count of lines, its fields, and whether its quotes are in order."""
        csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
        lines = io.StringIO(text, newline="").readlines()
        if self.separator == WHITESPACE:
            lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
        skip_spaces = self.spaced_quotes or self.separator == WHITESPACE
        reader = csv.reader(chain(lines, _END), delimiter=self.separator, skipinitialspace=skip_spaces)
        start = 0
        for row in reader:
            if start == len(lines):
                return
            n_lines = reader.line_num - start
            # A quote that is never closed takes in the end mark; two stray ones swallow the lines between them.
            is_sound = n_lines == 1 or (
                reader.line_num <= len(lines) and self._is_strict(lines[start : start + n_lines])
            )
            yield n_lines, row, is_sound
            start = reader.line_num

    def _is_strict(self, lines: list[str]) -> bool:
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True


def find_dialect(head: str, wanted: str | None, expected: set[str]) -> Dialect:
    """The user's separator, or the one that splits `head` best. `expected` are the folded names of known columns."""
    if wanted is not None:
        separator = _ALIASES.get(wanted.lower(), wanted)
        if len(separator) != 1 or separator in '"\r\n':
            raise DataError(f"data.separator must be one character, tab or whitespace, not {wanted!r}.")
        return _dialect(head, separator)
    lines = [line for line in re.split(r"\r\n?|\n", head, maxsplit=100)[:100] if line.strip()]
    if not lines or (fold(lines[0]) in expected and "\t" not in lines[0]) or _is_one_column_of_values(lines):
        return Dialect(_ONE_COLUMN)
    scores = {separator: _score(head, _dialect(head, separator)) for separator in _NAMES if separator in head}
    fitting = {separator: score for separator, score in scores.items() if score.fit}
    spaces = fitting.get(WHITESPACE)
    others = [score for separator, score in fitting.items() if separator != WHITESPACE]
    tabs = fitting.get("\t", _Score())
    if spaces and (tabs.width >= spaces.width or any(score.n_values >= spaces.n_values for score in others)):
        del fitting[WHITESPACE]  # spaces would only split phrases into words
    return _dialect(head, max(fitting, key=lambda separator: fitting[separator].fit, default=_ONE_COLUMN))


def _dialect(head: str, separator: str) -> Dialect:
    return Dialect(separator, spaced_quotes=f'{separator} "' in head)


def _is_one_column_of_values(lines: list[str]) -> bool:
    """A name above values such as 1,5 or 12 kg, whose commas and spaces separate nothing."""
    separators = [separator for separator in _NAMES if separator in lines[0].strip(" ")]
    if len(lines) == 1 or any(separator != WHITESPACE or WHITESPACE in lines[1] for separator in separators):
        return False
    return all(shape_of(line) != WORD for line in lines[1:])


class _Score(NamedTuple):
    fit: float = 0  # high if rows have equally many fields, and if these are clean numbers and dates
    n_values: int = 0
    width: int = 0


def _score(head: str, dialect: Dialect) -> _Score:
    rows = [row for _, row, _ in islice(dialect.records(head), 100) if filled(row) and not COMMENT.match(row[0])]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return _Score()
    width, n_rows = widths.most_common(1)[0]
    n_values = sum(is_value(shape_of(cell)) for row in rows if len(row) == width for cell in row[:30])
    # Titles and notes may outnumber a few rows, but a single column of text has a comma only here and there.
    if 2 * widths.total() <= len(rows) and (n_rows < 2 or not n_values or len(rows) > 30):
        return _Score()
    fitting = [position for position, row in enumerate(rows) if len(row) == width]
    n_holes = fitting[-1] - fitting[0] + 1 - n_rows  # titles and notes are not amid the rows
    fit = (n_rows + n_values / min(width, 30)) / (len(rows) + n_holes)
    if dialect.separator == WHITESPACE:  # spaces are also within names and sentences
        fit = fit - 0.3 if n_values and 2 * n_rows > len(rows) else 0
    return _Score(fit, n_values, width)
