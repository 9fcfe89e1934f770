"""Finding the files behind a path."""

import pytest

from tercet.data_modules.reading import files_of
from tercet.errors import DataError


def test_paths_and_globs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a1.csv", "a[1].csv"):
        (tmp_path / name).touch()
    assert files_of("~/a[1].csv") == [tmp_path / "a[1].csv"]
    assert files_of("~/a?.csv") == [tmp_path / "a1.csv"]
    with pytest.raises(DataError, match=r"No such file.*Did you mean 'a1\.csv'"):
        files_of("~/a2.csv")
