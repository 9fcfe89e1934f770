import errno
import sys
import time
from pathlib import Path

import pytest
import yaml

from support import read_scalars, start_tercet, wait_until


def test_what_a_run_leaves(train):
    run = train("data=tips", "model=mlp", "trainer.epochs=3")
    config = yaml.safe_load((run.path / "config.yaml").read_text())
    assert "out" not in config and config["optimizer"]["lr"] == "auto"
    assert list(run.history) == ["epoch", "train_loss", "valid_loss", "lr", "valid_rmse", "valid_mae", "valid_r2"]
    assert list(run.history.lr) == [run.result["auto"]["optimizer.lr"]] * 3
    scalars = read_scalars(run.path)
    for tag in ("loss/train", "loss/valid", "lr", "valid/r2"):
        assert [step for step, _ in scalars[tag][:3]] == [1, 2, 3]
    assert scalars["score/test_rmse"][0][1] == pytest.approx(run.result["metrics"]["test"]["rmse"])
    assert (run.result["format"], run.result["status"], run.result["device"]) == (2, "finished", "cpu")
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
    assert sorted(folder.name for folder in Path("runs").iterdir()) == [
        f"now-line-y-linear{end}" for end in ("", "-2", "-3")
    ]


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


@pytest.mark.parametrize(
    "command", ["train out=locked/new", "train --from locked/run", "resume locked/run", "evaluate locked/run a.csv"]
)
def test_a_folder_that_the_user_may_not_enter(cli, monkeypatch, command):
    stat = Path.stat

    def refuse(path, **options):  # real permissions would not hold for root
        if "locked" in path.parts:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return stat(path, **options)

    cli("train", "data=line", "report=false", "out=locked/run")
    monkeypatch.setattr(Path, "stat", refuse)
    assert "Permission denied" in cli(*command.split(), status=2).err


def test_twenty_runs_at_once_keep_apart(cli):
    processes = [start_tercet("train", "data=line", "report=false", f"seed={seed}") for seed in range(16)]
    rivals = [start_tercet("train", "data=line", "report=false", "out=one") for _ in range(4)]
    for process in processes + rivals:
        process.communicate()
    seeds = [yaml.safe_load(file.read_text())["seed"] for file in Path("runs").glob("*/config.yaml")]
    assert sorted(seeds) == list(range(16)) and not any(process.returncode for process in processes)
    assert sorted(process.returncode for process in rivals) == [0, 2, 2, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_cap_on_memory_is_named(cli):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    process = start_tercet("train", "data=synthetic", "data.rows=100000000", "data.columns=9", preexec_fn=cap)
    message = process.communicate()[1]
    assert process.returncode == 2 and "4.0 GB" in message and "Traceback" not in message
