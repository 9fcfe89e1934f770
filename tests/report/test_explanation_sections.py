import numpy as np

import tercet
from pages import page_of
from support import mixed_table


def test_the_largest_error_is_explained_and_only_useful_columns_get_a_curve(train):
    table = mixed_table(600).assign(noise=np.random.default_rng(1).normal(size=600))
    table[400:].to_csv("test.csv", index=False)
    run = train(table[:400], "data.test_path=test.csv")
    page, rows = page_of(run), run.csv("predictions.csv")
    worst = rows.row[(rows.actual - rows.prediction).abs().argmax()]
    effects = tercet.load(run.path).explain(table.loc[[399 + worst]]).iloc[0, 1:]
    first = page.text.partition(" largest effects ")[2].split()
    assert (first[0], f"effect_{first[6]}") == (str(worst), effects.abs().idxmax())
    assert {"By a", "By kind"} <= page.pictures.keys() and "By noise" not in page.pictures
    assert "Not ranked: 1 column" in page.text
