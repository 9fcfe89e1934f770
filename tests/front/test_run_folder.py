import errno
import time
from pathlib import Path

import pytest
import yaml

from support import read_scalars, start_tercet, wait_until


def test_what_a_run_leaves(train):
    run = train("data=tips", "model=mlp", "trainer.epochs=3")
    config = yaml.safe_load((run.path / "config.yaml").read_text())
    assert "out" not in config and config["optimizer"]["lr"] == "auto"
    assert list(run.history) == ["epoch", "train_loss", "valid_loss", "lr"]
    assert list(run.history.lr) == [run.result["auto"]["optimizer.lr"]] * 3
    scalars = read_scalars(run.path)
    for tag in ("loss/train", "loss/valid", "lr", "valid/r2"):
        assert [step for step, _ in scalars[tag]] == [1, 2, 3]
    assert scalars["score/test_rmse"][0][1] == pytest.approx(run.result["metrics"]["test"]["rmse"])
    assert (run.result["format"], run.result["status"], run.result["device"]) == (1, "finished", "cpu")
    assert f"--logdir {run.path}" in run.out


def test_a_folder_with_files_is_never_overwritten(cli):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    for command in (["train"], ["train", "-m", "seed=0,1"], ["tune"], ["compare"]):
        assert "already holds files" in cli(*command, "out=mine", status=2).err
    assert [file.name for file in Path("mine").iterdir()] == ["notes.txt"]


def test_runs_of_the_same_second_get_different_folders(cli, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "now")
    for _ in range(3):
        cli("train", "data=line", "report=false")
    assert sorted(folder.name for folder in Path("runs").iterdir()) == ["now-line", "now-line-2", "now-line-3"]


def test_a_running_run_logs_as_it_goes_and_cannot_be_resumed(cli):
    process = start_tercet("train", "trainer.epochs=100000000", "trainer.early_stop=false", "out=live")
    try:
        wait_until(lambda: Path("live/history.csv").exists() and Path("live/history.csv").stat().st_size > 100)
        assert "still going" in cli("resume", "live", status=2).err
    finally:
        process.terminate()
    assert "tercet resume live" in process.communicate()[1] and process.returncode == 130


@pytest.mark.parametrize("n_writes", range(1, 6))
def test_a_full_disk_is_a_clear_error_and_loses_nothing(cli, train, monkeypatch, n_writes):
    whole, write, calls = train("data=tips"), Path.write_bytes, iter(range(1000))

    def write_until_full(path, content):
        if next(calls) > n_writes:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        cut = train("data=tips", status=2)
    assert "No space left" in cut.err
    cli("resume", cut.path)
    assert cut.weights == whole.weights and cut.history.equals(whole.history)


def test_an_output_folder_that_cannot_be_made(cli):
    Path("file").write_text("")
    assert "Cannot write" in cli("train", "out=file/run", status=2).err
