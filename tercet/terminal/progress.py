"""Shows training as it goes: a bar on a terminal, and the lines that `trainer.print_every` asks for."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tercet.runs.single import Listener
from tercet.runs.trial import MAIN, Trial
from tercet.terminal.data import describe_data
from tercet.terminal.text import number, say

# Without the rate and the percentage, both losses fit 80 columns.
BAR = "{unit} {n_fmt}/{total_fmt} |{bar}| {elapsed}<{remaining}{postfix}"


class ProgressPrinter(Listener):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._bar: Any = None
        self._single, self._n_seen = True, 0

    def began(self, folder: Path, result: dict[str, Any], n_trials: int | None) -> None:
        self.folder, self._single, self._n_seen = folder, n_trials is None, result["epochs"]
        say(describe_data(result), end="\n\n")
        if sys.stderr.isatty():
            unit = "epoch" if self._single else "trial"
            from tqdm import tqdm

            self._bar = tqdm(total=n_trials, unit=unit, bar_format=BAR, leave=False, delay=0.3)

    def stepped(self, trials: Sequence[Trial]) -> None:
        trial = trials[0]
        if not self._single:
            if self._bar is not None:
                self._bar.set_postfix_str(f"{len(trials)} training, at epoch {trial.n_epochs}", refresh=False)
                self._bar.update(0)
            return
        history, every = trial.history(self._n_seen), trial.config.settings.trainer.print_every
        losses = {name: history[name] for name in ("train_loss", "valid_loss") if name in history}
        n_new = len(history.get("lr", ()))

        def line(index: int, digits: int = 10) -> str:
            return "  ".join(f"{name} {number(values[index], digits)}" for name, values in losses.items())

        for index in range(n_new) if every else ():
            if (epoch := self._n_seen + index + 1) == 1 or epoch % (every or 1) == 0:
                text = f"epoch {epoch:>6}  {line(index)}"
                say(text, sys.stderr) if self._bar is None else self._bar.write(text, sys.stderr)
        self._n_seen += n_new
        if self._bar is not None and n_new:
            self._bar.total = trial.fits[MAIN].members[0].epochs
            self._bar.set_postfix_str(line(-1, 4), refresh=False)
            self._bar.update(self._n_seen - self._bar.n)

    def ended(self, trial: Trial) -> None:
        self.returned(1)

    def returned(self, n_trials: int) -> None:
        if self._bar is not None and not self._single:
            self._bar.update(n_trials)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
