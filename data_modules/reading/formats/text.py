"""A text file as blocks of whole records in UTF-8."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tercet.data_modules.reading.formats.files import open_bytes
from tercet.data_modules.reading.limits import MAX_LINE_BYTES, check_unpacked
from tercet.errors import DataError

BLOCK_BYTES = 8_000_000
_ENCODINGS = ["utf-8", "utf-16", "cp949", "cp1252"]  # with more to choose from, cp1252 is often missed


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.label = path, repr(str(path))
        self.encoding = encoding  # stays None as long as the file is plain ASCII
        self._is_given = bool(encoding)
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "ascii")
        except LookupError:
            raise DataError(f"data.encoding: {encoding!r} is no encoding. Try utf-8, cp1252 or cp949.") from None

    @property
    def notes(self) -> list[str]:
        """UTF-8 and UTF-16 can be told for sure. Any other encoding is a guess."""
        if self._is_given or self.encoding not in ("cp949", "cp1252"):
            return []
        return [f"The encoding was guessed to be {self.encoding}. If words look wrong, set data.encoding."]

    def blocks(self) -> Iterator[tuple[bytes, bool]]:
        """Each block, and whether it is the last. A short last piece joins the one before, to keep a footer whole."""
        pieces = self._pieces()
        block = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        for piece in pieces:
            if len(piece) > BLOCK_BYTES // 8:
                end = _end_of_records(block)
                if end:
                    yield block[:end], False
                block = block[end:]
            block += piece
            self._check_line(block)
        yield block, True

    def _check_line(self, block: bytes) -> None:
        if len(block) > MAX_LINE_BYTES and all(block.find(end, 0, MAX_LINE_BYTES) < 0 for end in (b"\n", b"\r")):
            raise DataError(f"{self.label} has a line longer than the limit of {MAX_LINE_BYTES // 10**6} MB.")

    def _pieces(self) -> Iterator[bytes]:
        decoder, offset = None, 0
        with open_bytes(self.path) as stream:
            try:
                while piece := stream.read(BLOCK_BYTES):
                    check_unpacked(offset + len(piece), self.path)
                    if not self.encoding and not piece.isascii():
                        self.encoding = self._encoding_of(piece)
                    if self.encoding:
                        decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    yield decoder.decode(piece).encode() if decoder else piece
                    offset += len(piece)
                if decoder:
                    decoder.decode(b"", final=True)
            except UnicodeError as error:
                raise DataError(
                    f"{self.label} is not {self.encoding} text near byte {offset + getattr(error, 'start', 0):,}. "
                    "It is damaged, or needs another data.encoding."
                ) from None

    def _encoding_of(self, piece: bytes) -> str:
        from chardet import detect

        guess = detect(
            piece, max_bytes=len(piece), include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
        )
        if guess["encoding"] is None:
            raise DataError(f"{self.label} is binary, or text in an unusual encoding that data.encoding must name.")
        return guess["encoding"]


def _end_of_records(block: bytes) -> int:
    """The place after the last line end that is outside quotes."""
    line_end = b"\n" if b"\n" in block else b"\r"
    last = end = block.rfind(line_end, 0, -1) + 1
    while end and b'"' in block and count_byte(memoryview(block)[:end], '"') % 2:
        end = block.rfind(line_end, 0, block.rfind(b'"', 0, end)) + 1
        if last - end > BLOCK_BYTES // 8:  # no quoted cell is so long, so it was an inch sign
            return last
    return end or last


def count_byte(data: memoryview, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
