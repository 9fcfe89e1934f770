"""Finding the files behind a path, opening them through their packing, and naming their faults."""

import bz2
import glob
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from tercet.data_modules.reading.limits import check_unpacked
from tercet.errors import DataError, suggest

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson"} | _WORKBOOK_SUFFIXES
_LOOSE_SUFFIXES = {
    ".txt",
    ".dat",
    ".data",
    ".tab",
    ".json",
    ".gz",
    ".zip",
}  # tables only in a folder that has no others
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


def files_of(source: str | Path) -> list[Path]:
    """The files behind a path, a folder or a glob, in natural order (2 before 10)."""
    path = Path(source).expanduser()
    with faults(path):
        if path.is_dir():
            found = _tables_among(path.iterdir()) or _tables_among(path.glob("[!._]*/**/*"))
            if not found:
                raise DataError(f"The folder {str(path)!r} holds no CSV, Parquet, Excel or other table file.")
        elif path.exists():
            return [path]
        else:
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207  Path.glob takes no absolute pattern
            found = [match for match in matches if match.is_file() and not match.name.startswith("~$")]
            if not found:
                beside = [file.name for file in _tables_among(path.parent.glob("*"))]
                raise DataError(f"No such file: {str(path)!r}. {suggest(path.name, beside) if beside else ''}".strip())
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `a.CSV.gz`."""
    return Path(re.sub(r"(\.\w+)\.(gz|bz2|xz|zip)$", r"\1", path.name.lower())).suffix


def _tables_among(paths: Iterator[Path]) -> list[Path]:
    return _likely_tables([path for path in paths if path.is_file()])


def _likely_tables(paths: list[Path]) -> list[Path]:
    shown = [path for path in paths if not path.name.startswith((".", "_", "~$"))]
    tables = [path for path in shown if suffix_of(path) in _TABLE_SUFFIXES]
    return tables or [path for path in shown if suffix_of(path) in _LOOSE_SUFFIXES]


@contextmanager
def faults(path: Path) -> Iterator[None]:
    """Turns what libraries raise on a damaged file into a DataError that names it."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise DataError(f"{str(path)!r} cannot be read: {error.strerror}.") from error
        raise DataError(f"{str(path)!r} is damaged or cut short: {str(error)[:200]!r}. Save it again.") from error


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzip, bzip2, xz or a zip of one table."""
    with faults(path), path.open("rb") as file:
        magic = file.peek(8)
        unpack = next((opener for start, opener in _UNPACKERS.items() if magic.startswith(start)), None)
        if unpack:
            with unpack(file) as stream:
                yield stream
        elif magic.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                is_workbook = not _WORKBOOK_PARTS.isdisjoint(archive.namelist())
                file.seek(0)
                yield file if is_workbook else _open_member(archive, path)
        else:
            yield file


def _open_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    members = {Path(member.filename): member for member in archive.infolist() if not member.is_dir()}
    tables = _likely_tables(list(members)) or list(members)
    if len(tables) != 1:
        raise DataError(f"{str(path)!r} holds {len(tables)} tables. Unpack it, and name one file or the folder.")
    check_unpacked(members[tables[0]].file_size, path)
    try:
        return archive.open(members[tables[0]])
    except RuntimeError as error:
        raise DataError(f"{str(path)!r} has a password or an unusual compression. Unpack it first.") from error


def seekable(path: Path) -> Path | io.BytesIO:
    """For formats that are read out of order: the path itself, or the content of a packed file."""
    with open_bytes(path) as stream:
        if isinstance(stream, io.BufferedReader):
            return path
        content = io.BytesIO()
        while piece := stream.read(1 << 24):
            content.write(piece)
            check_unpacked(content.tell(), path)
        content.seek(0)
        return content
