"""Shows training as it goes: a bar on a terminal, and the lines that `trainer.print_every` asks for."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tercet.machine import nvidia_gpu
from tercet.progress import Task, working
from tercet.runs.single import Listener
from tercet.runs.trial import MAIN, Trial
from tercet.terminal.data import describe_data
from tercet.terminal.text import number, say
from tercet.trainers.backends import CUDA_SETUP, GPU_WORK

# After training for so long on the CPU, a GPU that could help is worth a note.
LONG_SECONDS = 20


class ProgressPrinter(Listener, ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder: Path | None = None
        self._single, self._n_seen, self._task = True, 0, Task("")
        self._look_for_gpu_at = math.inf

    def began(self, folder: Path, result: dict[str, Any], n_trials: int | None) -> None:
        self.folder, self._single, self._n_seen = folder, n_trials is None, result["epochs"]
        say(describe_data(result), end="\n\n")
        self._task = self.enter_context(working("Training" if self._single else "Trial", n_trials))
        self._look_for_gpu_at = time.monotonic() + LONG_SECONDS

    def stepped(self, trials: Sequence[Trial]) -> None:
        trial = trials[0]
        if time.monotonic() > self._look_for_gpu_at and _would_take_a_gpu(trial):
            self._look_for_gpu_at = math.inf
            _mention_idle_gpu(trial.config.settings.backend.name)
        if not self._single:
            self._task.note = f"{len(trials)} training, at epoch {trial.n_epochs}"
            return
        history, every = trial.history(self._n_seen), trial.config.settings.trainer.print_every
        losses = {name: history[name] for name in ("train_loss", "valid_loss") if name in history}
        n_new = len(history.get("lr", ()))

        def line(index: int, digits: int = 10) -> str:
            return "  ".join(f"{name} {number(values[index], digits)}" for name, values in losses.items())

        for index in range(n_new) if every else ():
            if (epoch := self._n_seen + index + 1) == 1 or epoch % (every or 1) == 0:
                say(f"epoch {epoch:>6}  {line(index)}", sys.stderr)
        self._n_seen += n_new
        if n_new:
            self._task.work, self._task.note = "Epoch", line(-1, 4)
            self._task.total, self._task.done = trial.fits[MAIN].members[0].epochs, self._n_seen

    def ended(self, trial: Trial) -> None:
        self.returned(1)

    def returned(self, n_trials: int) -> None:
        if not self._single:
            self._task.done += n_trials


def _would_take_a_gpu(trial: Trial) -> bool:
    """Whether `device=auto` left it on the CPU only because its backend found none."""
    return any(
        fit.chosen["device"] == "cpu" and any(state.stack_work >= GPU_WORK for state in trial.progress[name])
        for name, fit in trial.fits.items()
    )


def _mention_idle_gpu(backend: str) -> None:
    if gpu := nvidia_gpu():
        advice = CUDA_SETUP.get(backend, "backend=torch can use it, also in a resume.")
        say(f"Note: This trains on the CPU, and leaves the GPU ({gpu}) idle. {advice}", sys.stderr)
