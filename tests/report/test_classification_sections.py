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
