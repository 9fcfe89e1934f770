"""One line on standard error that shows the work under way. A thread keeps it moving while a long step says nothing."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from shutil import get_terminal_size
from typing import TypeVar

Item = TypeVar("Item")

# In seconds: the silence before the line appears, and the time between its redrawings.
ON_TERMINAL, IN_LOG = (0.5, 0.2), (3.0, 5.0)
# Without the rate and the percentage, an epoch's two losses fit 80 columns.
BAR = "{desc} {n:,}/{total:,} |{bar}| {elapsed}<{remaining}{postfix}"
COUNT, CLOCK = "{desc} {n:,} [{elapsed}{postfix}]", "{desc}... {elapsed}{postfix}"


@dataclass(eq=False)
class Task:
    work: str  # one without a name is a part of the task around it
    total: int | None = None
    done: int = 0
    note: str = ""
    started: float = field(default_factory=time.perf_counter)


class ProgressLine:
    """Shows the latest of its tasks."""

    def __init__(self, delay: float, interval: float) -> None:
        self.tasks: list[Task] = []
        self._interval, self._due = interval, time.perf_counter() + delay
        self._lock, self._n_drawn = threading.RLock(), 0

    def draw(self) -> None:
        with self._lock:
            if (now := time.perf_counter()) < self._due or not (tasks := self.tasks.copy()):
                return
            from tqdm import tqdm

            task, work = tasks[-1], next((task.work for task in tasks[::-1] if task.work), "")
            layout = BAR if task.total else COUNT if task.done else CLOCK
            text = tqdm.format_meter(
                task.done,
                task.total or 0,
                now - task.started,
                get_terminal_size().columns - 1,
                work,
                ascii="utf" not in str(getattr(sys.stderr, "encoding", "")).lower(),
                bar_format=layout,
                postfix=task.note,
            )
            self._write(text.ljust(self._n_drawn))
            self._n_drawn, self._due = len(text), now + self._interval

    def keep_drawing(self, ended: threading.Event) -> None:
        while not ended.wait(self._interval / 2):
            self.draw()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with self._lock:
            if self._n_drawn:
                self._write(" " * self._n_drawn + "\r")
            yield
            self._n_drawn = 0

    @staticmethod
    def _write(text: str) -> None:
        with suppress(OSError):  # a terminal that has gone must not stop the work
            print(f"\r{text}", end="", file=sys.stderr, flush=True)


_LINE: ContextVar[ProgressLine | None] = ContextVar("progress_line", default=None)


@contextmanager
def showing_progress(also_in_log: bool = False) -> Iterator[None]:
    """Outside of this, tasks are not shown."""
    if _LINE.get() or not (sys.stderr.isatty() or also_in_log):
        yield
        return
    line, ended = ProgressLine(*ON_TERMINAL if sys.stderr.isatty() else IN_LOG), threading.Event()
    _LINE.set(line)
    threading.Thread(target=line.keep_drawing, args=[ended], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _LINE.set(None)
        with line.hidden():
            line.tasks.clear()


@contextmanager
def working(work: str, total: int | None = None) -> Iterator[Task]:
    task, line = Task(work, total), _LINE.get()
    if line:
        line.tasks.append(task)
        line.draw()
    try:
        yield task
    finally:
        if line and task in line.tasks:
            line.tasks.remove(task)


def tracked(items: Iterable[Item], total: int, work: str = "") -> Iterator[Item]:
    with working(work, total) as task:
        for item in items:
            task.done += 1
            yield item


def progress_hidden() -> AbstractContextManager[None]:
    """For printing something else."""
    line = _LINE.get()
    return line.hidden() if line else nullcontext()
