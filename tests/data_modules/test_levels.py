from collections import Counter

import numpy as np

from tercet.data_modules.columns.levels import locate, merge_spellings, positions_of
from tercet.data_modules.table import Labels


def located(levels, known):
    return locate(Labels(np.arange(len(levels), dtype=np.int32), levels), positions_of(known), -1, -2).tolist()


def test_the_width_of_letters_does_not_count():
    assert merge_spellings({"A1": 2, "Ａ１": 1, "ｶﾞｽ": 2, "ガス": 1, "m²": 1, "m2": 1}) == Counter(
        {"A1": 3, "ｶﾞｽ": 3, "m²": 1, "m2": 1}
    )
    assert located(["ａ１", "ガス", "B2", "Ｃ"], ["A1", "ｶﾞｽ", "Ｂ２"]) == [0, 1, 2, -1]


def test_a_saved_model_that_knows_both_widths_keeps_them_apart():
    assert located(["A1", "Ａ１"], ["A1", "Ａ１"]) == [0, 1]


def test_a_level_that_format_1_learned_from_bytes_is_still_known():
    assert positions_of(["b'Lyon'", "b'Porto'"])["porto"] == 1
