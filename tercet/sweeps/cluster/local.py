"""`cluster=local`: a scheduler in this process, and a worker process for each GPU or core."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dask.system import CPU_COUNT
from distributed import LocalCluster, Security

from tercet.config.settings import Config, Settings
from tercet.data_modules.threads import THREAD_VARIABLES
from tercet.errors import ConfigError, TercetError
from tercet.runs.scheduler import MAX_MEMBERS
from tercet.runs.table_cache import TableCache
from tercet.sweeps.sweep import Executor, preview_trial
from tercet.trainers.backends import GPU_WORK
from tercet.trainers.frameworks import load_backend

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
KEY, CERTIFICATE = "key.pem", "certificate.pem"


@contextmanager
def local_scheduler(settings: Settings, n_trials: int | None, security: Security) -> Iterator[str]:
    """Its address, once all workers have joined. Only who has the keys of `security` can connect."""
    environments = worker_environments(settings, n_trials)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tercet-", ignore_cleanup_errors=True)))
        # Even without a dashboard Dask serves HTTP, by default on every interface.
        quiet = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, host=LOOPBACK, security=security, scheduler_kwargs=quiet, silence_logs=False)
        )
        # A temporary folder is open only to its owner. Arguments, which every account can list, hold only the paths.
        (scratch / KEY).write_text(security.tls_worker_key)
        (scratch / CERTIFICATE).write_text(security.tls_worker_cert)
        logs = {}
        for number, environment in enumerate(environments):
            log = scratch / f"{number}.log"
            logs[stack.enter_context(_worker(cluster.scheduler_address, environment, log))] = log
        deadline = time.monotonic() + START_SECONDS
        while len(cluster.scheduler.workers) < len(logs):
            for process, log in logs.items():
                if process.poll() is not None or time.monotonic() > deadline:
                    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise ConfigError(f"cluster=local: a worker did not start. Its log ends with: {last_line}")
            time.sleep(0.05)
        yield cluster.scheduler_address


def is_for_gpus(configs: Sequence[Config], cache: TableCache, n_trials: int | None) -> bool:
    """Whether `device=auto` would send a worker's stack to a GPU. The first and the last config stand for all."""
    n_gpus = len(load_backend(configs[0].settings.backend.name).devices())
    for config in (configs[0], *configs[1:][-1:]) if n_gpus else ():
        # These two do much of their work when they are prepared, so they go by what is usual for them.
        if (model := config.settings.model.name) == "ensemble":
            return True
        if model != "linear":
            with suppress(TercetError):  # the trial will report it
                fits = preview_trial(config, cache, Executor()).fits.values()
                work = sum(member.work(fit.kind.shape) for fit in fits for member in fit.members)
                n_stacked = 1 if model == "own" else min(math.ceil((n_trials or 1) / n_gpus), MAX_MEMBERS["network"])
                if work * n_stacked >= GPU_WORK:
                    return True
    return False


def worker_environments(settings: Settings, n_trials: int | None) -> list[dict[str, str]]:
    """Each worker's own GPU, and its share of the cores."""
    found = [] if settings.device == "cpu" else load_backend(settings.backend.name).devices()
    per_worker: list[dict[str, str]]
    if not found:
        per_worker = [{}] * CPU_COUNT
    elif settings.device in ("auto", "cuda") and found[0].startswith("cuda"):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[: len(found)] if visible else map(str, range(len(found)))
        per_worker = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus]
    else:
        per_worker = [{}]
    per_worker = per_worker[:n_trials]
    threads = dict.fromkeys(THREAD_VARIABLES, str(max(1, CPU_COUNT // len(per_worker))))
    return [threads | variables for variables in per_worker]


@contextmanager
def _worker(address: str, environment: dict[str, str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """A program of its own, because Dask's way, multiprocessing, would run the user's script again."""
    command = [sys.executable, "-P", "-m", "tercet.sweeps.cluster.local_worker", address, f"--host={LOOPBACK}"]
    command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0", "--no-nanny", "--nthreads=1"]
    command += ["--memory-limit=0", f"--death-timeout={START_SECONDS}"]
    command += [f"--tls-key={log.with_name(KEY)}", f"--tls-cert={log.with_name(CERTIFICATE)}"]
    command += [f"--tls-ca-file={log.with_name(CERTIFICATE)}", "--protocol=tls"]
    shared = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(log.parent)}
    with log.open("wb") as stream:
        process = subprocess.Popen(
            command,
            env=os.environ | shared | environment,
            stdin=subprocess.PIPE,
            stdout=stream,
            stderr=stream,
            start_new_session=True,  # Ctrl-C is for this process to handle
        )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()
