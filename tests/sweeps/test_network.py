"""A cluster across two network namespaces, in which a worker dies and the link is cut."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from clusters import assert_same_run, assert_same_trials, dask

from support import ROOT, mixed_table

pytest.importorskip("distributed")

HOME, AWAY = "10.9.0.1", "10.9.0.2"
ADDRESS = f"tcp://{HOME}:8786"
NETWORKS = ["model=mlp", "model.hidden=[8]", "trainer.epochs=12", "trainer.metrics=[clusters.mishap]"]
RUNS = {"sweep": ["-m", *NETWORKS, "seed=range(6)"], "folds": [*NETWORKS, "trainer.folds=4"]}
# One process for both commands, because starting one takes longer than they do.
CLIENT = f"""
import sys, distributed
from pathlib import Path
from tercet.cli import main
def train(name, words, mishaps):
    for file in mishaps:
        Path(file).write_text("5")
    assert not main(["train", "table.csv", "--target", "y", "report=false", "cluster={ADDRESS}", "out=" + name, *words])
with distributed.Client("{ADDRESS}", timeout=120) as client:
    client.wait_for_workers(3, timeout=120)
train("sweep", {RUNS["sweep"]}, ["worker0/die", "worker2/cut"])
Path("worker2/cut.done").unlink()
train("folds", {RUNS["folds"]}, ["worker1/die", "worker2/cut"])
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True)


@pytest.fixture
def namespaces():
    """For each of two that a wire joins, the words that run a command in it."""
    names = {f"tercet-{os.getpid()}-home": HOME, f"tercet-{os.getpid()}-away": AWAY}
    with ExitStack() as stack:
        for name in names:
            if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name], check=False).returncode:
                pytest.skip("network namespaces need root and iproute2")
            stack.callback(ip, "netns", "delete", name)
        home, away = names
        ip("-n", home, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", away)
        for name, host in names.items():
            ip("-n", name, "address", "add", f"{host}/24", "dev", "wire")
            for link in ("lo", "wire"):
                ip("-n", name, "link", "set", link, "up")
        yield [["ip", "netns", "exec", name] for name in names]


def test_a_killed_worker_and_a_cut_link_change_no_result(train, namespaces, tmp_path):
    home, away = namespaces
    mixed_table().to_csv("table.csv", index=False)
    # These come first, so that the workers find numba's kernels compiled.
    alone = {name: train("table.csv", "--target", "y", *words).path for name, words in RUNS.items()}
    with ExitStack() as stack:
        stack.enter_context(dask("scheduler", tmp_path, "--port=8786", host=HOME, prefix=home))
        for number in range(3):
            (folder := tmp_path / f"worker{number}").mkdir()
            words = ADDRESS, "--no-nanny", "--nthreads=1"
            stack.enter_context(dask("worker", folder, *words, host=AWAY, prefix=away, OMP_NUM_THREADS="1"))
        paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
        command = [*home, sys.executable, "-c", CLIENT]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True, timeout=300)
    happened = sorted(file.relative_to(tmp_path).as_posix() for file in tmp_path.glob("*/*.done"))
    assert happened == ["worker0/die.done", "worker1/die.done", "worker2/cut.done"]
    assert_same_trials(tmp_path / "sweep", alone["sweep"])
    assert_same_run(tmp_path / "folds", alone["folds"])
