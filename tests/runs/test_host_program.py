"""Training inside someone's program leaves that program's signals and settings to it."""

import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tercet
from tercet.trainers import loop

NETWORK = ["data=tips", "model=mlp", "model.hidden=[4]", "trainer.epochs=4", "report=false"]


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def train_with_handler(request, cli, monkeypatch):
    """Sends the signal once, after the first epoch."""
    number, step = request.param, loop.Stack.step

    def step_and_signal(stack):
        monkeypatch.setattr(loop.Stack, "step", step)
        step(stack)
        signal.raise_signal(number)

    def train(handler):
        monkeypatch.setattr(loop.Stack, "step", step_and_signal)
        before = signal.signal(number, handler)
        try:
            return tercet.train(overrides=NETWORK, out="run")
        finally:
            assert signal.signal(number, before) == handler

    return train


def test_a_handler_that_returns_is_called_and_training_goes_on(train_with_handler):
    calls = []
    assert len(train_with_handler(lambda *_: calls.append(1)).history) == 4 and calls == [1]


def test_an_ignored_signal_stays_ignored(train_with_handler):
    assert len(train_with_handler(signal.SIG_IGN).history) == 4


def leave(*_):
    raise SystemExit(7)


@pytest.mark.parametrize("handler", [leave, signal.SIG_DFL])
def test_a_signal_that_ends_the_program_waits_for_the_checkpoint(train_with_handler, handler):
    with pytest.raises(SystemExit):
        train_with_handler(handler)
    assert tercet.open_run("run").result["status"] == "interrupted" and Path("run/checkpoint.safetensors").exists()


def test_threads_leave_global_settings_as_they_were(cli):
    import matplotlib
    import optuna

    def settings():
        return dict(matplotlib.rcParams.copy().items()), list(warnings.filters), optuna.logging.get_verbosity()

    def work(number):
        search = ["tune.trials=2"] * (number % 2)
        (tercet.tune if search else tercet.train)(overrides=["data=tips", *search], out=f"run{number}")

    work(5)  # libraries add warning filters when they are imported
    before = settings()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert settings() == before
