"""One config's training: its main fit, and the further fits that cross-validate, look ahead in time or refit it."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tercet.config.settings import Config, Settings
from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.fitted import to_saved
from tercet.data_modules.encoding.saved import with_encoding
from tercet.data_modules.table import Array
from tercet.data_modules.variations import all_rows, fold_datasets, latest_rows_held_out, unseen_ids_held_out
from tercet.errors import DataError
from tercet.progress import working
from tercet.runs.budget import affordable_dataset, count_fits, training_seconds
from tercet.runs.validation_rows import stops_early, usual_valid_size
from tercet.storage.checkpoint import Checkpoint
from tercet.storage.model_files import find_model, load_model
from tercet.trainers.fits import Fit, create_fit, is_least_squares
from tercet.trainers.fits.fine_tuning import starting_from
from tercet.trainers.loop import AnyStack
from tercet.trainers.member import Member, Progress
from tercet.trainers.own.callbacks import Callbacks
from tercet.trainers.predictor import Predictor
from tercet.trainers.stopping import hurry

MAIN, LATEST, UNSEEN, REFIT = "main", "latest", "unseen", "refit"
N_CHECKS = 2  # LATEST and UNSEEN
QUICK_MEMBERS, QUICK_ROWS = 2, 50_000  # of an ensemble that is only scored on the latest rows or on unseen ids
N_COMPARED_ROWS = 1024  # by which a resume sees that a network has the inputs that it had


@dataclass(frozen=True)
class PendingMember:
    """A member that has still to train, and whose it is."""

    trial: "Trial"
    fit: str
    member: Member
    progress: Progress


class Trial:
    """Fits come in stages, because a later one may take its number of epochs from an earlier one."""

    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        checkpoint: Checkpoint | None = None,
        number: int | None = None,
        start: Predictor | None = None,
    ) -> None:
        """`number` is its place in a sweep. Only a run by itself is also scored on later rows and new ids.

        `start` takes the place of the model that `model.start_from` names.
        """
        self.number = number
        self.config, self.dataset, self.checkpoint = config, dataset, checkpoint or Checkpoint()
        self.progress = self.checkpoint.progress
        self.fits: dict[str, Fit] = {}
        self.failure: Exception | None = None
        self.checked_columns: dict[str, str] = {}  # the date of LATEST, and the id of UNSEEN
        self._callbacks = Callbacks(config.settings.trainer.callbacks)
        start_from = config.settings.model.start_from
        self.start = start or (_start_model(dataset, start_from) if start_from else None)
        create = partial(self._new_fit, settings=config.settings)
        self.dataset = affordable_dataset(dataset, config.settings, self.checkpoint, create, number is not None)
        has_time = self.checkpoint.rehearsal.affordable_rows >= (1 + N_CHECKS) * dataset.count(TRAIN)
        self._stages = self._plan_stages(config.settings, look_ahead=number is None and has_time)
        self._begin_stage()

    @property
    def fold_names(self) -> list[str]:
        return [name for name in self.fits if name.startswith("fold")]

    def pending_members(self) -> list[PendingMember]:
        """The members of the current stage that have still to train; none when the trial is over."""
        while not (self.failure or self.stopped_by("diverged") or self.stopped_by("pruned")):
            pending = [
                PendingMember(self, name, member, state)
                for name, fit in self.fits.items()
                for member, state in zip(fit.members, self.progress[name], strict=True)
                if not state.ending
            ]
            if pending or not self._begin_stage():
                return pending
        self.stop("pruned")
        return []

    def stack_elsewhere(self, pending: list[PendingMember], interrupted: threading.Event) -> AnyStack | None:
        """One that trains these members on other machines, if the trial has any."""
        return None

    def stopped_by(self, ending: str) -> str | None:
        """The first fit with a member that ended so."""
        return next((name for name in self.fits if any(state.ending == ending for state in self.progress[name])), None)

    def divergence(self) -> str | None:
        """What to tell the user, if a fit diverged."""
        if not (name := self.stopped_by("diverged")):
            return None
        epoch = min(state.epoch for state in self.progress[name] if state.ending == "diverged")
        return f"Training diverged in epoch {epoch}. {self.fits[name].divergence_advice()}"

    def stop(self, ending: str, fit: str | None = None) -> None:
        for name in [fit] if fit else self.fits:
            for state in self.progress[name]:
                state.ending = state.ending or ending

    def spend(self, seconds: float, fits: list[str]) -> None:
        """Books the time of a stack's step on the fits in it."""
        for name in fits:
            self.checkpoint.seconds[name] = self.checkpoint.seconds.get(name, 0.0) + seconds / len(fits)
            self._keep_time(name)

    def call_back(self) -> None:
        """After an epoch of the main fit."""
        if not self.config.settings.trainer.callbacks or self.stopped_by("diverged"):
            return
        line = {name: values[-1] for name, values in self.history(self.n_epochs - 1).items()}
        if self._callbacks.ask_to_stop(self.n_epochs, line):
            for state in self.main_progress:
                state.ending = "callback" if state.ending in (None, "epochs") else state.ending

    def _keep_time(self, name: str) -> None:
        """Tells a fit and its members how much of `trainer.max_seconds` is left."""
        fit, checkpoint, budget = self.fits[name], self.checkpoint, self.config.settings.trainer.max_seconds
        allowed = training_seconds(budget, checkpoint.rehearsal, self._n_fits, checkpoint.preparation_seconds[name])
        spent = checkpoint.seconds.get(name, 0.0)
        for_epochs = allowed * fit.fraction_for_epochs
        fit.seconds_left = allowed - min(spent, for_epochs)
        affordable = checkpoint.n_epochs(name) * for_epochs / spent if spent and budget else math.inf
        for member, state in zip(fit.members, self.progress[name], strict=True):
            hurry(member, state, affordable)

    def predictor(self, name: str) -> Predictor:
        return self.fits[name].predictor(self.progress[name])

    @property
    def main_progress(self) -> list[Progress]:
        """Empty until the main fit's stage, whatever a checkpoint holds of it."""
        return self.progress[MAIN] if MAIN in self.fits else []

    @property
    def n_epochs(self) -> int:
        return max((state.epoch for state in self.main_progress), default=0)

    @property
    def saved_epochs(self) -> int:
        """Those of the main fit in the checkpoint, also before that fit's stage."""
        return self.checkpoint.n_epochs(MAIN)

    def history(self, start: int = 0) -> dict[str, list[float]]:
        """The main fit's epochs after `start`: the mean of its members, of which a stopped one keeps its last value."""
        states, end = self.main_progress, self.n_epochs
        end = min([end, *(state.epoch for state in states if not state.ending)])
        if end <= start:
            return {}
        if len(states) == 1:
            return {name: values[start:] for name, values in states[0].history.items()}
        histories = [state.history for state in states if state.epoch]

        def padded(values: list[float]) -> list[float]:
            return values[start:end] + values[-1:] * (end - max(start, len(values)))

        return {
            name: np.mean([padded(history[name]) for history in histories], axis=0).tolist() for name in histories[0]
        }

    def _begin_stage(self) -> bool:
        stage = next(self._stages, {})
        for name, fit in stage.items():
            self.fits[name] = fit
            if not self.checkpoint.n_epochs(name):
                self.progress[name] = [Progress.at_start(member) for member in fit.members]
            for member, state in zip(fit.members, self.progress[name], strict=True):
                if state.ending in (None, "epochs", "time"):
                    state.ending = None if state.epoch < member.epochs else "epochs"
            self._keep_time(name)
        return bool(stage)

    def _plan_stages(self, settings: Settings, look_ahead: bool) -> Iterator[dict[str, Fit]]:
        dataset, trainer = self.dataset, settings.trainer
        needs_valid = stops_early(replace(settings, trainer=replace(trainer, folds=None)))
        inner_valid_size = usual_valid_size(dataset.count(TRAIN)) if needs_valid else 0.0
        checks = dict(self._harder_checks(settings, inner_valid_size) if look_ahead else ())
        self._n_fits = count_fits(settings) + len(checks)

        if trainer.folds:
            folds = fold_datasets(dataset, trainer.folds, inner_valid_size)
            yield {f"fold{n}": self._create_fit(f"fold{n}", fold, settings) for n, fold in enumerate(folds, 1)}
            if needs_valid and not dataset.count(VALID):
                settings = self._as_learned(self.fold_names)
        main = self._create_fit(MAIN, dataset, settings)
        self.dataset = main.dataset  # with the roles that its columns had when it began
        yield {MAIN: main} | checks
        if settings.refits:
            yield {REFIT: self._create_fit(REFIT, all_rows(dataset), self._as_learned([MAIN]))}

    def _harder_checks(self, settings: Settings, valid_size: float) -> Iterator[tuple[str, Fit]]:
        """Quick fits that show what a random split hides: the error on later rows, and on ids that are new."""
        max_rows = None
        if is_least_squares(self.dataset, settings):
            settings = replace(settings, optimizer=replace(settings.optimizer, name="exact"))
        elif settings.model.name == "ensemble":
            settings, max_rows = replace(settings, model=replace(settings.model, members=QUICK_MEMBERS)), QUICK_ROWS
        for name, hold_out in ((LATEST, latest_rows_held_out), (UNSEEN, unseen_ids_held_out)):
            with suppress(DataError):  # the other rows may be too few to learn from
                if found := hold_out(self.dataset, valid_size, max_rows):
                    fit, self.checked_columns[name] = self._create_fit(name, found[1], settings), found[0]
                    yield name, fit

    @working("Preparing")
    def _create_fit(self, name: str, dataset: Dataset, settings: Settings) -> Fit:
        """With the encoding that it began with. If its members would still get other inputs, it starts again."""
        checkpoint, saved, started = self.checkpoint, self.checkpoint.encodings.get(name), time.perf_counter()
        fit = self._new_fit(with_encoding(dataset, saved) if saved else dataset, settings)
        if not self._can_continue(name, fit):
            checkpoint.discard(name)
            fit = self._new_fit(dataset, settings)
        checkpoint.encodings[name] = to_saved(fit.dataset, fit.encoding)
        if not fit.kind.shape.is_linear:  # whose rows may only stand in for the table's
            checkpoint.input_means[name] = _input_means(fit)
        checkpoint.preparation_seconds.setdefault(name, time.perf_counter() - started)
        return fit

    def _new_fit(self, dataset: Dataset, settings: Settings) -> Fit:
        return create_fit(starting_from(dataset, self.start, settings.model.name) if self.start else dataset, settings)

    def _can_continue(self, name: str, fit: Fit) -> bool:
        """An ensemble's trees choose what its networks see, and another LightGBM may grow other trees."""
        if not self.checkpoint.n_epochs(name):
            return True
        states, earlier = self.progress[name], self.checkpoint.input_means.get(name)
        if [state.weights.shape for state in states] != [member.start.shape for member in fit.members]:
            return False
        return earlier is None or same_inputs(_input_means(fit), earlier)

    def _as_learned(self, names: list[str]) -> Settings:
        """The settings with what those fits chose on their validation rows, for a fit that has none."""
        settings, fit = self.config.settings, self.fits[names[0]]
        penalties = {key: fit.chosen[f"model.{key}"] for key in ("l1", "l2") if f"model.{key}" in fit.chosen}
        changes: dict[str, Any] = {"model": replace(settings.model, **penalties)}
        has_patience = fit.dataset.count(VALID) and fit.members and fit.members[0].patience
        if settings.model.name != "ensemble" and (has_patience or self.stopped_by("callback")):
            best_epochs = [state.best_epoch for name in names for state in self.progress[name]]
            changes["trainer"] = replace(settings.trainer, epochs=round(float(np.mean(best_epochs))))
        return replace(settings, **changes)


@per_dataset
def _start_model(dataset: Dataset, path: str) -> Predictor:
    """The trials of a sweep share it. An own model's class is the one that this run names."""
    return load_model(find_model(Path(path)))


def same_inputs(means: Array, earlier: Array) -> bool:
    """By two of a checkpoint's `input_means`."""
    return means.shape == earlier.shape and np.allclose(means, earlier, rtol=1e-5, atol=1e-6)


def _input_means(fit: Fit) -> Array:
    """(members, inputs), over some training rows. Each row has another weight, so that their order counts too."""
    means = []
    for member in fit.members:
        rows = member.train[:: -(-len(member.train) // N_COMPARED_ROWS)]
        means.append(np.linspace(1, 2, len(rows)) @ member.data.x[rows] / len(rows))
    return np.array(means)
