"""Further processes for a sweep of many small linear trials.

Such a trial spends its time in Python, scoring and writing its folder, so threads would not help.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tercet.data_modules.threads import ONE_BLAS_THREAD, THREAD_VARIABLES
from tercet.errors import TercetError
from tercet.runs.single import Listener
from tercet.runs.table_cache import TableCache
from tercet.sweeps.lifetime import end_with_parent
from tercet.sweeps.sweep import Executor, SweepPlan, SweepRunner

# Starting a process takes as long as this many trials.
START_TRIALS = 80
MIN_TRIALS_EACH = 150
MAX_CELLS = 10**6  # each process reads the table itself


def train_in_processes(sweep: SweepRunner, numbers: Sequence[int]) -> None:
    n_processes = _count_processes(sweep, numbers)
    n_each = (len(numbers) - START_TRIALS) // n_processes
    portions = [numbers[index * n_each : (index + 1) * n_each] for index in range(n_processes - 1)]
    with ExitStack() as stack:
        processes = [stack.enter_context(_start(sweep.folder, portion)) for portion in portions]
        try:
            sweep.train(numbers[sum(map(len, portions)) :])
            for process in processes:
                process.wait()
        finally:
            for process in processes:
                process.terminate()
            stack.close()
            sweep.recall(delegated := [number for portion in portions for number in portion])
    # Whatever stopped a process, such as a full disk, shows itself here.
    left = sorted(set(delegated) & set(sweep.unfinished()))
    sweep.listener.returned(len(delegated) - len(left))
    sweep.train(left)


def _count_processes(sweep: SweepRunner, numbers: Sequence[int]) -> int:
    if len(numbers) < 2 * MIN_TRIALS_EACH or sweep.executor.is_remote or not sweep.cache.reads_by_itself:
        return 1
    for values in (sweep.plan.base | changes for changes in sweep.plan.changes):
        if (values["backend.name"], values["model.name"]) != ("numpy", "linear") or "data._target_" in values:
            return 1
    try:
        table = sweep.cache.table(sweep.plan.config(numbers[0]))
    except TercetError:
        return 1
    with ONE_BLAS_THREAD as n_cores:
        return min(n_cores, len(numbers) // MIN_TRIALS_EACH) if table.n_rows * len(table.types) <= MAX_CELLS else 1


def _start(folder: Path, numbers: Sequence[int]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", __name__, str(folder), *map(str, numbers)]
    quiet = subprocess.DEVNULL
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment)


if __name__ == "__main__":
    gc.freeze()
    end_with_parent()
    with suppress(KeyboardInterrupt):
        SweepRunner(Path(sys.argv[1]), SweepPlan.load(Path(sys.argv[1])), TableCache(), Listener(), Executor()).train(
            list(map(int, sys.argv[2:]))
        )
