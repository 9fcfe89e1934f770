"""What a single cell looks like, for the decisions that are made on a file's first rows."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from tercet.data_modules.reading.typing.dates import DATE
from tercet.data_modules.reading.typing.marks import MISSING_VALUE
from tercet.data_modules.reading.typing.numbers import NUMBER, is_sign, unit_of

Row = list[str]
MISSING, WORD = "missing", "word"
COMMENT_MARK = r" *(#+|%+|//+)"  # it may also start a name or a cell, such as #ff0000
COMMENT = re.compile(rf"{COMMENT_MARK}(\s|$)")
REMARK = re.compile(
    r"\s*(#(?![\w/]+[!?]?$)|//|```|\*+ ?\w+ |©|(sources?|notes?|quelle|fuente|fonte|출처|자료|주) ?[:)])", re.I
)


@functools.lru_cache(maxsize=4096)
def shape_of(cell: str) -> str:
    """`missing`, `word`, `date` or `number`; a number's unit is part of its shape: `number km`."""
    cell = unicodedata.normalize("NFKC", cell.strip())
    if cell.lower() in MISSING_VALUE:
        return MISSING
    if cell.lstrip("-").replace(".", "", 1).isdigit():
        return "number"
    if len(cell) > 60 or not any(map(str.isdigit, cell)):
        return "number" if cell.lower().lstrip("+-") in ("inf", "infinity") else WORD
    if number := re.match(NUMBER, cell):
        unit = unit_of(number["before"], number["after"])
        if not unit or is_sign(unit):
            return "number"
    return "date" if re.match(DATE, cell.lower()) else f"number {unit.strip()}" if number else WORD


def usual_shape(cells: Iterable[str]) -> str:
    """The shape of most filled cells. A column of mixed shapes is words."""
    counts = Counter(map(shape_of, cells))
    del counts[MISSING]
    if not counts:
        return MISSING
    shape, count = counts.most_common(1)[0]
    return shape if 2 * count > counts.total() else WORD


def is_value(shape: str) -> bool:
    return shape not in (MISSING, WORD)


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def has_marked_data(rows: list[Row]) -> bool:
    """Whether the first column holds cells such as "# 1" or "#tag", going by the numbers and dates beside them."""
    marked = (row for row in rows if row and row[0] != "#" and re.match(COMMENT_MARK, row[0]))
    return any(is_value(shape_of(cell)) for row in marked for cell in row[1:])
