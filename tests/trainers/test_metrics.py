"""Scores that are gathered in pieces are those of all rows at once."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tercet.trainers import metrics


@pytest.mark.parametrize("n_distinct", [1, 3, 40, 10**6])
def test_ties_may_span_the_pieces_of_a_ranking(monkeypatch, n_distinct):
    monkeypatch.setattr(metrics, "RANKED_ROWS", 7)
    random = np.random.default_rng(n_distinct)
    scores, weight = random.integers(n_distinct, size=200) / n_distinct, random.uniform(1, 3, 200)
    positive = random.random(200) < 0.2 + 0.6 * scores
    expected = [score(positive, scores, sample_weight=weight) for score in (roc_auc_score, average_precision_score)]
    assert metrics.ranking_scores(scores, positive, weight) == pytest.approx(expected, rel=1e-12)
