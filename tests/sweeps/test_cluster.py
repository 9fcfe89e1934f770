"""Against real Dask processes on 127.0.0.1, which work in folders of their own."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_run, assert_same_trials, dask

import tercet
from support import mixed_table, start_tercet, text_table, wait_until
from tercet.config.compose import Request
from tercet.data_modules.reading import limits
from tercet.data_modules.table import Chunk
from tercet.errors import StorageError
from tercet.storage.logbook import read_history

distributed = pytest.importorskip("distributed")

from tercet.sweeps.cluster import dispatch, local, members, task, workers  # noqa: E402

NETWORKS = ["-m", "model=mlp", "model.hidden=[8]", "trainer.dtype=float64", "optimizer.lr=1e-3,1e-2", "seed=0,1"]
SOON_STOPPED = ["trainer.folds=3", "trainer.patience=2", "optimizer.lr=0.01"]
SLOW = ["-m", "trainer.batch_size=8", "trainer.early_stop=false", "optimizer.lr=1e-3,1e-2"]


class Scheduler:
    def __init__(self, stack, folders):
        self._stack, self._folders = stack, folders
        file = folders.mktemp("scheduler") / "address.json"
        self.process = stack.enter_context(dask("scheduler", file.parent, "--port=0", f"--scheduler-file={file}"))
        self.client = stack.enter_context(distributed.Client(scheduler_file=str(file), set_as_default=False))
        self.key = f"cluster={self.client.scheduler.address}"

    def have_workers(self, n_workers, **environment):
        arguments = self.client.scheduler.address, "--no-nanny", "--nthreads=1"
        for _ in range(n_workers - len(self.client.nthreads())):
            folder = self._folders.mktemp("worker")
            self._stack.enter_context(dask("worker", folder, *arguments, OMP_NUM_THREADS="1", **environment))
        self.client.wait_for_workers(n_workers, timeout=60)
        return self

    def n_training(self):
        return sum(self.client.run(lambda dask_worker: len(dask_worker.state.executing)).values())

    def kill(self, address):
        os.kill(self.client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
        wait_until(lambda: address not in self.client.nthreads())


@pytest.fixture(scope="module")
def shared_scheduler(tmp_path_factory):
    with ExitStack() as stack:
        yield Scheduler(stack, tmp_path_factory)


@pytest.fixture
def cluster(shared_scheduler):
    return shared_scheduler.have_workers(2)


@pytest.fixture
def empty_scheduler(tmp_path_factory):
    with ExitStack() as stack:
        yield Scheduler(stack, tmp_path_factory)


@pytest.fixture
def sent_chunks(monkeypatch):
    """The worker and the first row of each chunk that was sent."""
    sent, send = [], workers.Workers.send

    def noting(self, address, value):
        if isinstance(value, Chunk):
            sent.append((address, value.start))
        return send(self, address, value)

    monkeypatch.setattr(workers.Workers, "send", noting)
    return sent


@pytest.fixture
def many_files(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    (tmp_path / "parts").mkdir()
    for number in range(5):
        mixed_table(2000, seed=number).assign(w=number + 1).to_csv(tmp_path / "parts" / f"{number}.csv", index=False)
    return "parts", "--target", "y", "data.weight=w", "optimizer=exact"


def test_a_sweep_gives_the_local_result_and_sends_each_table_once(train, cluster, sent_chunks):
    mixed_table(seed=0).to_csv("table.csv", index=False)
    mixed_table(50, seed=1).to_csv("test.csv", index=False)
    words = "table.csv", "--target", "y", *NETWORKS, "data.test_path=test.csv", "trainer.epochs=3,4,5"
    assert_same_trials(train(*words, cluster.key).path, train(*words).path)
    assert sorted(sent_chunks) == sorted(2 * [(address, 0) for address in cluster.client.nthreads()])


def test_a_killed_worker_loses_nothing(train, cluster):
    words = *SLOW, "trainer.epochs=1000"

    def kill_one():
        wait_until(lambda: cluster.n_training() == 2)
        cluster.kill(min(cluster.client.nthreads()))

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_one)
        spread = train(*words, cluster.key)
        killing.result()
    assert_same_trials(spread.path, train(*words).path)


def test_ctrl_c_frees_the_workers_and_the_sweep_resumes(cli, train, cluster, tmp_path):
    process = start_tercet("train", *SLOW, "trainer.epochs=10000000", "report=false", "out=cut", cluster.key)
    try:
        wait_until(lambda: cluster.n_training() == 2)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "To continue: tercet resume cut\ntercet: Interrupted.\n"
    finally:
        process.kill()
    assert process.returncode == 130
    wait_until(lambda: cluster.n_training() == 0)
    cli("resume", "cut", "trainer.epochs=5", "cluster=null")
    cli("resume", "cut", "trainer.epochs=9", cluster.key)
    assert_same_trials(tmp_path / "cut", train(*SLOW, "trainer.epochs=9").path)


def test_failures_are_recorded_as_they_are_locally(train, cluster):
    words = "-m", "optimizer.lr=0.01,1e6", "data.target=MEDV,absent", "trainer.epochs=20"
    spread = train(*words, cluster.key)
    assert set(spread.csv("trials.csv").status) == {"finished", "diverged", "failed"}
    assert_same_trials(spread.path, train(*words).path)


def test_a_plain_scheduler_answers_without_keys(cluster):
    assert answers_without_keys(int(cluster.key.rpartition(":")[2]))


def test_a_search_proposes_the_local_trials(train, cluster):
    words = "tune.trials=12", "trainer.epochs=30"
    assert_same_trials(train(*words, cluster.key, command="tune").path, train(*words, command="tune").path)


def test_a_search_prunes_and_keeps_its_time_budget(train, cluster):
    words = "model=mlp", "model.hidden=[8]", "optimizer.lr=tag(log,interval(1e-6,1e-1))", cluster.key
    pruning = train(*words, "tune.trials=16", "trainer.epochs=40", command="tune")
    assert set(pruning.csv("trials.csv").status) == {"finished", "pruned"}
    assert json.loads((pruning.path / "sweep.json").read_text())["search"]["rungs"]
    timed = train(*words, "tune.max_seconds=0.01", "trainer.epochs=1000000", "trainer.early_stop=false", command="tune")
    assert json.loads((timed.path / "0" / "result.json").read_text())["stopped_by"] == "time"


def test_the_summaries_of_many_files_are_spread(train, cluster, many_files, sent_chunks):
    words = *many_files, "trainer.folds=2"
    spread, alone = train(*words, cluster.key), train(*words)
    np.testing.assert_allclose(spread.line, alone.line, rtol=1e-12)
    assert spread.result["cross_validation"]["mean"] == pytest.approx(alone.result["cross_validation"]["mean"])
    assert [start for _, start in sent_chunks] == [0, 2000, 4000, 6000, 8000]
    assert {address for address, _ in sent_chunks} == set(cluster.client.nthreads())


def test_no_worker_gets_the_whole_of_a_huge_table(train, cluster, many_files, sent_chunks, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_COPIED_CELLS", 1000)
    words = *many_files, "-m", "model.l2=0,0.1"
    assert_same_trials(train(*words, cluster.key).path, train(*words).path)
    assert len(sent_chunks) == 5


def test_the_chunks_of_a_killed_worker_are_sent_again(train, cluster, many_files, sent_chunks, monkeypatch):
    start, started = workers.Workers.start, []

    def killing(self, address, function, sent):
        started.append(address)
        if len(started) == 8:
            cluster.kill(address)
        return start(self, address, function, sent)

    monkeypatch.setattr(workers.Workers, "start", killing)
    np.testing.assert_allclose(train(*many_files, cluster.key).line, train(*many_files).line, rtol=1e-12)
    assert [start for _, start in sent_chunks[5:]] == [0, 4000, 8000]


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(train, cluster, many_files):
    table = pd.read_csv("parts/3.csv")
    table.loc[4, "a"] = np.inf
    table.to_csv("parts/3.csv", index=False)
    assert "row 6005" in train(*many_files, "data.test_size=0", cluster.key, status=2).err


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (text_table(), ["model=ensemble", "model.members=6", "trainer.epochs=9"]),
        (mixed_table(), ["model=ensemble", "model.members=2", "trainer.epochs=3", "trainer.folds=2"]),
        # Batches that a lone member would halve, and folds that stop at different epochs.
        (mixed_table(), ["model=mlp", "model.hidden=[192,192]", "trainer.batch_size=128", *SOON_STOPPED]),
        (mixed_table(n_classes=3), ["trainer.folds=3"]),
    ],
)
def test_the_members_of_one_run_are_spread_and_give_the_local_result(train, cluster, monkeypatch, table, words):
    start, used = workers.Workers.start, set()
    monkeypatch.setattr(workers.Workers, "start", lambda self, *more: used.add(more[0]) or start(self, *more))
    monkeypatch.setattr(members, "ROUND_SECONDS", 1e6)  # so that only histograms end a round
    spread, alone = train(table, *words, cluster.key), train(table, *words)
    assert used == set(cluster.client.nthreads())
    assert_same_run(spread.path, alone.path)
    assert spread.result["notices"] == alone.result["notices"]
    if "model=ensemble" in words:
        assert histograms(spread.path) == histograms(alone.path) != []


def histograms(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder), {"histograms": 0}).Reload()
    return [(event.step, event.histogram_value) for event in events.Histograms("weights/weight0")]


def test_a_spread_run_is_interrupted_and_resumed_here_or_there(cluster, tmp_path, monkeypatch):
    table, words = mixed_table(), ["model=mlp", "model.members=3", "trainer.epochs=12", "report=false"]
    start, n_started = workers.Workers.start, count(1)

    def interrupting(*arguments):
        if next(n_started) in (6, 10):  # in the third round of the run, and in the second of its first resume
            signal.raise_signal(signal.SIGINT)
        return start(*arguments)

    monkeypatch.setattr(workers.Workers, "start", interrupting)
    with pytest.raises(KeyboardInterrupt):
        tercet.train(table, "y", [*words, cluster.key], out=tmp_path / "cut")
    assert (tercet.open_run(tmp_path / "cut").result["status"], len(read_history(tmp_path / "cut")["epoch"])) == (
        "interrupted",
        2,
    )
    with pytest.raises(KeyboardInterrupt):
        tercet.resume(tmp_path / "cut", table, [cluster.key])
    assert tercet.resume(tmp_path / "cut", table).result["status"] == "finished"
    assert_same_run(tmp_path / "cut", tercet.train(table, "y", words, out=tmp_path / "whole").path)


def test_a_spread_run_asks_its_callbacks_after_every_epoch(train, cluster):
    words = "model=mlp", "model.members=2", "trainer.callbacks=[clusters.stop_after_seven]"
    spread = train(mixed_table(), *words, cluster.key)
    assert (spread.result["stopped_by"], len(spread.history)) == ("callback", 7)


def test_a_spread_run_keeps_its_time_budget_in_every_stage(train, cluster):
    words = "model=mlp", "trainer.folds=2", "trainer.epochs=1000000", "trainer.early_stop=false"
    result = train(*words, "trainer.max_seconds=0.001", cluster.key).result
    assert (result["stopped_by"], result["cross_validation"]["folds"]) == ("time", 2)


def test_only_the_workers_of_a_spread_run_need_its_device(train, cluster):
    ended = train("model=mlp", "model.members=2", "device=cuda", cluster.key, status=2)
    assert "runs only on the CPU" in ended.err
    assert ended.result["status"] == "failed"  # and so it began here


def test_a_worker_with_other_inputs_is_refused(train, cluster, monkeypatch):
    monkeypatch.setattr("tercet.trainers.ensemble.views.INPUT_SIZE", 3.0)  # only on this side
    assert "same versions" in train("model=ensemble", "model.members=6", cluster.key, status=2).err


def test_a_single_network_says_that_it_trained_here(train, cluster):
    assert "The cluster was not used" in train("model=mlp", "trainer.epochs=1", cluster.key).err


def test_local_workers_from_a_script_without_a_main_guard(train, tmp_path):
    (tmp_path / "script.py").write_text(
        "import pandas, tercet\n"
        "table = pandas.read_csv('run0.csv')\n"
        "tercet.sweep(table, 'y', ['model.l2=0,0.1,1', 'report=false', 'cluster=local'], out='spread')\n"
    )
    alone = train(mixed_table(), "-m", "model.l2=0,0.1,1")
    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert_same_trials(tmp_path / "spread", alone.path)


def answers_without_keys(port):
    """Whether Dask's protocol can be spoken on that port, plainly or by TLS with other keys."""

    async def greet(address, **options):
        await (await distributed.comm.connect(address, timeout=0.5, **options)).close()

    for scheme, options in (("tcp", {}), ("tls", distributed.Security.temporary().get_connection_args("client"))):
        with suppress(OSError, TimeoutError):
            asyncio.run(asyncio.wait_for(greet(f"{scheme}://127.0.0.1:{port}", **options), 0.5))
            return True
    return False


