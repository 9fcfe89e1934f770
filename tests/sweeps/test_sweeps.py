import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import tercet
from support import BACKENDS, mixed_table, run_until_signal
from tercet.runs import scheduler, table_cache
from tercet.sweeps import processes

SMALL_NETWORK = ["model=mlp", "model.hidden=[8]", "trainer.dtype=float64", "trainer.epochs=12"]


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, stack = [], scheduler.create_stack
    monkeypatch.setattr(
        scheduler, "create_stack", lambda *arguments: sizes.append(len(arguments[1])) or stack(*arguments)
    )
    return sizes


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_trial_of_a_stack_is_its_config_run_alone(train, stack_sizes, backend):
    varied = ["optimizer.lr=0.003,0.3", "model.dropout=0,0.2", "data.test_size=0.2,0.5", "trainer.patience=2"]
    sweep = train(mixed_table(500), "-m", *SMALL_NETWORK, *varied, "trainer.batch_size=64", f"backend={backend}")
    assert stack_sizes == [8] and len({trial["epochs"] for trial in sweep.result["trials"]}) > 1
    for number in range(8):
        alone = train("--from", sweep.path / str(number), "backend=numpy")
        np.testing.assert_allclose(sweep.csv(f"{number}/history.csv"), alone.history, rtol=1e-8)


def test_linear_trials_and_their_folds_are_one_stack_on_one_reading(train, stack_sizes, monkeypatch):
    readings, read = [], table_cache.open_table
    monkeypatch.setattr(table_cache, "open_table", lambda *arguments: readings.append(1) or read(*arguments))
    sweep = train("-m", "model.l2=0.001,0.1,10", "trainer.folds=4")
    assert stack_sizes == [12, 3] and len(readings) == 1
    alone = train("--from", sweep.path / "1").result["cross_validation"]["mean"]["loss"]
    assert sweep.csv("trials.csv").valid_loss[1] == pytest.approx(alone, 1e-8)


def test_the_best_is_chosen_on_validation_rows_and_the_rest_go_on(train, cli):
    table = mixed_table()
    sweep = train(table, "-m", "optimizer.lr=1e-4,0.1,50", "data.features=[a],[a,b],[nothing]")
    trials, best = sweep.csv("trials.csv"), sweep.result["best"]
    assert list(trials)[:5] == ["trial", "optimizer.lr", "data.features", "status", "valid_loss"]
    assert list(trials.status) == ["finished", "finished", "failed"] * 2 + ["diverged", "diverged", "failed"]
    assert best["trial"] == trials.valid_loss.idxmin() == 4 and f"--from {sweep.path / '4'}" in sweep.out
    assert (tercet.load(sweep.path).predict(table) == tercet.load(sweep.path / "4").predict(table)).all()


@pytest.mark.parametrize("varied", ["data.target=MEDV,LSTAT", "data.split_seed=1,2", "data=tips,ozone"])
def test_there_is_no_best_among_different_rows(train, cli, varied):
    sweep = train("-m", varied)
    assert sweep.result["best"] is None and "no best trial" in sweep.err
    assert "no best trial" in cli("predict", sweep.path, "--row", "a=1", status=2).err


def test_different_losses_are_ranked_by_rmse(train):
    assert train("-m", "model.loss=mse,mae").result["ranked_by"] == "valid_rmse"


