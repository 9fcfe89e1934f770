"""Keeps a run within `trainer.max_seconds`: a timed rehearsal on a few rows shows how many it can afford."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tercet.config.settings import Settings
from tercet.data_modules.dataset import TRAIN, VALID, Dataset
from tercet.data_modules.variations import thinned
from tercet.errors import TercetError
from tercet.progress import working
from tercet.storage.checkpoint import Checkpoint, Rehearsal
from tercet.trainers.fits import Fit
from tercet.trainers.loop import create_stack
from tercet.trainers.member import Progress
from tercet.trainers.scoring import score

WARM_UP_ROWS, FEWEST_ROWS = 500, 4000
# For each second of the budget, the first rehearsal takes so many rows, or rows times weights, or encoded cells.
ROWS_A_SECOND, WORK_A_SECOND, CELLS_A_SECOND = 1000, 2e8, 1e5
# Fixed costs make few rows look slow. So a rehearsal that took less than this part of the time is done again, on more.
CHEAP, GROWTH = 1 / 20, 4
FEWEST_EPOCHS = 3
SCORING_MARGIN = 1.5  # a model that has trained for longer has more members and trees
# For what does not grow with the rows, such as intervals, the run's files and its report.
CLOSING_SECONDS, CLOSING_FRACTION = 3.0, 0.2
LEAST_FRACTION = 0.3  # of the budget, that the fits get whatever came before; half of it is for training


@working("Preparing")
def affordable_dataset(
    dataset: Dataset, settings: Settings, checkpoint: Checkpoint, create_fit: Callable[[Dataset], Fit], is_trial: bool
) -> Dataset:
    """A new run first rehearses, unless its table is small. The trials of a sweep keep all rows that rank them."""
    budget, started = settings.trainer.max_seconds, time.perf_counter()
    if budget and dataset.count(TRAIN) > FEWEST_ROWS and not (checkpoint.progress or checkpoint.encodings):
        # One pass over the table serves all rehearsals, and often the run too.
        pool = replace(dataset, held=thinned(dataset, FEWEST_ROWS + GROWTH**2 * ROWS_A_SECOND * budget).held)
        checkpoint.rehearsal = _rehearse(pool, create_fit, budget, count_fits(settings), started)
        dataset = pool if checkpoint.rehearsal.affordable_rows < dataset.count(TRAIN) else dataset
    return thinned(dataset, checkpoint.rehearsal.affordable_rows, [VALID] * is_trial)


def _rehearse(
    dataset: Dataset, create_fit: Callable[[Dataset], Fit], budget: float, n_fits: int, started: float
) -> Rehearsal:
    n_train, affordable, scoring = dataset.count(TRAIN), math.inf, 0.0
    n_rows = max(_guess_rows_a_second(dataset, create_fit) * budget / n_fits, WARM_UP_ROWS)
    while 2 * n_rows < n_train:
        began = time.perf_counter()
        with suppress(TercetError):  # few rows may fail where all would not; any other error comes again in the run
            whole, scoring = _seconds_per_row(thinned(dataset, n_rows), create_fit)
            affordable = max(_usable(budget, time.perf_counter() - started) / n_fits / whole, n_rows, FEWEST_ROWS)
            if affordable > GROWTH * n_train or time.perf_counter() - began > CHEAP * budget:
                break
        n_rows *= GROWTH
    return Rehearsal(affordable, scoring * min(affordable, n_train), time.perf_counter() - started)


def _guess_rows_a_second(dataset: Dataset, create_fit: Callable[[Dataset], Fit]) -> float:
    """From the size of a fit on very few rows. Scoring it also imports all that a rehearsal must not time."""
    try:
        fit = create_fit(thinned(dataset, WARM_UP_ROWS))
        _score(fit, [Progress.at_start(member) for member in fit.members])
    except TercetError:
        return ROWS_A_SECOND
    n_weights = max(len(fit.members), 1) * fit.kind.shape.n_weights
    return min(ROWS_A_SECOND, WORK_A_SECOND / n_weights, CELLS_A_SECOND / len(fit.encoding.encoder.names))


def count_fits(settings: Settings) -> int:
    return 1 + (settings.trainer.folds or 0) + settings.refits


def training_seconds(budget: float | None, rehearsal: Rehearsal, n_fits: int, preparation: float) -> float:
    """What one fit has for training. The fits have equal parts, and some training is worth being late for."""
    if budget is None:
        return math.inf
    left = _usable(budget, rehearsal.seconds) / n_fits - preparation - rehearsal.scoring_seconds
    return max(left, LEAST_FRACTION / 2 * budget / n_fits)


def _usable(budget: float, spent: float) -> float:
    """Where loading a framework has used up the time, the run is late anyway, and should at least be good."""
    return max(budget - spent - min(CLOSING_SECONDS, CLOSING_FRACTION * budget), LEAST_FRACTION * budget)


def _seconds_per_row(dataset: Dataset, create_fit: Callable[[Dataset], Fit]) -> tuple[float, float]:
    """For the shortest run that is worth having, and for its scoring alone."""
    started = time.perf_counter()
    fit = create_fit(dataset)
    preparation = time.perf_counter() - started
    progress = [Progress.at_start(member) for member in fit.members]
    training = _train(fit, progress) if any(not state.ending for state in progress) else 0.0
    started = time.perf_counter()
    if not any(state.ending == "diverged" for state in progress):
        _score(fit, progress)
    scoring = SCORING_MARGIN * (time.perf_counter() - started)
    return (preparation + training + scoring) / dataset.count(TRAIN), scoring / dataset.count(TRAIN)


def _train(fit: Fit, progress: list[Progress]) -> float:
    """The seconds of a whole path, or of the fewest epochs. The first step is not timed, because it may compile."""
    members = [replace(member, epochs=max(member.epochs, FEWEST_EPOCHS)) for member in fit.members]
    stack = create_stack(fit.kind, members, progress)
    stack.step()
    started, first_epoch = time.perf_counter(), progress[0].epoch
    while stack.running and (fit.kind.follows_path or progress[0].epoch == first_epoch):
        stack.step()
    seconds = time.perf_counter() - started
    if fit.kind.follows_path:
        return seconds
    n_epochs = min(fit.members[0].epochs, FEWEST_EPOCHS)
    return seconds / max(progress[0].epoch - first_epoch, 1) * n_epochs / fit.fraction_for_epochs


def _score(fit: Fit, progress: list[Progress]) -> None:
    fit.seconds_left = 0
    predictor = fit.predictor(progress)
    fit.findings(predictor, score(predictor, fit.dataset), progress)