def test_local_workers_need_keys_listen_on_loopback_and_end_with_a_killed_parent(tmp_path):
    import psutil  # comes with Dask

    words = *SLOW, "trainer.epochs=10000000", "cluster=local", "out=cut"
    with start_tercet("train", *words, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        try:
            wait_until((tmp_path / "cut").exists)
            family = [parent := psutil.Process(process.pid), *parent.children()]
            listening = [[link.laddr for link in one.net_connections() if link.status == "LISTEN"] for one in family]
            answers = [answers_without_keys(address.port) for addresses in listening for address in addresses]
        finally:
            process.kill()
    assert len(family) > 1
    assert [{address.ip for address in addresses} for addresses in listening] == len(family) * [{"127.0.0.1"}]
    assert not any(answers)

    def has_ended(one):
        with suppress(psutil.NoSuchProcess):
            return one.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(has_ended, family)))


@pytest.mark.parametrize(
    ("gpus", "n_trials", "expected"),
    [(2, 100, [("3", "4"), ("5", "4")]), (0, 100, 8 * [(None, "1")]), (0, 2, 2 * [(None, "4")])],
)
def test_local_workers_share_the_gpus_and_cores(monkeypatch, gpus, n_trials, expected):
    monkeypatch.setattr(local, "CPU_COUNT", 8)
    monkeypatch.setattr(local.load_backend("numpy"), "devices", lambda: [f"cuda:{n}" for n in range(gpus)])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    found = local.worker_environments(Request([]).config().settings, n_trials)
    assert [(own.get("CUDA_VISIBLE_DEVICES"), own["OMP_NUM_THREADS"]) for own in found] == expected


