"""Sweeps and searches."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import accuracy
from benchmarks.measure import Timing, peer, report, tercet

SEARCH_SECONDS = 20


def sweeps():
    """sweeps, whole process"""
    rates = ",".join(f"{rate:.4g}" for rate in np.geomspace(1e-4, 1e-2, 64))
    data = ["data=synthetic", "data.rows=5689", "data.columns=16", "data.test_size=0", "data.valid_size=0.1"]
    network = ["model=mlp", "optimizer=adam", "model.hidden=[64,64]", "model.dropout=0", "trainer.batch_size=256"]
    settings = [
        *data,
        *network,
        "trainer.epochs=20",
        "trainer.early_stop=false",
        f"optimizer.lr={rates}",
        "report=false",
    ]
    plain = peer("hydra_sweep", "-m", f"+lr={rates}", repeats=1)
    joblib = peer("hydra_sweep", "-m", f"+lr={rates}", "hydra/launcher=joblib", repeats=1)
    for backend in ("numpy", "tensorflow", "torch"):
        ours = tercet("train", "-m", *settings, f"backend={backend}")
        report(f"64 rates, 5,120 x 16, 20 epochs, on {backend}", ours, "Hydra multirun", plain)
        report("", ours, "Hydra with joblib", joblib)
    empty = Timing(peer("hydra_sweep", "-m", "+job=range(1000)", repeats=1).seconds)
    for varied in ("optimizer.lr=range(0.0001,0.10005,0.0001)", "model.l2=range(0.001,1.0005,0.001)"):
        ours = tercet("train", "-m", varied, "report=false")
        report(f"1,000 linear trials of {varied.partition('=')[0]} on Boston", ours, "1,000 empty Hydra jobs", empty)


def cluster():
    """two one-core workers against one, whole process; the workers have trained before"""
    data = ["data=synthetic", "data.rows=10000", "data.columns=16", "report=false"]
    long = ["trainer.early_stop=false", "trainer.epochs=400"]
    works = {
        "8 networks of 400 epochs": ["-m", "model=mlp", "seed=range(8)", *long],
        "one ensemble of 400 epochs": ["model=ensemble", *long],
        "one default ensemble": ["model=ensemble"],
    }

    def timings(n_workers):
        with dask_workers(n_workers) as address:
            train = partial(tercet, "train", *data, f"cluster={address}", repeats=1)
            train("model=ensemble", "trainer.epochs=1")
            return [train(*words) for words in works.values()]

    for work, on_two, on_one in zip(works, timings(2), timings(1), strict=True):
        report(f"{work}, on two workers", on_two, "on one", on_one)


@contextmanager
def dask_workers(n_workers):
    """Their scheduler's address. Each is a process that computes on one thread."""
    from distributed import LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as scheduler, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, "--no-nanny"]
        command += ["--nthreads=1", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        for _ in range(n_workers):
            worker = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
        scheduler.wait_for_workers(n_workers, timeout=120)
        yield scheduler.scheduler_address


def searches():
    """the validation loss of tune, and of Optuna around a PyTorch loop, on the same rows in the same time"""
    for name, files, facts in accuracy.benchmark_tables():
        target = facts["target"]
        settings = [
            "model=mlp",
            "data.test_size=0",
            f"tune.max_seconds={SEARCH_SECONDS}",
            "report=false",
            f"out={name}",
        ]
        ours = tercet("tune", files[0], "--target", target, *settings, repeats=1)
        result = json.loads(Path(name, "result.json").read_text())
        held = Path(name, str((best := result["best"])["trial"]), "predictions.csv")
        theirs = peer("optuna_search", files[0], target, held, ours.seconds, repeats=1)
        loss, n_trials = theirs.output.split()
        print(
            f"{name:<12}tercet {best['valid_loss']:<12.5g}({len(result['trials'])} trials, {ours.seconds:.0f} s)"
            f"   Optuna {float(loss):<12.5g}({n_trials} trials, {theirs.seconds:.0f} s)",
            flush=True,
        )
