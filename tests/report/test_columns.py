import numpy as np

from tercet.report.columns import by_relevance


def test_relevance_sees_bends_and_rare_values():
    random = np.random.default_rng(0)
    noise, bend, rare = random.normal(size=500), random.normal(size=500), 1.0 * (random.random(500) < 0.05)
    columns = {"noise": noise, "empty": np.full(500, np.nan), "rare": rare, "bend": bend}
    assert by_relevance(columns, bend**2 + 3 * rare)[:2] == ["bend", "rare"]
