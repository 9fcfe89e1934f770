import numpy as np
import pandas as pd
import pytest

from pages import page_of
from support import mixed_table


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_has_its_confusion_matrix_roc_and_calibration(train, n_classes):
    run = train(mixed_table(n_classes=n_classes))
    page, rows = page_of(run), run.csv("predictions.csv")
    counts = [int(text) for text in page.pictures["Confusion matrix"] if text.isdigit()]
    assert counts == pd.crosstab(rows.actual, rows.prediction).to_numpy().ravel().tolist()
    areas = [float(text[-5:]) for text in page.pictures["ROC curve"] if "AUC" in text]
    assert np.mean(areas) == pytest.approx(run.result["metrics"]["test"]["auc"], abs=1e-3)
    assert "observed share" in page.pictures["Calibration"]


def test_counts_are_of_all_test_rows_at_the_threshold(train):
    table = mixed_table(16_000).assign(y=lambda rows: np.where(rows.y > rows.y.quantile(0.05), "good", "bad"))
    run = train(table, "data.test_size=0.5", "data.features=[a,c]", "model.miss_cost=15")
    page, rows = page_of(run), run.csv("predictions.csv")
    expected = pd.crosstab(rows.actual, rows.prediction).to_numpy()
    assert [text for text in page.pictures["Confusion matrix"] if text[0].isdigit()] == [
        f"{n:,}" for n in expected.flat
    ]
    assert f"0.0625 {expected[0, 0]:,} {expected[0, 1]:,} {expected[1, 0]:,}" in page.text
    [area] = [float(text[-5:]) for text in page.pictures["Precision-recall curve"] if "average" in text]
    assert area == pytest.approx(run.result["metrics"]["test"]["average_precision"], abs=0.03)
    assert "probability of bad" in page.pictures["Calibration"]
    assert "threshold for bad" in page.pictures["What each threshold costs"]
