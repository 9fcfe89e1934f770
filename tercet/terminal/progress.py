"""Shows training as it goes: a bar on a terminal, and the lines that `trainer.print_every` asks for."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tercet.progress import Task, working
from tercet.runs.single import Listener
from tercet.runs.trial import MAIN, Trial
from tercet.terminal.data import describe_data
from tercet.terminal.text import number, say


class ProgressPrinter(Listener, ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder: Path | None = None
        self._single, self._n_seen, self._task = True, 0, Task("")

    def began(self, folder: Path, result: dict[str, Any], n_trials: int | None) -> None:
        self.folder, self._single, self._n_seen = folder, n_trials is None, result["epochs"]
        say(describe_data(result), end="\n\n")
        self._task = self.enter_context(working("Training" if self._single else "Trial", n_trials))

    def stepped(self, trials: Sequence[Trial]) -> None:
        trial = trials[0]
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