@pytest.mark.parametrize(
    ("words", "n_workers"),
    [
        ("model=mlp trainer.epochs=100 seed=range(8)", 8),
        ("model=mlp trainer.epochs=1000 seed=range(64)", 1),
        ("model=mlp trainer.epochs=1,10,100000", 1),
        ("model=mlp trainer.epochs=1 seed=range(8) device=cuda", 1),
        ("model=ensemble seed=range(8)", 1),
        ("seed=range(8)", 8),
    ],
)
def test_a_gpu_takes_the_place_of_the_cores_only_for_enough_work(train, monkeypatch, words, n_workers):
    def count_workers(settings, n_trials, security):
        raise tercet.ConfigError(f"{len(local.worker_environments(settings, n_trials))} workers")

    monkeypatch.setattr(local, "CPU_COUNT", 8)
    monkeypatch.setattr(local.load_backend("numpy"), "devices", lambda: ["cuda:0"])
    monkeypatch.setattr(workers, "local_scheduler", count_workers)
    assert train("data=tips", "cluster=local", "-m", *words.split(), status=2).err == f"tercet: {n_workers} workers\n"


@pytest.mark.parametrize(("words", "accepts"), [((), False), (("-m", "seed=0,1"), False), ((), True)])
def test_an_unreachable_scheduler_is_refused(train, monkeypatch, words, accepts):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if accepts:
            reserved.listen()
        ended = train(*words, f"cluster=tcp://127.0.0.1:{reserved.getsockname()[1]}", status=2)
    assert "cannot reach" in ended.err
    assert not ended.path.exists()


