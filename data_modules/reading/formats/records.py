"""JSON Lines, and one JSON array of records."""

import json
from collections.abc import Iterator
from typing import Any

from tercet.data_modules.reading.arrays import from_objects
from tercet.data_modules.reading.formats.memory import Columns
from tercet.data_modules.reading.formats.text import TextFile
from tercet.data_modules.reading.limits import check_columns
from tercet.data_modules.reading.source import Source
from tercet.errors import DataError


def records_source(file: TextFile) -> Source:
    content = b"".join(block for block, _ in file.blocks())
    is_array = content.lstrip().startswith(b"[")
    if is_array:
        numbered, n_empty = list(enumerate(_loaded(content, file.label, 1), 1)), 0
    else:
        lines = content.splitlines()
        numbered = [(n, _loaded(line, file.label, n)) for n, line in enumerate(lines, 1) if line.strip()]
        n_empty = len(lines) - len(numbered)
    row_word = "record" if is_array else "line"
    records = []
    for number, record in numbered:
        if not isinstance(record, dict):
            raise DataError(f'{file.label}, {row_word} {number}: expected a record such as {{"x": 1, "y": 2}}.')
        records.append(dict(_flattened(record, "")))
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names:
        raise DataError(f"{file.label} is empty.")
    check_columns(len(names), file.label)
    columns = [from_objects([record.get(name) for record in records]) for name in names]
    source = Columns(file.label, names, columns, [number for number, _ in numbered])
    source.row_word, source.notes = row_word, file.notes
    source.skipped["empty"] = n_empty
    return source


def _loaded(text: bytes, label: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, fault = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too deep or too long")
        raise DataError(f"{label}, line {line}: not a whole JSON record ({fault}). Mend or remove it.") from None


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
