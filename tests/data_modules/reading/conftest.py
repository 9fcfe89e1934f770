import pytest

from tercet.data_modules.reading import read_table
from tercet.data_modules.table import ReadOptions


@pytest.fixture
def read(tmp_path):
    def read(content, expect=None, keep_empty_rows=False, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options), expect, keep_empty_rows=keep_empty_rows)

    return read
