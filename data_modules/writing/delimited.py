"""CSV that a spreadsheet opens as it is, with no cell taken for a formula."""

import codecs
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, bytes_of, from_numpy, from_strings, matches, to_strings
from tercet.data_modules.reading.typing.numbers import NUMBER
from tercet.data_modules.threads import in_threads

_CSV_ROWS = 25_000  # formatted at a time


def print_csv(batches: Iterable[pa.Table]) -> None:
    sys.stdout.flush()
    for piece in _csv_pieces(batches):
        if hasattr(sys.stdout, "buffer"):  # UTF-8 in any locale; a notebook's stream takes only text
            sys.stdout.buffer.write(piece)
        else:
            sys.stdout.write(piece.decode())
    sys.stdout.flush()


def write_csv(batches: Iterable[pa.Table], path: Path) -> None:
    """Excel needs a byte order mark to see UTF-8. Other programs trip over it, so plain ASCII goes without."""
    is_ascii = True
    with path.open("w+b") as file:
        for piece in _csv_pieces(batches):
            if is_ascii and not piece.isascii():
                is_ascii = False
                with tempfile.TemporaryFile(dir=path.parent) as earlier:
                    file.seek(0)
                    shutil.copyfileobj(file, earlier)
                    file.seek(0)
                    earlier.seek(0)
                    file.write(codecs.BOM_UTF8)
                    shutil.copyfileobj(earlier, file)
            file.write(piece)


def _csv_pieces(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    """Arrow's own writer quotes every text, and so every number of a CSV input."""
    for number, table in enumerate(batches):
        if number == 0:
            yield (",".join(_csv_fields(from_strings(table.column_names)).to_pylist()) + "\n").encode()
        yield from in_threads(_csv_lines, table.to_batches(_CSV_ROWS))


def _csv_lines(batch: pa.RecordBatch) -> bytes:
    comma, line_end, nothing = from_strings([",", "\n", ""])
    lines = pc.binary_join_element_wise(*map(_csv_fields, batch.columns), comma, null_handling="replace")
    return _text_bytes(pc.binary_join_element_wise(lines, nothing, line_end))


def _text_bytes(texts: Arrow) -> bytes:
    """All texts, end to end."""
    data, offsets = bytes_of(texts)
    return data[offsets[0] : offsets[-1]].tobytes()


def _csv_fields(column: Arrow) -> Arrow:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), pa.nulls(len(column), pa.string()), column.cast(pa.string()))
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), pattern=r"\.0+(Z|[-+]\d+)?$", replacement=r"\1")
    texts = to_strings(column)
    content = _text_bytes(texts)
    if any(sign in content for sign in b"=+-@\t\r"):
        texts = _defused(texts)
    if any(sign in content for sign in b'",\r\n'):
        texts = pc.replace_substring(texts, pattern='"', replacement='""')
        texts = pc.replace_substring_regex(texts, pattern=r'(?s)^.*[",\r\n].*$', replacement=r'"\0"')
    return texts


def _defused(texts: Arrow) -> Arrow:
    """With an apostrophe before what a spreadsheet would run as a formula. Numbers and bare signs are harmless."""
    is_formula = matches(texts, r"^\s*[-+=@]")
    if is_formula.any():
        is_formula = is_formula & ~matches(pc.utf8_trim_whitespace(texts), f"{NUMBER}|^[-+]+$")
    if not is_formula.any():
        return texts
    return pc.if_else(from_numpy(is_formula), pc.utf8_replace_slice(texts, start=0, stop=0, replacement="'"), texts)
