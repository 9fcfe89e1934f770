"""JSON records."""

from tercet.data_modules.reading import read_table


def test_half_a_character_in_a_json_name_is_replaced(tmp_path):
    (tmp_path / "a.json").write_text(r'[{"x\ud800": 1}]')
    assert next(read_table(tmp_path / "a.json").cells()).to_pydict() == {"x?": [1]}
