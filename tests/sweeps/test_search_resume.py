"""A search that is stopped anywhere ends like one that never was."""

import json
import shutil
import signal
from itertools import count
from pathlib import Path

import optuna
import pandas as pd
import pytest

import tercet
from tercet.sweeps.pruning import Pruner, RungScore
from tercet.trainers import loop

SEARCH = ["data=tips", "model=mlp", "tune.trials=14", "trainer.epochs=40", "trainer.dtype=float64", "report=false"]
SEARCH += ["optimizer.lr=tag(log,interval(1e-4,1e-1))", "model.hidden=choice([4],[8])"]


class Killed(BaseException):
    """Nothing is saved after it, as after SIGKILL."""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return tercet.tune(overrides=SEARCH, out=tmp_path_factory.mktemp("search"))


def kill():
    raise Killed


@pytest.mark.parametrize("stop", [kill, lambda: signal.raise_signal(signal.SIGINT)], ids=["kill", "ctrl-c"])
@pytest.mark.parametrize("n_steps", [15, 55, 100])
def test_a_resumed_search_ends_like_an_unbroken_one(unbroken, cli, monkeypatch, n_steps, stop):
    step, steps = loop.Stack.step, count()

    def step_or_stop(stack):
        step(stack)
        if next(steps) == n_steps:
            stop()

    with monkeypatch.context() as patch, pytest.raises((Killed, KeyboardInterrupt)):
        patch.setattr(loop.Stack, "step", step_or_stop)
        tercet.tune(overrides=SEARCH, out="cut")
    assert set(unbroken.trials.status) == {"finished", "pruned"}
    pd.testing.assert_frame_equal(tercet.resume("cut").trials, unbroken.trials, rtol=1e-9)


def test_a_pruned_trial_resumes_to_the_end_that_it_has_alone(unbroken, cli, train):
    pruned = unbroken.trials.query("status == 'pruned'").trial.iloc[0]
    shutil.copytree(unbroken.path, "copy")
    cli("resume", f"copy/{pruned}")
    resumed, alone = tercet.open_run(f"copy/{pruned}"), train("--from", f"copy/{pruned}")
    assert resumed.result["status"] == "finished"
    assert resumed.metrics["valid"] == pytest.approx(alone.result["metrics"]["valid"], rel=1e-9)


def test_the_trials_to_come_take_the_settings_of_a_resume(train, cli):
    search = train("data=tips", "tune.trials=2", "trainer.epochs=2", "trainer.early_stop=false", command="tune")
    cli("resume", search.path, "tune.trials=3", "trainer.epochs=4")
    assert list(search.csv("trials.csv").epochs) == [4, 4, 4]


def test_pruning_decides_as_optuna_does(unbroken):
    study = optuna.create_study(pruner=optuna.pruners.SuccessiveHalvingPruner(12, 3))
    pruner, trials = Pruner([], "loss", 1, None), [study.ask() for _ in unbroken.result["trials"]]
    scores = [
        RungScore(*entry) for entry in json.loads(Path(unbroken.path, "sweep.json").read_text())["search"]["rungs"]
    ]
    assert len(scores) > len(trials)
    for entry in scores:
        trials[entry.trial].report(entry.score, entry.epoch)
        assert pruner._is_poor(entry) == trials[entry.trial].should_prune()
