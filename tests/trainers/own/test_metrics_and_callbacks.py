"""A user's metrics and callbacks, with the built-in models."""

import sys
from pathlib import Path

import pytest
from sklearn import metrics

from support import mixed_table, read_scalars

FUNCTIONS = """
import numpy as np

epochs, broken_epoch, n_calls_left = [], None, -1

def worst(actual, predicted):
    global n_calls_left
    n_calls_left -= 1
    assert n_calls_left != 0
    return np.abs(actual - predicted).max()

def brier(actual, predicted, probabilities):
    return np.mean((probabilities[:, 1] - (actual == "q")) ** 2)

def errors(actual, predicted):
    return actual - predicted

def third(epoch):
    epochs.append(epoch)
    assert epoch.number != broken_epoch
    return epoch.number == 3
"""
MLP = ["model=mlp", "model.hidden=[8]"]


@pytest.fixture(autouse=True)
def mine(cli, monkeypatch):
    Path("mine.py").write_text(FUNCTIONS)
    monkeypatch.syspath_prepend(Path.cwd())
    yield __import__("mine")
    del sys.modules["mine"]


@pytest.mark.parametrize(
    "model",
    [["data.valid_size=0.2"], ["data.valid_size=0.2", "model.loss=huber"], MLP, ["model=ensemble", "model.members=2"]],
)
def test_every_model_scores_a_metric_and_obeys_a_callback(train, mine, model):
    run = train(mixed_table(), *model, "trainer.metrics=[mine.worst]", "trainer.callbacks=[mine.third]")
    test = run.csv("predictions.csv").query("split == 'test'")
    assert run.result["metrics"]["test"]["worst"] == pytest.approx(metrics.max_error(test.actual, test.prediction))
    assert (run.result["epochs"], run.result["stopped_by"]) == (3, "callback") and "worst" in run.out
    assert [epoch.number for epoch in mine.epochs] == [1, 2, 3]
    assert [epoch.metrics["worst"] for epoch in mine.epochs] == pytest.approx(run.history["valid_worst"].tolist())
    assert [epoch.losses["train"] for epoch in mine.epochs] == pytest.approx(run.history["train_loss"].tolist())
    assert {"valid/worst", "score/test_worst"} <= set(read_scalars(run.path))


def test_classes_come_as_labels_with_probabilities_and_weights(train):
    table = mixed_table(n_classes=2).assign(w=lambda table: 1 + (table.a > 0))
    run = train(table, "data.weight=w", "trainer.metrics=[mine.brier,sklearn.metrics.accuracy_score]")
    scores = run.result["metrics"]["test"]
    assert scores["accuracy_score"] == pytest.approx(scores["accuracy"]) and 0 < scores["brier"] < 0.2


@pytest.mark.parametrize(("function", "twin"), [("r2_score", "r2"), ("mean_absolute_error", "mae")])
def test_as_the_monitor_it_stops_and_ranks_in_its_own_direction(train, function, twin):
    words = [mixed_table(), *MLP, "-m", "optimizer.lr=1e-4,0.2,0.01", "trainer.epochs=8", "trainer.patience=1"]
    mine = train(*words, f"trainer.metrics=[sklearn.metrics.{function}]", f"trainer.monitor={function}").result
    built_in = train(*words, f"trainer.monitor={twin}").result
    for ours, theirs in zip(mine["trials"], built_in["trials"], strict=True):
        assert (ours["trial"], ours["epochs"]) == (theirs["trial"], theirs["epochs"])
        assert ours[f"valid_{function}"] == pytest.approx(theirs[f"valid_{twin}"])


@pytest.mark.parametrize(("switch", "n_saved"), [("broken_epoch", 2), ("n_calls_left", 1)])
def test_after_an_exception_a_resume_is_exact(train, cli, mine, switch, n_saved):
    words = [mixed_table(), *MLP, "trainer.metrics=[mine.worst]", "trainer.callbacks=[mine.third]"]
    whole = train(*words)
    setattr(mine, switch, 2)
    broken = train(*words, status=2)
    assert 'mine.py", line' in broken.err and len(broken.history) == n_saved
    assert "mine.worst, mine.third" in cli("resume", broken.path, status=2).err
    cli("resume", broken.path, "--config-dir", ".")
    assert broken.weights == whole.weights


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("trainer.metrics=[mine.errors]", "must give one number"),
        ("trainer.metrics=[mine.mae]", "a name of its own"),
        ("trainer.callbacks=[mine.absent]", "no attribute 'absent'"),
        ("trainer.monitor=worst", "must be a metric"),
    ],
)
def test_mistakes_are_explained(train, word, message):
    assert message in train(mixed_table(), word, status=2).err