def test_a_scheduler_without_a_fitting_worker_is_refused(train, empty_scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "FIRST_WORKER_SECONDS", 0.3)
    assert "no worker" in train(empty_scheduler.key, status=2).err
    (tmp_path / "tercet.py").write_text("__version__ = '0.0.1'")
    empty_scheduler.have_workers(1, PYTHONPATH=str(tmp_path))
    assert "has tercet 0.0.1" in train(empty_scheduler.key, status=2).err
    assert not list(tmp_path.glob("run*"))


def test_a_lost_scheduler_ends_the_sweep_with_a_message(train, empty_scheduler):
    def kill():
        wait_until(empty_scheduler.n_training)
        empty_scheduler.client.close()
        empty_scheduler.process.kill()

    empty_scheduler.have_workers(1)
    with ThreadPoolExecutor() as pool:
        pool.submit(kill)
        ended = train(*SLOW, "trainer.epochs=10000000", empty_scheduler.key, status=2)
    assert "connection to the scheduler was lost" in ended.err


def test_mistakes_in_the_key_are_refused(train, monkeypatch):
    assert "must be local or" in train("cluster=locl", status=2).err
    assert "must be local or" in train("cluster=tcp://127.0.0.1:port", status=2).err
    assert "one value" in train("-m", "cluster=null,local", status=2).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[cluster]"' in train("cluster=local", status=2).err


@pytest.mark.parametrize("name", ["../result.json", "{tmp}/outside", "model/../../x", "a\\..\\b", ""])
def test_only_plain_file_names_are_accepted(tmp_path, name):
    with pytest.raises(StorageError, match="no plain path"):
        task.unpack({"config.yaml": b"", name.format(tmp=tmp_path): b""}, tmp_path / "sweep" / "0")
    assert not list(tmp_path.iterdir())
