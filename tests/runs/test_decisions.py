import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

import tercet

ENSEMBLE = ["model=ensemble", "model.members=2", "model.hidden=[4]", "trainer.epochs=3"]


def loans(n_rows=1500, bad="bad", good="good"):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["debt", "noise"])
    defaults = random.logistic(table.debt - 3) > 0
    return table.assign(y=np.where(defaults, bad, good))


@pytest.mark.parametrize(
    ("rare", "common", "setting", "positive"),
    [
        ("bad", "good", "auto", "bad"),
        ("spam", "ham", "auto", "spam"),
        ("No", "Yes", "auto", "Yes"),
        (0, 1, "auto", "1"),
        (False, True, "auto", "True"),
        ("bad", "good", "GOOD", "good"),
        ("bad", "good", "null", "good"),
        ("no", "yes", "false", "no"),
        (0, 1, "0", "0"),
    ],
)
def test_the_positive_class_says_yes_or_is_rarer_or_is_named(train, rare, common, setting, positive):
    run = train(loans(200, rare, common), f"data.positive={setting}")
    assert run.result["positive"] == positive == str(tercet.load(run.path).positive)


def test_metrics_and_counts_follow_the_positive_class_and_the_threshold(train):
    table = loans().assign(w=np.arange(1500) % 3 + 1)
    run = train(table, "model.miss_cost=9", "data.weight=w")
    rows = run.csv("predictions.csv")
    actual, flagged, weights = rows.actual == "bad", rows.prediction == "bad", {"sample_weight": table.w[rows.row - 1]}
    assert flagged.any() and flagged.equals(rows.probability_bad >= 0.1)
    expected = {
        "average_precision": metrics.average_precision_score(actual, rows.probability_bad, **weights),
        "auc": metrics.roc_auc_score(actual, rows.probability_bad, **weights),
        "precision": metrics.precision_score(actual, flagged, **weights),
        "recall": metrics.recall_score(actual, flagged, **weights),
        "f1": metrics.f1_score(actual, flagged, **weights),
    }
    assert {name: run.result["metrics"]["test"][name] for name in expected} == approx(expected)
    for listed in run.result["decision"]["thresholds"]:
        _, false, missed, caught = metrics.confusion_matrix(actual, rows.probability_bad >= listed["threshold"]).ravel()
        assert (listed["caught"], listed["cost"]) == (caught, 9 * missed + false)


def test_a_threshold_changes_no_probability_and_the_note_points_to_it(train):
    plain, costly = train(loans()), train(loans(), "model.miss_cost=15")
    assert plain.weights == costly.weights
    assert "model.miss_cost" in plain.err and "model.miss_cost" not in costly.err


@pytest.mark.parametrize(
    ("settings", "split"), [([], "valid"), (["trainer.folds=3"], "out_of_fold"), (ENSEMBLE, "out_of_fold")]
)
def test_the_threshold_for_f1_is_the_best_on_held_out_training_rows(train, settings, split):
    run = train(loans(), "model.threshold=f1", "trainer.refit=true", *settings)
    rows = run.csv("predictions.csv").query("split == @split")
    precision, recall, _ = metrics.precision_recall_curve(rows.actual == "bad", rows.probability_bad)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))
    assert metrics.f1_score(rows.actual, rows.prediction, pos_label="bad") == approx(best)
    assert tercet.load(run.path).threshold == run.result["decision"]["threshold"] != 0.5
    assert rows.row.is_unique and len(rows) == run.result["rows"]["valid" if split == "valid" else "train"]


def test_every_way_to_predict_uses_the_saved_threshold(cli, train):
    table = loans()
    run = train(table, "model.threshold=0.12")
    model, file = tercet.load(run.path), run.path.with_suffix(".csv")
    probability = model.predict_proba(table)[:, 0]
    expected = np.where(probability >= 0.12, "bad", "good")
    assert list(model.predict(table)) == list(expected)
    model.export("model.onnx")
    inputs = {name: table[name].to_numpy() for name in model.features}
    assert list(onnxruntime.InferenceSession("model.onnx").run(["prediction"], inputs)[0]) == list(expected)
    for option, threshold in (([], 0.12), (["--threshold", "0.3"], 0.3)):
        cli("predict", run.path, file, "--output", "out.csv", *option)
        assert list(pd.read_csv("out.csv").prediction == "bad") == list(probability >= threshold)
        scores = json.loads(cli("evaluate", run.path, file, "--json", *option).out)
        assert scores["recall"] == approx(metrics.recall_score(table.y == "bad", probability >= threshold))


@pytest.mark.parametrize(
    ("parameters", "column"),
    [({"miss_cost": 9}, 0), ({"positive": "good", "threshold": 0.9}, 1), ({"threshold": "f1"}, 0)],
)
def test_the_estimator_decides_by_its_own_labels(parameters, column):
    table = loans()
    x = table[["debt", "noise"]]
    estimator = tercet.Classifier(**parameters).fit(x, table.y)
    positive, threshold = estimator.classes_[column], estimator.model_.threshold
    assert estimator.model_.positive == positive and threshold != 0.5
    assert list(estimator.predict(x) == positive) == list(estimator.predict_proba(x)[:, column] >= threshold)


def test_a_decision_that_cannot_be_made_is_refused_with_the_choices(cli, train):
    three = loans(90).assign(y=["a", "b", "c"] * 30)
    assert "'bad', 'good'" in train(loans(), "data.positive=worse", status=2).err
    assert "from 0 to 1" in train(loans(), "model.threshold=1.5", status=2).err
    assert "data.valid_size" in train(loans(), "model.threshold=f1", "data.valid_size=0", status=2).err
    for setting in ("data.positive=a", "model.threshold=0.2", "model.miss_cost=3"):
        assert "'a', 'b', 'c'" in train(three, setting, status=2).err
    row = ["--row", "debt=1", "noise=0", "--threshold"]
    assert "from 0 to 1" in cli("predict", train(loans()).path, *row, "nan", status=2).err
    assert "'a', 'b', 'c'" in cli("predict", train(three).path, *row, "0.2", status=2).err
