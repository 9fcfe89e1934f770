"""An array on disk reads like one in memory, and leaves no file behind."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tercet.data_modules import disk_array, memory, shards
from tercet.data_modules.disk_array import DiskArray, allocate
from tercet.data_modules.scanning import spans
from tercet.data_modules.shards import Shards
from tercet.errors import StorageError


@pytest.mark.parametrize("in_shards", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_any_rows_read_back_as_they_were_written(monkeypatch, in_shards, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(shards, "MAX_ROWS", 37)
    monkeypatch.setattr(disk_array, "MAPPED_BYTES", 100)
    x = random.random((random.integers(200, 900), random.integers(1, 9)), np.float32)
    stored = DiskArray(x.shape, x.dtype, in_shards)
    for span in reversed(list(spans(len(x), 53))):
        stored[span] = np.asfortranarray(x[span], np.float64)
    mask = random.random(len(x)) < 0.8
    for mine, theirs in [
        (stored, x),
        (stored.select(mask), x[mask]),
        (stored.select(mask).select(np.s_[::3]), x[mask][::3]),
    ]:
        assert mine.shape == theirs.shape
        for rows in (np.s_[:], np.s_[5:5], np.s_[7:9999], np.s_[1::4], random.integers(len(theirs), size=(3, 50))):
            assert_array_equal(mine[rows], theirs[rows], strict=True)


def test_each_shard_is_a_fair_sample_of_a_sorted_and_periodic_table(monkeypatch):
    monkeypatch.setattr(shards, "MAX_ROWS", 3000)
    divided = Shards(20_999, 1)
    by_shard = [divided.rows(shard) for shard in range(divided.count)]
    assert_array_equal(np.sort(np.concatenate(by_shard)), np.arange(20_999))
    for rows in by_shard:
        assert rows.mean() == pytest.approx(10_500, abs=10)
        assert np.bincount(rows % divided.count, minlength=divided.count).min() > 0.8 * len(rows) / divided.count
        assert_array_equal(np.diff(divided.places(rows)), 1)


def test_a_table_goes_to_a_file_without_a_name_only_if_there_is_no_room(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    assert isinstance(allocate((2**20, 8), "float32", memory.memory_limit(1000), True), np.ndarray)
    stored = allocate((2**20, 8), "float32", memory.memory_limit(0.1), True)
    assert isinstance(stored, DiskArray)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=10**9))
    with pytest.raises(StorageError, match=f"needs 4.0 GB of disk, but .*{tmp_path.name} has 1.0 GB free"):
        allocate((10**8, 10), "float32", memory.memory_limit(1), True)


def test_auto_keeps_within_the_limit_of_a_container(monkeypatch, tmp_path):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "some").write_text("400000000\n")
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / name for name in ("absent", "none", "some")])
    monkeypatch.setattr(memory, "_machine_memory", memory._machine_memory.__wrapped__)
    assert memory.memory_limit("auto") == 300_000_000
