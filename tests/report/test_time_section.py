import json

import numpy as np
from time_tables import split, stores

from pages import SCRIPT, page_of


def test_the_total_and_some_series_are_drawn_over_time(train):
    table = stores(100).replace({"store 5": SCRIPT})
    run = train(table, "data.time=date")
    page, timeline = page_of(run), json.loads((run.path / "timeline.json").read_text())
    assert {"actual", "predicted", "90% interval"} <= set(page.pictures["Actual and predicted over time"])
    assert "last week's value" in page.pictures["Error by distance ahead"]
    assert f"store = {SCRIPT}" in page.pictures and "store = store 0" in page.pictures and SCRIPT not in page.source
    assert "for last week's value" in page.text
    np.testing.assert_allclose(timeline["total"]["actual"][-20:], split(table, 20)[1].groupby("date").y.sum())
