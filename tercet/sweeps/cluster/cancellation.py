"""Dask cannot stop a running task, so a task that nobody waits for stops itself.

Dask has no public way for a task to learn that it was cancelled. This is the one use of a worker's private state.
"""

from collections.abc import Sequence

from distributed import get_worker

from tercet.runs.single import Listener
from tercet.runs.trial import Trial


class StopIfCancelled(Listener):
    def __init__(self) -> None:
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    @property
    def is_cancelled(self) -> bool:
        return bool(self._task.state == "cancelled")

    def stepped(self, trials: Sequence[Trial]) -> None:
        if self.is_cancelled:
            raise KeyboardInterrupt
