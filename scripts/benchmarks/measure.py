"""Timing, and the lines that report it."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BACKENDS = ("numpy", "torch", "tensorflow")
PEERS = Path(__file__).parent / "peers"
# A child's peak memory starts at its parent's, so a small process in between starts and measures it.
MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(status != 0)
"""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float = 0
    output: str = ""

    def __str__(self):
        shown = f"{self.seconds:.3g} s" if self.seconds >= 0.1 else f"{1000 * self.seconds:.3g} ms"
        return f"{shown}, {self.megabytes:.0f} MB" if self.megabytes else shown


def process(*arguments, repeats=3):
    """The best of several whole processes of Python."""

    def once():
        with tempfile.NamedTemporaryFile("r") as figures:
            command = [sys.executable, "-c", MEASURE, figures.name, sys.executable, *map(str, arguments)]
            ended = subprocess.run(
                command, capture_output=True, text=True, env=os.environ | {"PYTHONWARNINGS": "ignore"}
            )
            if ended.returncode:
                sys.exit(f"{arguments} failed:\n{ended.stderr}")
            seconds, peak = map(float, figures.read().split())
        return Timing(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), ended.stdout)

    return min(once() for _ in range(repeats))


def tercet(*arguments, repeats=3):
    return process("-m", "tercet", *arguments, repeats=repeats)


def peer(script, *arguments, repeats=3):
    return process(PEERS / f"{script}.py", *arguments, repeats=repeats)


def call(function, repeats=3):
    """The best of several calls."""

    def once():
        started = time.perf_counter()
        function()
        return Timing(time.perf_counter() - started)

    return min(once() for _ in range(repeats))


def report(work, ours, peer_name=None, theirs=None):
    against = f"{peer_name}: {theirs}  ratio {theirs.seconds / ours.seconds:.2f}" if theirs else ""
    print(f"{work:<52}{ours!s:<20}{against}", flush=True)
