import sys

import lightgbm
import numpy as np
import pytest

import tercet
from rich_tables import SMALL_ENSEMBLE
from support import mixed_table, start_tercet
from tercet.data_modules.encoding.matrix import Rows
from tercet.trainers.ensemble.boosting import Booster, _forest, _parse
from tercet.trainers.ensemble.forest import join_forests
from tercet.trainers.losses import create_loss


def steps(n_rows=900):
    x = np.random.default_rng(0).normal(size=(n_rows, 5)).astype(np.float32)
    return x, (x[:, 1] > 0.3).astype(np.float32) + (x[:, 3] > -0.5)


@pytest.mark.parametrize("n_classes", [1, 3])
def test_the_arrays_predict_what_lightgbm_does(n_classes):
    x, y = steps()
    settings = {"objective": "multiclass" if n_classes > 1 else "l2", "num_class": n_classes, "verbosity": -1}
    booster = lightgbm.train(settings | {"use_missing": False}, lightgbm.Dataset(x, y), 20)
    forest = _forest(_parse(booster.model_to_string()), np.zeros(n_classes), np.arange(5))
    expected = booster.predict(x, raw_score=True).reshape(len(x), -1)
    np.testing.assert_allclose(join_forests([forest, forest]).outputs(x), [expected, expected], atol=1e-6)


@pytest.mark.parametrize("name", ["mse", "mae", "huber", "softmax", "poisson", "quantile"])
def test_trees_learn_any_loss_and_find_the_cuts(name):
    (x, y), loss, d_out = steps(), create_loss(name), 3 if name == "softmax" else 1
    held = np.arange(600, 900)
    grown = Booster(Rows(x, y), np.arange(1, 5), loss, d_out).grow(np.arange(600), held, seed=0)
    np.testing.assert_allclose(grown.forest.outputs(x[held])[0], grown.held_out, atol=1e-5)
    outputs = grown.held_out
    predicted = outputs.argmax(axis=1) if d_out > 1 else np.exp(outputs[:, 0]) if name == "poisson" else outputs[:, 0]
    assert np.abs(predicted - y[held]).mean() < 0.1
    for column, threshold in ((1, 0.3), (3, -0.5)):
        best = np.argmax(grown.cuts.gains * (grown.cuts.columns == column))
        assert grown.cuts.thresholds[best] == pytest.approx(threshold, abs=0.05)


def test_prediction_needs_no_lightgbm(train, monkeypatch):
    table = mixed_table()
    run = train(table.assign(y=table.y + 20 * (table.a > 0)), *SMALL_ENSEMBLE)
    assert run.result["styles"]["trees"] > 0
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    written = run.csv("predictions.csv").query("split == 'test'")
    np.testing.assert_allclose(tercet.load(run.path).predict(table)[written.row - 1], written.prediction)


def test_a_missing_openmp_is_named(tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libomp.dylib: no such file')")
    process = start_tercet("train", "model=ensemble", cwd=tmp_path)
    assert "brew install libomp" in process.communicate()[1] and process.returncode == 2


def test_a_rate_keeps_the_ratios_between_styles(train):
    auto = train("model=ensemble", "model.members=6", "trainer.epochs=2")
    rate = auto.result["auto"]["optimizer.lr"]
    assert (
        train("model=ensemble", "model.members=6", "trainer.epochs=2", f"optimizer.lr={rate}").weights == auto.weights
    )
