"""Stops a search's poor trials early, by asynchronous successive halving (Li and others, 2020)."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tercet.runs.scheduler import Watcher
from tercet.runs.trial import MAIN, Trial

# Trials are compared at these epochs, and the best third go on. Before the first, a slow start says little.
REDUCTION = 3
RUNGS = [12 * REDUCTION**power for power in range(15)]


class RungScore(NamedTuple):
    """A trial's best validation score up to a rung. Lower is better."""

    trial: int
    epoch: int
    score: float


class Pruner(Watcher):
    """Each decision follows from the `scores` that came before it, so a resume that has them decides the same."""

    def __init__(
        self, scores: Sequence[RungScore], monitor: str, seconds_left: float, save: Callable[["Pruner"], None] | None
    ) -> None:
        """`save` is called when there are new scores, before a checkpoint can pass their rung."""
        self.scores, self._monitor, self._save = list(scores), monitor, save
        self._deadline = time.perf_counter() + seconds_left
        self._passed: dict[int | None, int] = {}  # each trial's latest rung

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.perf_counter()

    def stepped(self, trials: Sequence[Trial]) -> None:
        n_known = len(self.scores)
        for trial in trials:
            settings = trial.config.settings
            # A fit that follows folds or another fit is never cut short, because it is saved under their score.
            if self.seconds_left <= 0 and not (settings.trainer.folds or settings.refits):
                trial.stop("time")
            elif (reached := self._new_score(trial)) and self._is_poor(reached):
                trial.stop("pruned")
        if self._save and len(self.scores) > n_known:
            self._save(self)

    def copy_for_worker(self) -> Callable[[], "Pruner"]:
        """A function that makes the copy, since a worker has its own clock."""
        return partial(Pruner, self.scores, self._monitor, self.seconds_left, None)

    def merge(self, scores: Sequence[RungScore]) -> None:
        """Takes over what a worker's copy has seen."""
        known = {(entry.trial, entry.epoch) for entry in self.scores}
        self.scores += [entry for entry in scores if (entry.trial, entry.epoch) not in known]
        if self._save:
            self._save(self)

    def _new_score(self, trial: Trial) -> RungScore | None:
        """The score of a network that is still training and has just reached a rung."""
        settings = trial.config.settings
        if (
            settings.model.name == "linear"
            or settings.trainer.folds
            or all(state.ending for state in trial.main_progress)
        ):
            return None
        rung = max((epoch for epoch in RUNGS if epoch <= trial.n_epochs), default=0)
        if trial.number is None or rung == self._passed.get(trial.number, 0):
            return None
        self._passed[trial.number], column = rung, f"valid_{self._monitor}"
        values = trial.history().get(column, ())[:rung]
        sign = -1 if trial.fits[MAIN].higher_is_better else 1
        best = min((sign * value for value in values if not math.isnan(value)), default=math.inf)
        return RungScore(trial.number, rung, best) if math.isfinite(best) else None

    def _is_poor(self, reached: RungScore) -> bool:
        """Whether it is outside the best third of its rung so far. A new score joins the rung."""
        rivals = []
        for entry in (entry for entry in self.scores if entry.epoch == reached.epoch):
            if entry.trial == reached.trial:  # it was here before the search was interrupted
                reached = entry
                break
            rivals.append(entry.score)
        else:
            self.scores.append(reached)
        return sum(score < reached.score for score in rivals) >= max((len(rivals) + 1) // REDUCTION, 1)
