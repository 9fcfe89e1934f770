"""The sizes beyond which a file is refused, and the sizes in which tables are handled."""

from pathlib import Path

from tercet.errors import DataError

MAX_COLUMNS = 100_000
MAX_LINE_BYTES = 16_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
# An archive may unpack to any size, but past the allowance only at a ratio that real tables reach.
UNPACKED_ALLOWANCE = 200_000_000
MAX_UNPACK_RATIO = 200

KEPT_TEXT_BYTES = 500_000_000  # text files that parse to no more are parsed once, larger ones on every pass
KEPT_CHUNK_BYTES = 100_000_000  # of a table up to this size, the finished chunks are kept too
KEPT_FRACTION = 0.05  # the most of the memory limit that either may take
CHUNK_CELLS = 1_500_000
MIN_CHUNK_ROWS = 2_000


def chunk_rows(n_columns: int) -> int:
    return max(MIN_CHUNK_ROWS, CHUNK_CELLS // max(1, n_columns))


def check_columns(n_columns: int, label: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise DataError(f"{label} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_unpacked(n_bytes: int, path: Path) -> None:
    if n_bytes > UNPACKED_ALLOWANCE and n_bytes > MAX_UNPACK_RATIO * path.stat().st_size:
        raise DataError(
            f"{str(path)!r} unpacks to more than {UNPACKED_ALLOWANCE // 10**6} MB and {MAX_UNPACK_RATIO} times its "
            "own size, which is the limit. If it is a real table, unpack it first."
        )


class Allowance:
    """The memory that the files of one table may fill between them with parsed rows."""

    def __init__(self, memory_limit: int) -> None:
        self._left = min(KEPT_TEXT_BYTES, KEPT_FRACTION * memory_limit)

    @property
    def is_spent(self) -> bool:
        return self._left < 0

    def take(self, n_bytes: int) -> bool:
        self._left -= n_bytes
        return not self.is_spent
