"""Which of a file's first rows are the header, and the names that they give the columns."""

import re
from collections import Counter
from itertools import accumulate, compress, pairwise, zip_longest
from statistics import median_high

from tercet.data_modules.reading.layout.shapes import (
    COMMENT,
    COMMENT_MARK,
    MISSING,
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
from tercet.data_modules.table import fold

MAX_TITLE_ROWS = 50
_UNIT = re.compile(
    r"(?i).*[%°℃²³µ$€£¥₩].*|\w+/\w+|[kcm]?[mglsw]|h|min|kwh|k?pa|usd|eur|krw|years?|days?|[천만]?[원명개]"
)
_SURVEY_LABEL = re.compile(r'(?i)(open-ended )?response$|\{"ImportId"|.+\?( - .*)?$')
_YEAR = re.compile(r"[12]\d{3}")


class Head:
    """The first rows, and what the columns look like once the data has begun."""

    def __init__(self, rows: list[Row], used: list[int], request: ReadRequest) -> None:
        self.rows, self.keep_empty_rows = rows, request.keep_empty_rows
        self.expected = {fold(name) for name in request.expect if not (name.isdecimal() and int(name) < 1000)}
        self.is_positional = bool(request.expect) and request.keep_empty_rows and not self.expected
        comments = {position for position in _comments(rows, used) if not self._n_expected(rows[position][:1])}
        self.used = [position for position in used if position not in comments] or used
        usual = median_high(len(filled(rows[position])) for position in self.used[len(self.used) // 3 :])
        self.full = [position for position in self.used if 2 * len(filled(rows[position])) > usual]
        if median_high(len(rows[position]) for position in self.used) > 1:  # a title has no separator
            self.full = [position for position in self.full if len(rows[position]) > 1] or self.full
        later = [rows[position] for position in self.used[max(1, len(self.used) // 3) :]]
        self.columns = [[cell.strip() for cell in column] for column in zip_longest(*later, fillvalue="")]
        self.shapes = [usual_shape(column) for column in self.columns]

    def _n_expected(self, names: Row) -> int:
        return len(self.expected.intersection(map(fold, names))) if self.expected else 0

    def _above_values(self, position: int) -> list[tuple[int, str]]:
        """The row's filled cells in the columns of numbers and dates."""
        cells = zip(self.rows[position], self.shapes, strict=False)
        return [(n, cell) for n, (cell, shape) in enumerate(cells) if is_value(shape) and shape_of(cell) != MISSING]

    def _differs_in_shape(self, column: int, cell: str) -> bool:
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

    def _has_names_above_values(self, position: int) -> bool:
        """Whether the row has names, or years, above the numbers and dates."""
        cells = self._above_values(position)
        alike = [(column, cell) for column, cell in cells if not self._differs_in_shape(column, cell)]
        return bool(cells) and (not alike or self._are_numbered_names(alike, len(alike) < len(cells)))

    def _are_numbered_names(self, cells: list[tuple[int, str]], beside_words: bool) -> bool:
        """Whether these numbers are names: years, the positions 0, 1, ..., or a long sorted run beside words."""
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
            n_alike = sum(bool(_YEAR.fullmatch(cell)) for cell in column)
            return 2 * n_alike < len(column) or (len(numbers) > 2 and len(steps) == 1)
        if is_whole and steps == {1} and numbers[0] in (0, 1):  # what pandas writes for columns without names
            return len(numbers) > 4 or (numbers[0] == 0 and not any(cell.isdigit() for cell in column))
        return beside_words and len(numbers) > 3

    def top(self) -> int:
        """The header, or the first row of a table without one."""
        best = max(self.used[:MAX_TITLE_ROWS], key=lambda position: self._n_expected(self.rows[position]))
        if self._n_expected(self.rows[best]) > (0 if best in self.full or best == self.used[0] else 1):
            return best
        top = self.full[0]
        # A sparse row of data directly above is no title, nor is the header of mostly unnamed columns.
        while top - 1 in self.used and not self._has_names_above_values(top) and self._belongs_to_table(top - 1):
            top -= 1
        seen_data = False
        for position in (later for later in self.used[:MAX_TITLE_ROWS] if later > top):
            is_names = position in self.full and self._has_names_above_values(position)
            is_remark = COMMENT.match(self.rows[position][0]) and self._has_names_above_values(top)
            if is_names and not (is_remark or any(self._recurring(position)) or self.rows[position] == self.rows[top]):
                after_gap = not filled(self.rows[position - 1])
                is_details = all(len(filled(row)) <= 2 for row in self.rows[:position])  # such as "Year, 2020"
                gain = _n_names(self.rows[position]) - _n_names(self.rows[top]) + (self.rows[top][0] == "#")
                is_title = (after_gap and is_details) or (not seen_data and self._is_remark_above(top, position))
                if (gain > 0 and (is_details or not seen_data)) or (gain == 0 and is_title):
                    top, seen_data = position, False
            else:
                seen_data |= any(not self._differs_in_shape(*cell) for cell in self._above_values(position))
        return top

    def _is_remark_above(self, top: int, position: int) -> bool:
        """Whether the top row is a comment, or a sentence that a blank line parts from the row at `position`."""
        row = self.rows[top]
        return bool(COMMENT.match(row[0])) or (not filled(self.rows[position - 1]) and row[-1].rstrip().endswith("."))

    def _belongs_to_table(self, position: int) -> bool:
        """Whether a sparse row above the first full one is data or the header, and not a title."""
        row, cells, cells_below = self.rows[position], self._above_values(position), self._above_values(position + 1)
        if len(row) != len(self.rows[position + 1]):
            return False
        if cells and (len(filled(row)) > 1 or not self._differs_in_shape(*cells[0])):
            return True
        # Directly above the data, a single word names its column, and so does a phrase above one of two columns.
        is_name = not self.is_positional and (len(row) <= 2 * len(filled(row)) or len(row[0].split()) < 2)
        return is_name and bool(cells_below) and not any(self._differs_in_shape(*cell) for cell in cells_below)

    def is_header(self, position: int) -> bool:
        if self._n_expected(self.rows[position]) or self._has_names_above_values(position):
            return True
        if cells := self._above_values(position):
            n_different = sum(self._differs_in_shape(*cell) for cell in cells)
            return 2 * n_different >= len(cells) and not any(self._recurring(position))
        if not self.columns:
            return not any(is_value(shape_of(cell)) for cell in self.rows[position])
        recurring = self._recurring(position)
        return not self.is_positional and 2 * sum(recurring) <= len(recurring)

    def after_labels(self, top: int) -> int:
        """The first row of data: past further rows of names, a row of units, or a label for the first column."""
        position = max(range(top + 1, top + 4), key=lambda end: self._n_expected(_joined_names(self.rows[top:end], 0)))
        while position < min(top + 4, len(self.rows) - 1):
            if not (self._is_label(position) or self._continues_header(top, position)):
                break
            position += 1
        return position

    def header_rows(self, top: int, first: int, may_start_higher: bool) -> list[Row]:
        """The rows from `top` to the data, after any rows of group names directly above."""
        start = top
        while may_start_higher and start > top - 2 and start - 1 in self.used:
            row = self.rows[start - 1]
            if not filled(row[1:]) or len(row) > len(self.rows[top]):  # a title
                break
            start -= 1
        return [row for row in self.rows[start:first] if row is self.rows[top] or not COMMENT.match(" ".join(row))]

    def names(self, header: list[Row], top_row: Row) -> Row:
        """The names in the top row, completed from the header's other rows where they are blank or repeated."""
        main = header.index(top_row)
        pairs = zip(header[0], top_row, strict=False)
        if len(filled(header[0])) > 2 and any(above.strip() and not name.strip() for above, name in pairs):
            main = 0  # the questions of a survey above the names of their options
        joined = _joined_names(header, main)
        # A model knows the names that its table had in training.
        others = [top_row, *(_joined_names(header, n) for n in range(len(header))), *header]
        return max([max(top_row, joined, key=_n_names), *others], key=self._n_expected)

    def _continues_header(self, top: int, position: int) -> bool:
        """Whether the row names the columns of a group, or the options of a survey's question."""
        row, names = self.rows[position], _joined_names(self.rows[top:position], 0)
        groups = list(accumulate(names, lambda left, name: name or left, initial=""))[1:]
        sizes, repeats = Counter(filter(None, groups)), Counter(row)
        columns = zip_longest(*(self.rows[later] for later in self.used if later > position), fillvalue="")
        n_names = 0
        for cell, group, shape, column in zip(row, groups, self.shapes, columns, strict=False):
            if shape_of(cell) == MISSING:
                continue
            levels, is_grouped = Counter(filled(list(column))), sizes[group] > 1
            if is_value(shape) and shape.startswith(shape_of(cell)):  # a year, or the number of a trial
                is_year = bool(_YEAR.fullmatch(cell)) and not all(map(_YEAR.fullmatch, levels))
                is_name = is_grouped and (is_year or (repeats[cell] > 1 and not row[0].strip()))
            elif cell.strip() in levels:  # a ticked option is written as its name, and is blank otherwise
                is_name = is_grouped and len(levels) == 1 and levels.total() < len(column)
            elif (_SURVEY_LABEL.match(cell) and not any(map(_SURVEY_LABEL.match, column[1:]))) or (
                is_grouped and (is_value(shape) or len(column) > max(3, 2 * len(levels)))
            ):
                is_name = True
            else:  # free text, or a rare level
                continue
            if not is_name:
                return False
            n_names += 1
        return n_names > 1

    def _is_label(self, position: int) -> bool:
        """Whether the row holds units, a ruled line, or a heading for the first column."""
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


def _n_names(row: Row) -> int:
    return len(set(filled(row)))


def _joined_names(rows: list[Row], main: int) -> list[str]:
    """Each column's name in row `main` or a row above it. If that is blank or not unique, all its names together."""
    columns = [[cell.strip() for cell in column] for column in zip_longest(*rows, fillvalue="")]
    for left, column in pairwise(columns):
        # A group's name is written once, and stands for the blank cells to its right.
        n_blanks = next((n for n, cell in enumerate(column) if cell), 0)
        column[:n_blanks] = left[:n_blanks]
    counts = Counter((n, cell) for column in columns for n, cell in enumerate(column) if cell)
    return [
        next((column[n] for n in range(main, -1, -1) if counts[n, column[n]] == 1), None)
        or " ".join(filter(None, dict.fromkeys(column)))
        for column in columns
    ]


def _comments(rows: list[Row], used: list[int]) -> set[int]:
    """A marked line can be data or the header only if it has the table's width, and is not amid a block of comments."""
    n_marked = next((n for n, position in enumerate(used) if not re.match(COMMENT_MARK, rows[position][0])), 0)
    later = rows[used[(n_marked + 2 * len(used)) // 3]]
    marks_data = has_marked_data([rows[position] for position in used[n_marked:]]) or bool(REMARK.match(later[0]))

    def is_comment(row: Row, below: Row) -> bool:
        n_fields = len(row) - (row[0] == "#" and len(row) != len(later))
        is_prose = (len(filled(row)) == 1 and row[0] != "#") or row[-1].endswith((".", ":"))
        is_inner = bool(COMMENT.match(row[0]) and COMMENT.match(below[0]))
        return n_fields != len(later) or ((is_prose or is_inner) and not marks_data)

    marked = {position for position in used if position < used[n_marked] or REMARK.match(rows[position][0])}
    comments = {at for at, below in pairwise([*used, used[-1]]) if at in marked and is_comment(rows[at], rows[below])}
    end_of_block = max(comments.intersection(used[:n_marked]), default=-1)
    return comments.union(range(end_of_block))
