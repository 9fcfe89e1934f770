"""Bytes into text."""

import pytest
from reading_support import values


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8", "m²"), ("utf-8-sig", "매출"), ("utf-16", "매출"), ("cp949", "평균 기온"), ("cp1252", "Variété")],
)
def test_encodings(read, encoding, name):
    assert values(read(f"{name},y\n1,2\n3,4\n".encode(encoding))) == {name: [1, 3], "y": [2, 4]}


def test_the_first_letter_beyond_ascii_may_come_late(read):
    assert values(read(("x,y\n" + "tea,1\n" * 50_000 + "café,2\n").encode("cp1252")))["x"][-1] == "café"


def test_a_missing_column_names_the_setting_if_the_encoding_was_a_guess(cli, train, tmp_path):
    content = "город,цена\n" + "".join(f"{['Тверь', 'Омск'][n % 2]},{n}\n" for n in range(40))
    (tmp_path / "a.csv").write_text(content, encoding="cp1251")
    assert "data.encoding" in train("a.csv", "--target", "цена", status=2).err
    assert "data.encoding" not in train("a.csv", "--target", "x", "data.encoding=cp1251", status=2).err
    run = train("a.csv", "--target", "цена", "data.encoding=cp1251")
    for command in ("predict", "evaluate"):
        assert "data.encoding" in cli(command, run.path, "a.csv", status=2).err
