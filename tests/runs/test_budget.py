"""The rehearsal's timings are given here, so that nothing depends on the clock."""

import numpy as np
import pandas as pd
import pytest

import tercet
from rich_tables import SMALL_ENSEMBLE
from support import mixed_table
from tercet.runs import budget
from tercet.storage.checkpoint import Rehearsal

MLP = ["model=mlp", "model.hidden=[8]", "trainer.epochs=4"]


@pytest.fixture
def afford(monkeypatch):
    monkeypatch.setattr(budget, "FEWEST_ROWS", 100)
    return lambda n_rows: monkeypatch.setattr(budget, "_rehearse", lambda *_: Rehearsal(n_rows))


@pytest.mark.parametrize("model", [[], ["model.loss=huber"], MLP, SMALL_ENSEMBLE], ids=str)
def test_a_run_without_any_time_takes_the_fewest_rows_and_learns(train, monkeypatch, model):
    monkeypatch.setattr(budget, "FEWEST_ROWS", 1000)
    run = train(mixed_table(3000), *model, "trainer.max_seconds=1e-9", *["optimizer.lr=0.03"] * (model is MLP))
    rows = run.result["rows"]
    assert rows["train"] == pytest.approx(1000, abs=1) and "time budget" in rows["dropped"]
    assert rows["train"] + rows["valid"] + rows["test"] + rows["dropped"]["time budget"] == 3000
    assert "trainer.max_seconds" in run.err and run.result["metrics"]["test"]["r2"] > 0.3


def test_the_rows_follow_from_what_the_rehearsal_took(train, monkeypatch):
    monkeypatch.setattr(budget, "FEWEST_ROWS", 100)
    monkeypatch.setattr(budget, "ROWS_A_SECOND", 1e-6)
    monkeypatch.setattr(budget, "_seconds_per_row", lambda *_: (1e6, 0))
    assert train(mixed_table(2000), "trainer.max_seconds=7e8").result["rows"]["train"] == pytest.approx(700, abs=1)


def test_ample_time_changes_nothing(train, monkeypatch):
    monkeypatch.setattr(budget, "FEWEST_ROWS", 100)
    monkeypatch.setattr(budget, "ROWS_A_SECOND", 1e-9)
    table = mixed_table(2000).assign(day=pd.date_range("2020-01-01", periods=2000))
    free, limited = (train(table, *MLP, *more).result for more in ([], ["trainer.max_seconds=1e9"]))
    assert all(free[key] == limited[key] for key in ("rows", "metrics", "latest"))


def test_the_kept_rows_have_every_class_and_their_own_predictions(train, afford):
    afford(200)
    table = mixed_table(3000, n_classes=2)
    table.loc[[5, 500, 2500], "y"] = "rare"
    run = train(table, "trainer.max_seconds=1e9")
    saved = run.csv("predictions.csv")
    expected = tercet.load(run.path).predict_proba(table.iloc[saved.row - 1])
    np.testing.assert_allclose(saved.filter(like="probability"), expected, atol=1e-9)
    assert run.result["classes"] == ["p", "q", "rare"] and expected[:, 2].max() > 1e-3


def test_a_resume_keeps_the_rows(train, cli, afford):
    afford(500)
    table = mixed_table(2000)
    whole, half = (train(table, *MLP[:2], "trainer.max_seconds=1e9", f"trainer.epochs={n}") for n in (4, 2))
    afford(900)
    cli("resume", half.path, "trainer.epochs=4", "trainer.max_seconds=null")
    resumed = tercet.open_run(half.path).result
    assert resumed["rows"] == whole.result["rows"]
    assert resumed["metrics"]["test"] == pytest.approx(whole.result["metrics"]["test"], rel=1e-6)


def test_the_trials_of_a_sweep_keep_all_validation_rows(train, afford):
    afford(300)
    sweep = train(mixed_table(2000), "-m", *MLP, "seed=0,1", "data.valid_size=0.25", "trainer.max_seconds=1e9")
    rows = tercet.open_run(sweep.path / "0").result["rows"]
    assert rows["train"] == pytest.approx(300, abs=1) and rows["valid"] >= 400
