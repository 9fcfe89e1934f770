"""CSV and its relatives: settings, faults and streaming."""

import pytest
from reading_support import XY, values

from tercet.data_modules.reading import limits
from tercet.data_modules.reading.formats import text
from tercet.errors import DataError


def test_settings_override_the_file(read):
    assert values(read("a:b\nx:y\n1:2.5\n3:4\n5:6\n", separator=":", header=2)) == XY
    assert values(read("x,y\na,b\n", header=False)) == {"0": ["x", "a"], "1": ["y", "b"]}
    assert values(read("7,3\n1,2\n", header=True)) == {"7": [1], "3": [2]}
    assert values(read("город,y\nТверь,1\n".encode("cp1251"), encoding="cp1251"))["город"] == ["Тверь"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"x,y\n1,2\n3\n5,6\n", "line 3: expected 2 fields but found 1"),
        (b"x,y\n1,2\n3,4,\x1b5\n5,6\n", r"line 3: expected 2 fields but found 3, in '3,4,\\x1b5'"),
        (b"x,y,z\n1,2,3\n4,5,6\n7,8", "line 4"),
        (b'x,y\n1,"a\n2,b\n', "line 2: a quote is not closed"),
        (b'x,y\n1,"a\n2,b\n3,"c\n4,d\n', "line 2: a quote is not closed"),
        (bytes(range(256)) * 9, "binary"),
        (bytes(999), "binary"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"a," * limits.MAX_COLUMNS + b"a\n", "100,001 columns"),
        (b"a" * (limits.MAX_LINE_BYTES + 1), "line longer than"),
    ],
    ids=range(11),
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    "setting", [{"decimal": "x"}, {"date_order": "x"}, {"separator": "ab"}, {"encoding": "x"}, {"header": 9}]
)
def test_impossible_settings_are_named(read, setting):
    with pytest.raises(DataError, match=f"data.{next(iter(setting))}"):
        read("x,y\n1,2\n", **setting)


def test_streaming_gives_the_in_memory_result(read, monkeypatch):
    rows = [f'{n / 8},"level\n{n % 7}",{n if n < 300 else f"id-{n}"},2020-01-{n % 28 + 1:02}' for n in range(3000)]
    rows[2500] = "oops,é,,never"
    content = "Title\na,b,c,d\n" + "\n".join(rows) + "\n\nSource: nobody\n"
    monkeypatch.setattr(limits, "CHUNK_CELLS", 0)
    kept = read(content)
    whole, cells = values(kept), list(kept.cells())

    monkeypatch.setattr(text, "BLOCK_BYTES", 16_000)
    monkeypatch.setattr(limits, "KEPT_TEXT_BYTES", 0)
    monkeypatch.setattr(limits, "KEPT_CHUNK_BYTES", 0)
    streamed = read(content)
    assert values(streamed) == whole
    assert whole["c"][:2] == ["0", "1"]
    assert list(streamed.cells()) == cells
    assert streamed.skipped == kept.skipped == {"title": 1, "empty": 1, "footer": 1}
    for table in (kept, streamed):
        assert [(chunk.start, chunk.n_rows) for chunk in table.chunks([])] == [(0, 2000), (2000, 1000)]
        assert [list(chunk.unreadable) for chunk in table.chunks(["a", "d"])] == [[], ["a", "d"]]
