"""What calamine does not read: the columns of an xlsx sheet that show percentages, and merged cells in ods."""

import re
import zipfile
from collections import Counter
from itertools import islice
from typing import IO
from xml.etree import ElementTree

_PERCENT_FORMATS = {"9", "10"}  # built into every workbook
_LITERAL = re.compile(r'"[^"]*"|\\.')
_N_ROWS = 200
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Range = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, as (row, column) from 0


def percent_columns(file: IO[bytes], sheet_name: str) -> set[int] | None:
    """Counted from A as 0, and going by most numbers in the first rows. None for other kinds of workbook."""
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        try:
            styles = _percent_styles(archive)
            return _columns_in(archive.open(_path_of(archive, sheet_name)), styles) if styles else set()
        except (KeyError, ElementTree.ParseError):
            return None


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in root.iterfind("{*}numFmts/*")}
    formats = _PERCENT_FORMATS | {key for key, code in codes.items() if "%" in _LITERAL.sub("", code)}
    return {str(n) for n, style in enumerate(root.iterfind("{*}cellXfs/*")) if style.get("numFmtId") in formats}


def _path_of(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    links = {sheet.get("name"): link for sheet in sheets for key, link in sheet.items() if key.endswith("}id")}
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {relation.get("Id"): relation.attrib["Target"] for relation in relations}
    path = paths[links[sheet_name]]
    return path[1:] if path.startswith("/") else f"xl/{path}"


def _columns_in(sheet: IO[bytes], styles: set[str]) -> set[int]:
    votes: Counter[int] = Counter()
    for row in islice((it for _, it in ElementTree.iterparse(sheet) if it.tag.endswith("}row")), _N_ROWS):
        for place, cell in enumerate(row):
            if cell.get("t", "n") == "n" and cell.findtext("{*}v"):
                letters = cell.get("r", "").rstrip("0123456789").encode()
                votes[column_number(letters) - 1 if letters else place] += 1 if cell.get("s") in styles else -1
    return {column for column, balance in votes.items() if balance >= 0}


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * int(26**place) for place, letter in enumerate(letters[::-1]))


def ods_merges(file: IO[bytes], sheet_name: str) -> list[Range]:
    def count(element: ElementTree.Element, key: str) -> int:
        return int(element.get(f"{_ODS}number-{key}", 1))

    content = zipfile.ZipFile(file).read("content.xml")
    sheets = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned=" in content else ()
    merges, top = [], 0
    for row in (row for it in sheets if it.get(f"{_ODS}name") == sheet_name for row in it.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            last = top + count(cell, "rows-spanned") - 1, left + count(cell, "columns-spanned") - 1
            merges += [((top, left), last)] if last != (top, left) else []
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return merges
