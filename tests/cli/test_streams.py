import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def tercet(*arguments, **options):
    command = [sys.executable, "-m", "tercet", *map(str, arguments)]
    return subprocess.run(command, check=False, text=True, **options)


def test_training_finishes_when_nobody_reads_its_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    out = tmp_path / "run"
    ended = tercet("train", "report=false", "trainer.print_every=1", f"out={out}", stdout=writer, stderr=writer)
    os.close(writer)
    assert ended.returncode == 0
    assert json.loads((out / "result.json").read_text())["status"] == "finished"


def test_a_closed_output_is_no_error():
    ended = tercet("inspect", stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named():
    with Path("/dev/full").open("w") as full:
        ended = tercet("inspect", stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 2
    assert ended.stderr.startswith("tercet: The output could not be written")
