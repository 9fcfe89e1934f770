"""A Parquet file that is too wide for the memory limit is read a few columns at a time."""

from support import text_table
from tercet.data_modules.reading import limits, read_table


def test_a_wide_file_gives_the_same_cells_under_a_low_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    monkeypatch.setattr(limits, "MIN_CHUNK_ROWS", 70)
    text_table().astype({"shop": "category"}).to_parquet(path := tmp_path / "table.parquet", row_group_size=110)
    plain, spooled = read_table(path), read_table(path, memory_limit=2 * 10**6)
    assert spooled.types == plain.types
    for mine, again, theirs in zip(spooled.cells(), spooled.cells(), plain.cells(), strict=True):
        assert mine.to_pylist() == again.to_pylist() == theirs.to_pylist()
    assert ["_spool" in vars(table._parts[0].source) for table in (plain, spooled)] == [False, True]
