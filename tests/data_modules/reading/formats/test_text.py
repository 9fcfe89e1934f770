"""Bytes into text."""

import pytest
from reading_support import values


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8", "m²"), ("utf-8-sig", "매출"), ("utf-16", "매출"), ("cp949", "평균 기온"), ("cp1252", "Variété")],
)
def test_encodings(read, encoding, name):
    assert values(read(f"{name},y\n1,2\n3,4\n".encode(encoding))) == {name: [1, 3], "y": [2, 4]}
