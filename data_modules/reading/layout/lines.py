"""Where the table is among the lines of a file or sheet: titles, the header, units, and notes below the data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise, zip_longest
from statistics import median_high
from typing import Any

from tercet.data_modules.reading.arrays import as_text
from tercet.data_modules.reading.layout.shapes import MISSING, WORD, Row, filled, is_value, shape_of, usual_shape
from tercet.data_modules.reading.source import ReadRequest
from tercet.data_modules.table import fold
from tercet.errors import DataError

HEAD_ROWS = 200
FOOT_ROWS = 50
_REMARK = re.compile(
    r"#(?![\w/]+[!?]?$)|//|```|\*+ ?\w+ |©|(sources?|notes?|quelle|fuente|fonte|출처|자료|주) ?[:)]", re.I
)
_UNIT = re.compile(
    r"(?i).*[%°℃²³µ$€£¥₩].*|\w+/\w+|[kcm]?[mglsw]|h|min|kwh|k?pa|usd|eur|krw|years?|days?|[천만]?[원명개]"
)


@dataclass(frozen=True)
class Layout:
    has_header: bool
    first: int  # the position of the first row of data
    names: list[str]
    body: list[Row]  # the first rows of data
    shapes: list[str]
    skipped: Counter[str]

    @property
    def note(self) -> str | None:
        return None if self.has_header else "There is no header, so the columns are named 0, 1, ..."

    def reason_to_skip(self, row: Sequence[Any], keep_empty_rows: bool) -> str | None:
        """Why a row amid the data is none."""
        first = str(row[0]).strip().lstrip("\ufeff") if row else ""
        if not first and not any(str(cell).strip() for cell in row):
            is_row = keep_empty_rows and (len(row) > 1 or len(self.names) == 1)
            return None if is_row else "empty"
        if self.has_header and first == self.names[0].strip() and len(row) > 1:
            return "repeated header" if list(map(as_text, row[1:])) == self.names[1:] else None
        # Padded to full width, a line that starts with # could be data, such as the name "#1 Burger".
        return "comment" if first[:1] == "#" and len(row) < len(self.names) and _REMARK.match(first) else None

    def count_footer(self, rows: Sequence[Row], keep_empty_rows: bool) -> Counter[str]:
        """How many of the last rows are no data, by reason."""
        reasons: list[str] = []
        for position in reversed(range(len(rows))):
            if not filled(rows[position]):
                reasons.append("empty")
            elif self._is_note(rows[position], self._follows_gap(rows[max(0, position - 5) : position])):
                reasons.append("footer")
            else:
                break
        if keep_empty_rows and "footer" not in reasons:  # bare separators are rows to predict, blank lines are not
            return Counter(empty=next((n for n, row in enumerate(reversed(rows)) if row), len(rows)))
        return Counter(reasons)

    def _follows_gap(self, above: Sequence[Row]) -> bool:
        """Whether an empty row is nearer than any row with a number or a date beside other cells."""
        for cells in map(filled, reversed(above)):
            if not cells or (len(cells) > 1 and any(is_value(shape_of(cell)) for cell in cells)):
                return not cells
        return False

    def _is_note(self, row: Row, after_gap: bool) -> bool:
        cells = filled(row)
        column = min(next(position for position, cell in enumerate(row) if cell.strip()), len(self.shapes) - 1)
        is_short = len(row) < len(self.names)
        others = [other[column] for other in self.body if len(filled(other)) > 1 and column < len(other)]
        if _REMARK.match(cells[0]) or (cells[0].endswith(":") and after_gap):
            is_alike = any(other[:1] == cells[0][:1] for other in others if other.strip() != cells[0])
            return is_short or (not is_alike and len(cells) <= max(1, min(2, len(self.names) - 1)))
        shape = shape_of(cells[0])
        is_prose = shape == WORD or (shape.startswith("number ") and shape != self.shapes[column])  # "(20 rows)"
        if len(self.names) == 1 or not is_prose or not any(map(str.isalpha, cells[0])):
            return False
        if len(cells) > 1:  # a sentence whose commas split it
            return is_short and all(shape_of(cell) == WORD for cell in cells) and (after_gap or row[1][:1] == " ")
        if cells[0] in others and not is_short:  # a row with nothing but its category
            return False
        n_words = len(cells[0].split())
        if is_value(self.shapes[column]):
            return is_short or after_gap or n_words > 1
        longest = max((len(other.split()) for other in others), default=99)
        return (is_short and after_gap) or n_words > max(longest, 1 if is_short or after_gap else 3)


def find_layout(rows: list[Row], request: ReadRequest, label: str, forced_header: int | None) -> Layout:
    """`rows` are the first of the file. `forced_header` is the position of the header, if the user gave its line."""
    used = [position for position, row in enumerate(rows) if filled(row)]
    if not used:
        raise DataError(f"{label} is empty.")
    if forced_header is not None and forced_header not in used:
        raise DataError(f"data.header: {label} has no names on line {request.header_line}.")
    head = _Head(rows, used, request)
    top = head.top() if forced_header is None else forced_header
    wanted = request.options.header
    has_header = head.is_header(top) if wanted is None else bool(wanted)
    first = head.after_labels(top) if has_header else top
    body = [row for row in rows[first:] if filled(row) and not (has_header and row == rows[top])]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    names = rows[top] if has_header else [str(position) for position in range(max(width, len(rows[top])))]
    if names[:1] == ["#"] and len(names) == width + 1:  # as NumPy writes a header
        names = names[1:]
    skipped = Counter(
        "empty" if not filled(row) else "title" if position < top else "label"
        for position, row in enumerate(rows[:first])
        if position != top
    )
    shapes = [usual_shape(row[column] for row in body if column < len(row)) for column in range(len(names))]
    return Layout(has_header, first, names, body, shapes, skipped)


class _Head:
    """The first rows, and what the columns look like once the data has begun."""

    def __init__(self, rows: list[Row], used: list[int], request: ReadRequest) -> None:
        self.rows, self.keep_empty_rows = rows, request.keep_empty_rows
        self.expected = {fold(name) for name in request.expect if not (name.isdecimal() and int(name) < 1000)}
        self.is_positional = bool(request.expect) and request.keep_empty_rows and not self.expected
        self.used = [position for position in used if not self._is_comment(position, used)] or used
        usual = median_high(len(filled(rows[position])) for position in self.used[len(self.used) // 3 :])
        self.full = [position for position in self.used if 2 * len(filled(rows[position])) > usual]
        if median_high(len(rows[position]) for position in self.used) > 1:  # a title has no separator
            self.full = [position for position in self.full if len(rows[position]) > 1] or self.full
        later = [rows[position] for position in self.used[max(1, len(self.used) // 3) :]]
        self.columns = [[cell.strip() for cell in column] for column in zip_longest(*later, fillvalue="")]
        self.shapes = [usual_shape(column) for column in self.columns]

    def _is_comment(self, position: int, used: list[int]) -> bool:
        row, later = self.rows[position], self.rows[used[len(used) * 2 // 3]]
        is_sole = len(filled(row)) == 1 and not _REMARK.match(later[0]) and len(filled(row)[0]) > 1
        return bool(_REMARK.match(row[0])) and row[0] != "#" and (len(row) != len(later) or is_sole)

    def _n_expected(self, position: int) -> int:
        return len(self.expected.intersection(map(fold, self.rows[position]))) if self.expected else 0

    def _n_names(self, position: int) -> int:
        return len(set(filled(self.rows[position])))

    def _above_values(self, position: int) -> list[tuple[int, str]]:
        """The row's filled cells in the columns of numbers and dates."""
        cells = zip(self.rows[position], self.shapes, strict=False)
        return [(n, cell) for n, (cell, shape) in enumerate(cells) if is_value(shape) and shape_of(cell) != MISSING]

    def _is_alien(self, column: int, cell: str) -> bool:
        return not self.shapes[column].startswith(shape_of(cell))

    def _recurring(self, position: int) -> list[bool]:
        """For each of the row's cells in a column of words, whether other rows have it too."""
        row = self.rows[position]
        others = [self.rows[other] for other in self.used if other > position and self.rows[other] != row]
        return [
            any(other[n : n + 1] == [cell] for other in others)
            for n, (cell, shape) in enumerate(zip(row, self.shapes, strict=False))
            if shape == WORD and cell.strip()
        ]

    def _names_values(self, position: int) -> bool:
        """Whether the row has names, or years, above the numbers and dates."""
        cells = self._above_values(position)
        alike = [(column, cell) for column, cell in cells if not self._is_alien(column, cell)]
        return bool(cells) and (not alike or self._are_numbered_names(alike, len(alike) < len(cells)))

    def _are_numbered_names(self, cells: list[tuple[int, str]], beside_words: bool) -> bool:
        try:
            numbers = [float(cell) for _, cell in cells]
        except ValueError:
            return False
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        if not (all(step > 0 for step in steps) or all(step < 0 for step in steps)):
            return False
        is_whole = all(cell.strip().isdigit() for _, cell in cells)
        column = [cell for cell in self.columns[cells[0][0]] if shape_of(cell) != MISSING]
        if is_whole and all(1700 <= number <= 2100 for number in numbers):
            n_alike = sum(bool(re.fullmatch(r"[12]\d{3}", cell)) for cell in column)
            return 2 * n_alike < len(column) or (len(numbers) > 2 and len(steps) == 1)
        if is_whole and steps == {1} and numbers[0] in (0, 1):  # what pandas writes for columns without names
            return len(numbers) > 4 or (numbers[0] == 0 and not any(cell.isdigit() for cell in column))
        return beside_words and len(numbers) > 3

    def top(self) -> int:
        """The header, or the first row of a table without one."""
        best = max(self.used[:FOOT_ROWS], key=self._n_expected)
        if self._n_expected(best) > (0 if best in self.full or best == self.used[0] else 1):
            return best
        top = self.full[0]
        # A sparse row of data directly above is no title, nor is the header of mostly unnamed columns.
        while top - 1 in self.used and not self._names_values(top) and self._holds_data(top - 1, top):
            top -= 1
        seen_data = False
        for position in (later for later in self.used[:FOOT_ROWS] if later > top):
            is_names = position in self.full and self._names_values(position) and not any(self._recurring(position))
            if is_names and self.rows[position] != self.rows[top]:
                after_gap = not filled(self.rows[position - 1])
                is_details = all(len(filled(row)) <= 2 for row in self.rows[:position])  # such as "Year, 2020"
                gain = self._n_names(position) - self._n_names(top)
                is_title = (after_gap and is_details) or (self.rows[top][0].startswith("# ") and not seen_data)
                if (gain > 0 and (is_details or not seen_data)) or (gain == 0 and is_title):
                    top, seen_data = position, False
            else:
                seen_data |= any(not self._is_alien(*cell) for cell in self._above_values(position))
        return top

    def _holds_data(self, position: int, below: int) -> bool:
        cells = self._above_values(position)
        is_whole_row = len(self.rows[position]) == len(self.rows[below])
        return is_whole_row and bool(cells) and (len(filled(self.rows[position])) > 1 or not self._is_alien(*cells[0]))

    def is_header(self, position: int) -> bool:
        if self._n_expected(position) or self._names_values(position):
            return True
        if cells := self._above_values(position):
            return 2 * sum(self._is_alien(*cell) for cell in cells) >= len(cells) and not any(self._recurring(position))
        if not self.columns:
            return not any(is_value(shape_of(cell)) for cell in self.rows[position])
        recurring = self._recurring(position)
        return not self.is_positional and 2 * sum(recurring) <= len(recurring)

    def after_labels(self, header: int) -> int:
        """The first row of data: past a row of units, or a label for the first column."""
        position = header + 1
        while position < min(header + 4, len(self.rows) - 1) and self._is_label(position):
            position += 1
        return position

    def _is_label(self, position: int) -> bool:
        row = self.rows[position]
        cells = filled(row)
        below = [self.rows[later] for later in self.used[len(self.used) // 3 :] if later > position]
        columns = [[cell.strip() for cell in column] for column in zip_longest(*below, fillvalue="")]
        are_values = [is_value(usual_shape(column)) for column in columns]
        above_values = [cell.strip() for cell in compress(row, are_values)]
        if not cells or not above_values or any(self._recurring(position)):
            return False
        if all(re.fullmatch(r"[-=:]{3,}", cell) for cell in cells):
            return True
        if any(is_value(shape_of(cell)) for cell in cells):
            return False
        words = [cell for cell in above_values if shape_of(cell) == WORD]
        if any(re.fullmatch(r"[(\[].+[)\]]", word) for word in words):
            return True
        if not any(above_values):  # where other rows mark their gaps, a bare name heads the column of names
            later = [cell for column in compress(columns, are_values) for cell in column[:-1]]
            return all(later) and any(shape_of(cell) == MISSING for cell in later) and len(above_values) > 2
        names = [cell for cell, holds in zip(row, are_values, strict=False) if not holds and shape_of(cell) == WORD]
        # A row to predict may have only its categories right, or nothing, and must not vanish.
        if self.keep_empty_rows and (names or not words):
            return len(words) > 1 and any(map(_UNIT.fullmatch, words))
        return len(words) > 1 or (not names and len(columns) > 1 and bool(words or set(cells) == {"-"}))
