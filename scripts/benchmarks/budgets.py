"""Memory on wide tables, the time budget, and the speed of an ensemble's predictions."""

import os
import pty
import select
import subprocess
import sys
import time

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.measure import call, report, tercet

BUDGET, N_ROWS = 10, 1_000_000
READ = """
import sys
from tercet.config.compose import Request
from tercet.runs.table_cache import TableCache
TableCache().dataset(Request([f"data.path={sys.argv[1]}", "data.target=y"]).config())
"""


def wide():
    """the peak memory of train, with its report, on wide tables"""
    for n_rows, n_columns in ((100, 2500), (100, 9000), (2000, 2500)):
        x, _ = inputs.numbers(n_rows, n_columns)
        pd.DataFrame(x.round(3)).add_prefix("x").assign(y=x[:, :3].sum(axis=1)).to_csv("wide.csv", index=False)
        for model in ("ensemble", "mlp"):
            timing = tercet("train", "wide.csv", "-t", "y", f"model={model}", repeats=1)
            report(f"{model}, {n_rows:,} rows of {n_columns:,} columns", timing)


def ten_seconds():
    """trainer.max_seconds=10 on a million rows, with the report, and the longest silence on a terminal"""
    from tercet import open_run

    tercet("train", "model=ensemble", "trainer.epochs=1", "report=false", repeats=1)  # compiles
    table, random = inputs.mixed(N_ROWS), np.random.default_rng(0)
    words, picked = np.array([f"word{number}" for number in range(5000)]), random.zipf(1.3, (N_ROWS, 8)) % 5000
    texts, pushes = [" ".join(row) for row in words[picked].tolist()], random.normal(0, 0.5, 5000)[picked].sum(axis=1)
    table.to_csv("plain.csv", index=False)
    table.assign(text=texts, y=table.y + pushes).to_csv("text.csv", index=False)
    for name in ("plain", "text"):
        reading = _on_terminal("-c", READ, f"{name}.csv")[0]
        for model in ("linear", "mlp", "ensemble"):
            words = [f"{name}.csv", "-t", "y", f"model={model}", f"trainer.max_seconds={BUDGET}", f"out={name}-{model}"]
            seconds, silence = _on_terminal("-m", "tercet", "train", *words)
            result = open_run(f"{name}-{model}").result
            n_train, r2 = result["rows"]["train"], result["metrics"]["test"]["r2"]
            print(
                f"{model} on {name}.csv: {seconds - reading:.1f} s beyond {reading:.1f} s of reading, silent for "
                f"{silence:.1f} s; {n_train:,} training rows, test r2 {r2:.3f}",
                flush=True,
            )
    for command, *words in (["predict", "text.csv", "--output", "out.csv"], ["evaluate", "text.csv"], ["report"]):
        seconds, silence = _on_terminal("-m", "tercet", command, "text-ensemble", *words)
        print(f"{command}: {seconds:.1f} s, silent for {silence:.1f} s", flush=True)


def predicting():
    """the rows that an ensemble predicts in a second, from a DataFrame"""
    from tercet import train

    table = inputs.mixed(200_000)
    model = train(table[:20_000], "y", ["model=ensemble", "report=false"]).model
    for rows, repeats in ((table[:1], 100), (table, 3)):
        timing = call(lambda rows=rows: model.predict(rows), repeats)
        report(f"{len(rows):,} rows, {len(rows) / timing.seconds:,.0f} a second", timing)


def _on_terminal(*arguments):
    """The seconds that a process of Python takes, and the most between two things that it writes."""
    screen, terminal = pty.openpty()
    process = subprocess.Popen([sys.executable, *arguments], stdout=terminal, stderr=terminal)
    times, written = [time.perf_counter()], b""
    while process.poll() is None:
        if select.select([screen], [], [], 0.01)[0]:
            written += os.read(screen, 2**16)
            times.append(time.perf_counter())
    times.append(time.perf_counter())
    os.close(screen)
    os.close(terminal)
    if process.returncode:
        sys.exit(f"{arguments} failed:\n{written.decode()}")
    return times[-1] - times[0], np.diff(times).max()
