"""A checkpoint carries its encodings, so a resume goes on with the inputs that the run began with."""

import signal
from contextlib import contextmanager

import pytest

from support import text_table
from tercet.data_modules.encoding import choosing, fitted
from tercet.data_modules.encoding.effects import fitting
from tercet.storage import checkpoint
from tercet.storage.checkpoint import Checkpoint
from tercet.trainers.ensemble import boosting
from tercet.trainers.loop import Stack

MLP = ["model=mlp", "model.hidden=[8]", "trainer.epochs=4"]
LINEAR = ["trainer.batch_size=32", "trainer.epochs=300", "trainer.early_stop=false"]
ENSEMBLE = ["model=ensemble", "model.members=6", "model.hidden=[8]", "trainer.epochs=4"]  # with every style


@contextmanager
def interrupted():
    """After the first step of the loop."""
    step = Stack.step

    def step_and_interrupt(stack):
        step(stack)
        signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stack, "step", step_and_interrupt)
        yield


def change_the_encoding(monkeypatch):
    """As a later release might."""
    monkeypatch.setattr(choosing, "FEW_LEVELS", 1)
    monkeypatch.setattr(choosing, "MIN_LEVEL_ROWS", 10)
    monkeypatch.setattr(fitted, "wild_targets", None)
    monkeypatch.setattr(fitting, "fit_effects", None)


def results_of(path):
    return [(path / name).read_bytes() for name in ("model/weights.safetensors", "predictions.csv", "history.csv")]


@pytest.mark.parametrize("settings", [MLP, ENSEMBLE, LINEAR], ids=["mlp", "ensemble", "linear"])
def test_an_interrupted_run_ends_as_an_unbroken_one(train, cli, monkeypatch, settings):
    whole = train(text_table(), *settings)
    with interrupted():
        cut = train(text_table(), *settings, status=130)
    assert cut.result["status"] == "interrupted"
    change_the_encoding(monkeypatch)
    cli("resume", cut.path)
    assert results_of(cut.path) == results_of(whole.path) and "retrained" not in cut.result
    assert cut.result["latest"] == whole.result["latest"]


def test_folds_and_a_refit_keep_their_own_encodings(train, cli, monkeypatch):
    run = train(text_table(), *MLP, "trainer.folds=2", "trainer.refit=true")
    files, result = results_of(run.path), run.result
    change_the_encoding(monkeypatch)
    cli("resume", run.path)
    assert results_of(run.path) == files and run.result["sha256"] == result["sha256"]


def test_the_trials_of_a_resumed_sweep_share_their_encoding(train, cli, monkeypatch):
    settings = ["-m", *MLP, "seed=1,2"]
    whole = train(text_table(), *settings)
    with interrupted():
        cut = train(text_table(), *settings, status=130)
    first, second = (Checkpoint.load(cut.path / name).encodings["main"] for name in "01")
    assert first is second
    change_the_encoding(monkeypatch)
    cli("resume", cut.path)
    assert all(results_of(cut.path / name) == results_of(whole.path / name) for name in "01")


def test_an_ensemble_whose_trees_grow_differently_starts_again(train, cli, monkeypatch):
    with interrupted():
        cut = train(text_table(), *ENSEMBLE, status=130)
    earlier = (cut.path / "checkpoint.safetensors").read_bytes()
    monkeypatch.setitem(boosting.FIXED, "feature_fraction_seed", 99)
    assert "was trained again" in cli("resume", cut.path).err
    assert (cut.path / "before-resume/checkpoint.safetensors").read_bytes() == earlier
    assert results_of(cut.path) == results_of(train(text_table(), *ENSEMBLE).path)


def test_a_large_encoding_is_written_once_and_checked(train, cli, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_INLINE_BYTES", 0)
    run = train(text_table().drop(columns="day"), *MLP)
    files, loaded, [file] = results_of(run.path), Checkpoint.load(run.path), run.path.glob("encoding-*")
    loaded.save(run.path)
    file.write_bytes(file.read_bytes()[:-8] + b"damaged!")
    loaded.save(run.path)
    assert f"{file.name} is damaged" in cli("resume", run.path, status=2).err
    (run.path / "checkpoint.safetensors").unlink()
    cli("resume", run.path)
    change_the_encoding(monkeypatch)
    cli("resume", run.path)
    assert results_of(run.path) == files
