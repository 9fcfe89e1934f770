"""Which lines of a file or sheet are rows of the table, and the reason to skip each of the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tercet.data_modules.reading.arrays import as_text
from tercet.data_modules.reading.layout.header import Head
from tercet.data_modules.reading.layout.shapes import (
    COMMENT,
    REMARK,
    WORD,
    Row,
    filled,
    has_marked_data,
    is_value,
    shape_of,
    usual_shape,
)
from tercet.data_modules.reading.source import ReadRequest
from tercet.errors import DataError

HEAD_ROWS = 200
FOOT_ROWS = 50


@dataclass(frozen=True)
class Layout:
    header: list[Row]  # its rows with trimmed cells, units included; none if the table has no header
    first: int  # the position of the first row of data
    names: list[str]
    body: list[Row]  # the first rows of data
    shapes: list[str]  # each column's usual shape
    skipped: Counter[str]
    marks_data: bool  # whether cells of the first column may start like a comment

    @property
    def note(self) -> str | None:
        return None if self.header else "There is no header, so the columns are named 0, 1, ..."

    def reason_to_skip(self, row: Sequence[Any], keep_empty_rows: bool) -> str | None:
        """The reason to skip this line amid the data, or None if it is data."""
        first = as_text(row[0]).strip().lstrip("\ufeff") if row else ""
        if not first and not any(str(cell).strip() for cell in row):
            is_row = keep_empty_rows and (len(row) > 1 or len(self.names) == 1)
            return None if is_row else "empty"
        for names in self.header:
            if first == names[0] and len(row) > 1 and [as_text(cell).strip() for cell in row[1:]] == names[1:]:
                return "repeated header"
        return "comment" if first[:1] == "#" and self._is_comment(list(map(as_text, row))) else None

    def _is_comment(self, row: Row) -> bool:
        if len(row) < len(self.names):
            return bool(REMARK.match(row[0]))
        if row[0] == "#" and (len(row) > len(self.names) or is_value(self.shapes[0])):  # split at its spaces
            return True
        # With enough fields it could be data, unless it lacks the numbers that the rows have.
        is_text = any(map(is_value, self.shapes)) and not has_marked_data([row])
        return is_text and not self.marks_data and bool(COMMENT.match(row[0]))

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
        """Whether an empty row separates this line from the data, whose rows hold numbers or dates."""
        for cells in map(filled, reversed(above)):
            if not cells or (len(cells) > 1 and any(is_value(shape_of(cell)) for cell in cells)):
                return not cells
        return False

    def _is_note(self, row: Row, after_gap: bool) -> bool:
        """Whether a line at the end is a remark or a sentence, unlike the cells above it."""
        cells = filled(row)
        column = min(next(position for position, cell in enumerate(row) if cell.strip()), len(self.shapes) - 1)
        is_short = len(row) < len(self.names)
        others = [other[column] for other in self.body if len(filled(other)) > 1 and column < len(other)]
        if REMARK.match(cells[0]) or (cells[0].endswith(":") and after_gap):
            alike = [other for other in set(others) - {row[column]} if other[:1] == cells[0][0]]
            is_alike = any(REMARK.match(other) or not other[0].isalnum() for other in alike)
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
    head = Head(rows, used, request)
    top = head.top() if forced_header is None else forced_header
    wanted = request.options.header
    has_header = head.is_header(top) if wanted is None else bool(wanted)
    first = head.after_labels(top) if has_header else top
    header = head.header_rows(top, first, forced_header is None) if has_header else []
    marks_data = has_marked_data(rows[first:])
    body = [row for row in rows[first:] if filled(row) and row not in header]
    body = [row for row in body if marks_data or not COMMENT.match(row[0])] or body
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    names = head.names(header, rows[top]) if header else list(map(str, range(max(width, len(rows[top])))))
    if names[:1] == ["#"] and len(names) == width + 1:  # as NumPy writes a header
        names = names[1:]
    skipped = Counter(
        "empty" if not filled(row) else "title" if position < top else "label"
        for position, row in enumerate(rows[:first])
        if position != top
    )
    shapes = [usual_shape(row[column] for row in body if column < len(row)) for column in range(len(names))]
    return Layout([[cell.strip() for cell in row] for row in header], first, names, body, shapes, skipped, marks_data)
