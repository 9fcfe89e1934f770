"""A result that could mislead says so, and a sound one says nothing."""

import numpy as np
import pytest

import tercet
from support import mixed_table

TABLE = mixed_table(1000)


@pytest.mark.parametrize(
    ("y", "settings", "words"),
    [
        (np.exp(2 * TABLE.a), [], "data.target_transform=log"),
        (TABLE.a.rank() // 251, [], "data.task=classification"),
        (np.where(np.arange(1000) % 20, "good", "bad"), [], "0% of the rows of 'bad'"),
        (np.where(np.arange(1000) % 20, "good", "bad"), ["data.class_weight=balanced"], "on purpose"),
        (TABLE.y, ["optimizer=exact", "optimizer.weight_decay=0.1"], "no effect"),
    ],
)
def test_a_doubtful_result(train, y, settings, words):
    assert words in " ".join(train(TABLE.assign(y=y), *settings).result["notices"])


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_sound_result(train, n_classes):
    assert train(mixed_table(1000, n_classes=n_classes)).result["notices"] == []


def test_scores_on_the_training_table(train, cli):
    run = train(TABLE)
    mixed_table(seed=1).to_csv("other.csv", index=False)
    assert "flatter" in cli("evaluate", run.path, f"{run.path}.csv").err
    assert not cli("evaluate", run.path, "other.csv").err


def test_more_epochs_for_a_run_that_has_stopped(train, cli):
    assert "trainer.early_stop=false" in cli("resume", train().path, "trainer.epochs=5000").err


def test_a_sweep_shows_the_test_scores_of_its_best(train):
    sweep = train("-m", "model.l2=0,1")
    assert f"rmse {tercet.open_run(sweep.path).best.metrics['test']['rmse']:.6g}" in sweep.out


def test_a_target_that_is_not_a_name():
    with pytest.raises(tercet.ConfigError, match="Regressor"):
        tercet.train(TABLE.drop(columns="y"), TABLE.y)