def test_a_launcher_plugin_gives_the_same_trials(train):
    varied = ["-m", "optimizer.lr=0.01,0.1", "data=tips"]
    launched = train(*varied, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    pd.testing.assert_frame_equal(launched.csv("trials.csv"), train(*varied).csv("trials.csv"))
    assert sorted(entry.name for entry in Path().iterdir()) == ["run0", "run1"]


def test_a_killed_sweep_resumes_without_repeating_trials(train, cli):
    varied = ["-m", "model=mlp", "model.hidden=[8],[16],[32]", "trainer.epochs=5", "seed=0,1"]
    assert run_until_signal(signal.SIGKILL, "end", 3, "train", *varied, "report=false", "out=cut") < 0
    assert json.loads(Path("cut/result.json").read_text())["status"] == "running"
    results = Path("cut").glob("*/result.json")
    finished_at = {path: path.stat().st_mtime_ns for path in results if "finished" in path.read_text()}
    assert len(finished_at) == 3
    cli("resume", "cut")
    assert {path: path.stat().st_mtime_ns for path in finished_at} == finished_at
    assert Path("cut/trials.csv").read_text() == (train(*varied).path / "trials.csv").read_text()


def test_a_sweep_extends(train, cli):
    short, whole = (train("-m", "optimizer.lr=0.01,0.02", f"trainer.epochs={epochs}") for epochs in (5, 9))
    cli("resume", short.path, "trainer.epochs=9")
    pd.testing.assert_frame_equal(short.csv("trials.csv"), whole.csv("trials.csv"))
    assert "already" in cli("resume", short.path, "trainer.epochs=7", status=2).err
    assert "differs" in cli("resume", train("-m", "trainer.epochs=2,3").path, "trainer.epochs=7", status=2).err


def test_a_time_budget_never_cuts_the_fit_that_follows_the_folds(train):
    search = train("model=mlp", "model.hidden=[8]", "trainer.folds=2", "tune.max_seconds=0.001", command="tune")
    assert search.result["best"]["epochs"] > 5


def test_a_fold_without_the_rare_class_leaves_the_auc_defined(train):
    table = mixed_table(200).assign(y=lambda table: table.a > table.a.nlargest(5).min())
    assert (
        train(table, "-m", "model.l2=0.01,0.1", "trainer.folds=5", "trainer.monitor=auc").result["best"]["valid_auc"]
        > 0.8
    )


def test_a_search_needs_no_space_prunes_and_extends(train, cli):
    search = train("model=mlp", "tune.trials=12", "model.hidden=[16]", command="tune")
    trials = search.csv("trials.csv")
    assert len(trials) == 12 and set(trials.status) == {"finished", "pruned"} and "model.hidden" not in trials
    assert search.result["best"]["valid_loss"] == trials.valid_loss[trials.status == "finished"].min()
    cli("resume", search.path, "tune.trials=15")
    assert search.csv("trials.csv")[:12].equals(trials)
    study = optuna.load_study(
        study_name="tercet", storage=JournalStorage(JournalFileBackend(f"{search.path}/study.jsonl"))
    )
    assert len(study.trials) == 15 and study.best_value == search.result["best"]["valid_loss"]


def test_a_search_takes_ranges_groups_and_a_time_budget(train):
    space = ["optimizer.lr=tag(log,interval(1e-3,1e-1))", "optimizer=choice(sgd,adam)", "trainer.epochs=interval(5,9)"]
    trials = train(*space, "optimizer.clip=2", "tune.max_seconds=0.5", command="tune").csv("trials.csv")
    assert trials["optimizer.lr"].between(1e-3, 1e-1).all() and set(trials.optimizer) == {"sgd", "adam"}
    assert trials["trainer.epochs"].between(5, 9).all() and "clip: 2" in Path("run0/1/config.yaml").read_text()


def test_a_small_space_is_tried_once(train):
    trials = train("model.l2=0,0.1,1", "data.degree=1,2,3,4", command="tune").csv("trials.csv")
    assert len(trials) == len(trials.drop_duplicates(["model.l2", "data.degree"])) == 12


def test_a_trial_with_a_damaged_result_is_finished_again(train, cli):
    sweep = train("-m", "optimizer.lr=0.01,0.02")
    trials = sweep.csv("trials.csv")
    (sweep.path / "1/result.json").write_text("{")
    cli("resume", sweep.path)
    assert sweep.csv("trials.csv").equals(trials)


def test_an_override_longer_than_a_file_name(train):
    assert len(train("-m", "data=line", f"seed={','.join(str(10**9 + n) for n in range(30))}").result["trials"]) == 30


@pytest.mark.parametrize("command", [None, ["false"]])
def test_many_small_trials_are_shared_with_other_processes(train, monkeypatch, command):
    """Where such a process fails, its trials are trained here."""
    varied, started, start = (
        ["-m", "data=line", "optimizer.lr=range(0.001,0.3005,0.001)", "trainer.epochs=3"],
        [],
        subprocess.Popen,
    )
    with monkeypatch.context() as patch:
        patch.setattr(processes, "_count_processes", lambda *_: 1)
        alone = train(*varied)
    monkeypatch.setattr(processes, "_count_processes", lambda *_: 3)
    monkeypatch.setattr(
        subprocess, "Popen", lambda own, **options: started.append(start(command or own, **options)) or started[-1]
    )
    pd.testing.assert_frame_equal(train(*varied).csv("trials.csv"), alone.csv("trials.csv"))
    assert [process.returncode for process in started] == [int(bool(command))] * 2
