"""A bug says that it is one, and keeps its traceback."""

from pathlib import Path

import pytest

import tercet
from tercet.storage.folder import read_json, reading, write_json

IN_A_RUN = [
    "tercet.runs.scheduler.create_stack",
    "tercet.runs.record.conclude",
    "tercet.runs.record.save_predictions",
    "tercet.runs.record.Logbook",
]


def planted_bug(*_, **__):
    raise IndexError("planted")


@pytest.mark.parametrize("place", IN_A_RUN)
@pytest.mark.parametrize("command", [["train"], ["train", "-m", "seed=0,1"], ["tune", "tune.trials=2"]])
def test_a_bug_keeps_its_traceback_until_a_resume_succeeds(cli, monkeypatch, place, command):
    with monkeypatch.context() as patch:
        patch.setattr(place, planted_bug)
        message = cli(*command, "data=tips", "report=false", "out=run", status=1).err
    assert "IndexError: planted. This is a bug in tercet" in message and message.count("\n") == 1
    assert {"planted_bug" in file.read_text() for file in Path("run").rglob("traceback.txt")} == {True}
    cli("resume", "run")
    assert not list(Path("run").rglob("traceback.txt"))


def test_a_bug_in_the_report_is_not_blamed_on_the_run(cli, train, monkeypatch):
    run = train("data=line")
    monkeypatch.setattr("tercet.report.run_page.run_page", planted_bug)
    message = cli("report", run.path, status=1).err
    assert "bug in tercet" in message and "damaged" not in message
    assert "planted_bug" in (run.path / "traceback.txt").read_text()


def test_a_bug_before_there_is_a_folder_shows_its_traceback(cli, monkeypatch):
    monkeypatch.setattr("tercet.runs.table_cache.open_table", planted_bug)
    message = cli("train", status=1).err
    assert "planted_bug" in message and "bug in tercet" in message
    with pytest.raises(IndexError, match="bug in tercet"):
        tercet.train()


def test_a_lack_of_memory_is_no_bug(train, monkeypatch):
    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr("tercet.runs.scheduler.create_stack", run_out)
    for run in (train("data=line", status=2), train("data=tips", "-m", "seed=0,1", status=2)):
        assert "Out of memory" in run.err and "bug" not in run.err


def test_only_a_changed_file_is_called_damaged(tmp_path):
    write_json(file := tmp_path / "some.json", {"format": 1, "values": [0.1, float("nan")]})
    with pytest.raises(IndexError), reading(file):
        read_json(file)["values"][2]
    file.write_text(file.read_text().replace("0.1,", ""))
    with pytest.raises(tercet.StorageError, match="damaged"), reading(file):
        read_json(file)["values"][1]
