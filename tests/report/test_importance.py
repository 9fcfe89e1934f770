import numpy as np
import pandas as pd
from pytest import approx
from sklearn import inspection
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss

import tercet
from pages import page_of
from support import mixed_table
from tercet.report.importance import permutation_importance
from tercet.report.saved_run import SavedRun
from tercet.storage.config_file import saved_config
from tercet.storage.model_files import load_model
from tercet.storage.row_files import load_sample


def test_importance_is_of_the_original_columns_and_finds_a_bend(train):
    table = mixed_table(600).assign(y=lambda rows: rows.a**2 + (rows.kind == "west"))
    bars = page_of(train(table, "model=ensemble", "model.members=2", "trainer.epochs=40")).pictures
    assert [text for text in bars["Permutation importance"] if text in table][:2] == ["a", "kind"]


def test_importance_of_a_line_is_twice_the_variance_of_each_term(train):
    run = train("data=synthetic", "data.columns=3", "data.rows=2000", "data.test_size=0")
    sample = load_sample(run.path)
    rises = permutation_importance(load_model(run.path / "model"), sample, np.ones(2000), [*sample.columns])
    expected = {name: 2 * slope**2 for name, slope in run.result["linear"]["coefficients"].items()}
    assert {rise.n_rows for rise in rises.values()} == {2000}
    assert {name: rise.mean for name, rise in rises.items()} == approx(expected, rel=0.15, abs=0.01)


def test_with_a_rare_class_importance_is_scikit_learns_and_ranks_no_noise(train):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(24_000, 12))).add_prefix("x")
    table = x.assign(y=np.where(random.logistic(x.x0 + 0.7 * x.x1 + 0.4 * x.x2 - 4) > 0, "bad", "good"))
    run = train(table, "data.test_size=0.5")
    saved = SavedRun(run.path, run.result, saved_config(run.path), load_sample(run.path))
    model, test = tercet.load(run.path), run.csv("predictions.csv").row - 1
    assert (saved.judged[0].y == 0).sum() == (table.y[test] == "bad").sum() and saved.judged[1].sum() == approx(12_000)

    def scoring(_, rows, actual):
        return -log_loss(actual == "good", model.predict_proba(rows)[:, 1])

    expected = inspection.permutation_importance(
        DummyClassifier(), x.loc[test], table.y[test], scoring=scoring, n_repeats=2, random_state=0
    )
    assert saved.important == ["x0", "x1", "x2"]
    for name, mean in zip(saved.important, expected.importances_mean, strict=False):
        assert saved.importance[name].mean == approx(mean, abs=saved.importance[name].margin)
