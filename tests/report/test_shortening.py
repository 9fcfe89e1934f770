import numpy as np
import pytest

from tercet.report.shortening import MAX_NAME_WIDTH, fitted_apart, text_width


def test_the_part_that_differs_is_kept():
    words = ["breakfast", "room", "staff"]
    shown = fitted_apart([f"How satisfied were you with the {word} during your most recent stay?" for word in words])
    assert all(
        word in text and text_width(text) <= 1.1 * MAX_NAME_WIDTH for word, text in zip(words, shown, strict=True)
    )


@pytest.mark.parametrize("seed", range(5))
def test_different_names_stay_different(seed):
    random = np.random.default_rng(seed)
    pieces = ["the same long beginning ", "ab", "ba ", "1", "2"]
    names = list({"".join(random.choice(pieces, random.integers(1, 9))) for _ in range(30)})
    assert len(set(fitted_apart(names))) == len(names)
