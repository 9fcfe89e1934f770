"""Real Dask processes for tests, and what their results must share with local ones."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from support import read_scalars

CUT_SECONDS = 2


@contextmanager
def dask(program, folder, *arguments, host="127.0.0.1", prefix=(), **environment):
    command = [*prefix, sys.executable, "-m", f"distributed.cli.dask_{program}", f"--host={host}", *arguments]
    command += ["--no-dashboard", f"--dashboard-address={host}:0"]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": paths} | environment
    process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def assert_same_trials(folder, expected):
    def contents(sweep):
        return {str(file.relative_to(sweep)).partition("tfevents")[0] for file in sweep.rglob("*")}

    assert contents(folder) == contents(expected)
    for name in ["trials.csv", *(file.relative_to(expected) for file in expected.glob("*/*.csv"))]:
        pd.testing.assert_frame_equal(pd.read_csv(folder / name), pd.read_csv(expected / name), rtol=1e-8)


def assert_same_run(folder, expected):
    """To the last bit, but for the times."""
    for name in ("history.csv", "predictions.csv", "model/weights.safetensors"):
        assert (folder / name).read_bytes() == (expected / name).read_bytes(), name
    results = [json.loads((run / "result.json").read_text()) for run in (folder, expected)]
    for key in ("metrics", "cross_validation", "out_of_fold", "auto", "device", "epochs", "stopped_by"):
        assert results[0].get(key) == results[1].get(key), key
    curves = [read_scalars(run) | {"loss+/4 seconds": None} for run in (folder, expected)]
    assert curves[0] == curves[1]


def stop_after_seven(epoch):
    return epoch.number == 7


def mishap(actual, predicted):
    """A metric that strikes in the midst of a worker's task.

    A file named `die` or `cut` in the worker's folder counts down its calls. At 0, that happens once.
    """
    for name, happen in (("die", _die), ("cut", _cut_link)):
        with suppress(FileNotFoundError):
            if n_left := int(Path(name).read_text()):
                Path(name).write_text(str(n_left - 1))
            else:
                Path(name).rename(f"{name}.done")
                happen()
    return float(abs(actual - predicted).max())


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _cut_link():
    """The task goes on meanwhile, so its result meets a link that is down."""
    subprocess.run(["ip", "link", "set", "wire", "down"], check=True)
    threading.Timer(CUT_SECONDS, subprocess.run, [["ip", "link", "set", "wire", "up"]]).start()
