"""What tests in several folders share."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
BACKENDS = ["numpy", "torch", "tensorflow"]

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real test data is not here")


def mixed_table(n_rows=300, seed=0, n_classes=0):
    """Numbers of different scales, a category, and a target `y` that depends on all of them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": random.normal(size=n_rows),
            "b": random.normal(1000, 50, n_rows),
            "c": random.exponential(0.01, n_rows),
            "kind": random.choice(["east", "north", "west"], n_rows),
        }
    )
    y = 2 * table.a - table.b / 40 + 90 * table.c + 1.5 * (table.kind == "west") + random.normal(40, 1, n_rows)
    table["y"] = pd.qcut(y, n_classes, labels=list("pqrstu"[:n_classes])).astype(str) if n_classes else y
    return table


def text_table(n_rows=300, seed=0):
    """A text, a category of many levels and a date, each of which tells about `y`. One target is wild."""
    table, random = mixed_table(n_rows, seed), np.random.default_rng([seed, 1])
    words = ["good", "bad", "fine", "awful", "cheap", "fast", "slow", "nice", "red", "blue"]
    shops, days = random.integers(0, 40, n_rows), random.integers(0, 60, n_rows)
    table["note"] = [" ".join(random.choice(words, 8)) for _ in range(n_rows)]
    table["shop"] = [f"shop{number}" for number in shops]
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    table["y"] += 3 * table.note.str.count("good") + random.normal(0, 4, 40)[shops] + random.normal(0, 4, 60)[days]
    table.loc[3, "y"] = 1e6
    return table


def read_scalars(folder):
    """Each tag's steps and values, by TensorBoard's own reader."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    [file] = folder.rglob("events.*.tercet")
    events = EventAccumulator(str(file), {"scalars": 0}, purge_orphaned_data=False).Reload()
    return {tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def start_tercet(*arguments, **options):
    """In a process of its own."""
    command = [sys.executable, "-m", "tercet", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


_SIGNALLED = """
import itertools, signal, sys
from tercet.cli import main
from tercet.runs import record, scheduler
number, name, n_calls, *arguments = sys.argv[1:]
method, calls = getattr(record.Record, name), itertools.count(1)
def then_signal(*positional, **named):
    method(*positional, **named)
    if next(calls) == int(n_calls):
        signal.raise_signal(int(number))
setattr(record.Record, name, then_signal)
scheduler.CHECKPOINT_SECONDS = -1  # the first step is saved
sys.exit(main(arguments))
"""


def run_until_signal(number, method, n_calls, *arguments):
    """The exit status of a command that gets the signal after so many calls of that method of `Record`.

    A signal from outside could come after the command has ended.
    """
    command = [sys.executable, "-c", _SIGNALLED, *map(str, [int(number), method, n_calls, *arguments])]
    return subprocess.run(command, check=False).returncode


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@dataclass
class Ended:
    """What a command left behind."""

    status: int
    out: str
    err: str
    path: Path | None = None

    @property
    def result(self):
        return json.loads((self.path / "result.json").read_text(), parse_constant=pytest.fail)

    def csv(self, name):
        return pd.read_csv(self.path / name)

    @property
    def history(self):
        return self.csv("history.csv")

    @property
    def weights(self):
        return (self.path / "model" / "weights.safetensors").read_bytes()

    @property
    def line(self):
        """The intercept, then the coefficients."""
        linear = self.result["linear"]
        return np.array([linear["intercept"], *linear["coefficients"].values()])
