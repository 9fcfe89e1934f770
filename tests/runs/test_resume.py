import signal
from pathlib import Path

import numpy as np
import pytest

from support import Ended, mixed_table, read_scalars, run_until_signal, text_table
from tercet.storage.checkpoint import Checkpoint


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_ends_as_if_never_stopped(train, cli, kill):
    settings = ["model=mlp", "trainer.early_stop=false", "optimizer.schedule=cosine", "trainer.epochs=20"]
    settings += ["data=synthetic", "data.rows=20000", "data.valid_size=0.1", "model.hidden=[16]"]
    whole, cut = train(*settings), Ended(0, "", "", Path("cut"))
    # The weights are logged after each step, so this is some epochs past the checkpoint.
    status = run_until_signal(kill, "log_weights", 3, "train", *settings, "report=false", "out=cut")
    assert (status, cut.result["status"]) == ((130, "interrupted") if kill == signal.SIGINT else (-kill, "running"))
    assert 0 < Checkpoint.load(cut.path).n_epochs("main") < 20
    cli("resume", "cut")
    assert cut.weights == whole.weights and cut.history.equals(whole.history)
    assert read_scalars(cut.path)["loss/train"] == read_scalars(whole.path)["loss/train"]


def test_an_ensemble_that_is_killed_outright_ends_as_if_never_stopped(train, cli):
    settings = ["model=ensemble", "model.members=6", "model.hidden=[8]", "trainer.epochs=4"]
    whole, cut = train(text_table(), *settings), Ended(0, "", "", Path("cut"))
    words = ["train", f"{whole.path}.csv", "--target", "y", *settings, "report=false", "out=cut"]
    assert run_until_signal(signal.SIGKILL, "pause", 1, *words) < 0
    assert 0 < Checkpoint.load(cut.path).n_epochs("main") < 4
    cli("resume", "cut")
    assert cut.weights == whole.weights and cut.csv("predictions.csv").equals(whole.csv("predictions.csv"))


@pytest.mark.parametrize(
    "settings", [["model=mlp", "trainer.dtype=float64"], ["trainer.batch_size=64", "optimizer.lr=0.01"]]
)
def test_a_run_extends_on_other_backends(train, cli, settings):
    whole, short = (train(*settings, f"trainer.epochs={epochs}") for epochs in (9, 3))
    cli("resume", short.path, "trainer.epochs=6", "backend=torch")
    cli("resume", short.path, "trainer.epochs=9", "backend=tensorflow")
    np.testing.assert_allclose(short.history, whole.history, rtol=1e-9)
    assert short.result["backend"] == "tensorflow" and len(read_scalars(short.path)["score/test_loss"]) == 1


def test_resuming_a_finished_run_changes_nothing(train, cli):
    run = train(mixed_table(), "model=mlp", "trainer.folds=2", "trainer.refit=true")
    weights, history = run.weights, run.history
    cli("resume", run.path)
    assert run.weights == weights and run.history.equals(history)


def test_what_resume_refuses(train, cli):
    run = train(mixed_table(), "trainer.epochs=3")
    weights = run.weights
    assert "--from" in cli("resume", run.path, "optimizer.lr=0.1", status=2).err
    assert "already" in cli("resume", run.path, "trainer.epochs=2", status=2).err
    checkpoint = run.path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-300] + bytes(300))
    assert "checkpoint.safetensors is damaged" in cli("resume", run.path, status=2).err
    mixed_table(seed=1).to_csv(f"{run.path}.csv", index=False)
    assert "data has changed" in cli("resume", run.path, "trainer.epochs=6", status=2).err
    assert run.weights == weights and run.result["status"] == "finished"


def test_lost_logs_are_written_again_from_the_checkpoint(train, cli):
    run = train("model=mlp", "trainer.epochs=4")
    history, curve = run.history, read_scalars(run.path)["loss/train"]
    next(run.path.glob("events.*")).unlink()
    cli("resume", run.path)
    assert run.history.equals(history) and read_scalars(run.path)["loss/train"] == curve


def test_a_saved_scheduler_is_not_contacted(train):
    run = train("data=line")
    config = run.path / "config.yaml"
    config.write_text(config.read_text().replace("cluster: null", "cluster: tcp://127.0.0.1:1"))
    assert "cluster: null" in train("--from", run.path, "--cfg", "job").out


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_a_run_with_folds_and_a_refit_extends(train, cli, model):
    whole, short = (
        train(f"model={model}", "trainer.folds=3", "trainer.refit=true", f"trainer.epochs={n}") for n in (12, 3)
    )
    cli("resume", short.path, "trainer.epochs=12")
    assert short.weights == whole.weights and short.history.equals(whole.history)


def test_a_run_of_no_epochs_extends(train, cli):
    run = train(mixed_table().assign(twice=lambda table: 2 * table.a), "trainer.epochs=0")
    cli("resume", run.path, "trainer.epochs=100")
    assert run.result["stopped_by"] == "converged"


def test_a_run_never_goes_on_with_other_rows(train, cli):
    run = train(mixed_table(), "trainer.epochs=3")
    (run.path / "result.json").write_text((run.path / "result.json").read_text().replace('"read": 300', '"read": 303'))
    assert "began on 303 rows" in cli("resume", run.path, status=2).err
