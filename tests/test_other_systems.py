"""What Windows, Apple silicon and other Pythons do differently, with stand-ins for each."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from support import ROOT
from tercet import machine
from tercet.data_modules import threads
from tercet.errors import StorageError
from tercet.storage.folder import write_file


def hold_open(monkeypatch, n_tries):
    """As on Windows, where a file cannot be replaced while it is open."""
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * n_tries

    def replace_once_closed(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(Path, "replace", replace_once_closed)
    monkeypatch.setattr(machine, "REPLACE_PAUSES", (0, 0, 0))


def test_writing_waits_for_a_reader(cli, train, monkeypatch):
    hold_open(monkeypatch, 3)
    run = train("data=line")
    hold_open(monkeypatch, 3)
    Path("new.csv").write_text("x\n1\n2\n")
    cli("predict", run.path, "new.csv", "--output", "out.csv")
    assert Path("out.csv").stat().st_size


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch):
    write_file(file := tmp_path / "trials.csv", "old")
    hold_open(monkeypatch, 4)
    with pytest.raises(StorageError, match=r"trials\.csv.*open in another program"):
        write_file(file, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_child_waits_for_its_parent_elsewhere_than_on_standard_input():
    script = """
import os, time
from tercet.sweeps.lifetime import end_with_parent
end_with_parent()
print(os.read(0, 1), flush=True)
time.sleep(1000)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"b''"
    assert child.returncode == 1


@pytest.mark.parametrize(("asked", "expected"), [("3", 3), ("2,1", 2), ("64", 8), ("", 8), ("0", 8), ("all", 8)])
def test_threads_are_limited_without_a_blas_that_can_be_asked(monkeypatch, asked, expected):
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: Mock(**{"select.return_value.info": list}))
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    with threads.BlasLimit() as n_threads:
        assert n_threads == expected


@pytest.mark.skipif(os.name == "nt", reason="it is a shell script")
def test_the_run_script_starts_afresh_after_a_python_without_wheels_or_one_that_is_gone(tmp_path):
    for folder in ("scripts", "requirements"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)

    def run(name, pip_status):
        (python := tmp_path / name).write_text(f"""#!/bin/sh
case $2 in
    venv) mkdir -p "$3/bin"; for file in python pip tercet; do ln -s "$0" "$3/bin/$file"; done ;;
    pip) exit {pip_status} ;;
    "") echo {name} ;;
esac
""")
        python.chmod(0o755)
        environment = os.environ | {"PYTHON": str(python)}
        return subprocess.run([tmp_path / "scripts/run"], env=environment, capture_output=True, text=True)

    assert "PYTHON=" in run("no-wheels", 1).stderr
    assert run("first", 0).stdout == run("unused", 0).stdout == "first\n"
    (tmp_path / "first").unlink()
    assert run("second", 0).stdout == "second\n"
