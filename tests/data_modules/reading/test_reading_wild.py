"""Files found in the wild, read with no setting."""

import json

import numpy as np
import pytest

from support import REAL_DATA, needs_real_data
from tercet.data_modules.reading import read_table
from tercet.data_modules.table import is_missing

WILD = REAL_DATA / "wild"
EXPECTED = json.loads((WILD / "expected.json").read_text(encoding="utf-8")) if WILD.is_dir() else {}


@needs_real_data
@pytest.mark.parametrize("name", EXPECTED)
def test_wild_file_gives_its_rows_kinds_and_gaps(name):
    expected, table = EXPECTED[name], read_table(WILD / name)
    (chunk,) = table.chunks(list(table.types))

    assert table.n_rows == chunk.n_rows == expected["rows"]
    assert list(table.types) == [str(column).strip() for column in expected["columns"]]
    for role, kind in {"numeric": "number", "empty": "number", "categorical": "text", "date": "date"}.items():
        assert {table.types[str(column).strip()].kind for column in expected[role]} <= {kind}
    gaps = {column: int(is_missing(values).sum()) for column, values in chunk.columns.items()}
    assert {column: count for column, count in gaps.items() if count} == expected["missing"]
    target = chunk.columns[str(expected["target"]).strip()]
    assert np.nansum(target) == pytest.approx(expected["target_sum"], rel=1e-9)
    assert np.isfinite(target).sum() == expected["target_count"]
    assert not chunk.unreadable
