"""Choosing a file's reader by its content, because its suffix is often wrong."""

import re
from pathlib import Path

from tercet.data_modules.reading.formats.columnar import Feather, Parquet
from tercet.data_modules.reading.formats.delimited import Delimited
from tercet.data_modules.reading.formats.files import open_bytes, suffix_of
from tercet.data_modules.reading.formats.records import records_source
from tercet.data_modules.reading.formats.text import TextFile
from tercet.data_modules.reading.limits import Allowance
from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.errors import DataError


def file_source(path: Path, request: ReadRequest, allowance: Allowance) -> Source:
    if not path.is_file():
        raise DataError(f"{str(path)!r} is a pipe or a device, which can be read only once. Save it as a file first.")
    with open_bytes(path) as stream:
        start = stream.read(256)
    if start.startswith(b"PAR1\x15") or (start and suffix_of(path) in (".parquet", ".pq")):
        return Parquet(path, request)
    if start.startswith(b"ARROW1\0"):
        return Feather(path, request)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from tercet.data_modules.reading.formats.workbook import workbook_source  # calamine is slow to import

        return workbook_source(path, request)
    if re.match(rb"(?i)\W*(<!doctype html|<html|<\?xml|%PDF-)", start):
        raise DataError(f"{str(path)!r} is a web page or a document, not a table. Save it as CSV or xlsx.")
    text = TextFile(path, request.options.encoding)
    is_json = suffix_of(path) in (".json", ".jsonl", ".ndjson") or re.match(rb'\s*\[?\s*\{\s*"', start)
    return records_source(text) if is_json else Delimited(text, request, allowance)
