"""What a run predicts for training rows that a model never saw, and the threshold that it chooses from them."""

from typing import Any

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import TEST, VALID
from tercet.runs.trial import MAIN, Trial
from tercet.trainers.metrics import Piece, best_f1_threshold, positive_probability
from tercet.trainers.scoring import HeldOut, score

LISTED_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def fold_predictions(trial: Trial) -> dict[str, HeldOut]:
    """For each of `trainer.folds`, by the name of its fit."""
    return {name: _predict_part(trial, name, TEST) for name in trial.fold_names}


def out_of_fold(trial: Trial, folds: dict[str, HeldOut]) -> HeldOut | None:
    """From cross-validation, or else from an ensemble's own folds."""
    if not folds:
        return trial.fits[MAIN].out_of_fold(trial.progress[MAIN])
    return HeldOut(*(np.concatenate(column) for column in zip(*folds.values(), strict=True)))


def choose_threshold(trial: Trial, folds: dict[str, HeldOut] | None = None) -> float:
    """The one of the settings, or the best for F1 on rows that are neither trained on nor test rows."""
    fit = trial.fits[MAIN]
    if fit.settings.model.threshold != "f1":
        return fit.scorer.target.threshold
    held_out = out_of_fold(trial, fold_predictions(trial) if folds is None else folds)
    return best_f1_threshold(fit.scorer.target, *(held_out or _predict_part(trial, MAIN, VALID)).piece(fit.dataset))


def describe_decision(target: Target, miss_cost: float, judged: Piece) -> dict[str, Any]:
    """The `decision` section of a result: how many of the judged rows each threshold would catch, and at what cost."""
    outputs, y, _ = judged
    probability, is_positive = positive_probability(target, outputs), y == target.positive

    def outcome(threshold: float) -> dict[str, float]:
        flagged = probability >= threshold
        caught, false_alarms = (int(np.count_nonzero(flagged & rows)) for rows in (is_positive, ~is_positive))
        missed = int(np.count_nonzero(is_positive)) - caught
        counts = {"caught": caught, "missed": missed, "false_alarms": false_alarms}
        return {"threshold": threshold, **counts, "cost": miss_cost * missed + false_alarms}

    outcomes = [outcome(threshold) for threshold in sorted({*LISTED_THRESHOLDS, target.threshold})]
    return {"threshold": target.threshold, "miss_cost": miss_cost, "thresholds": outcomes}


def _predict_part(trial: Trial, name: str, part: int) -> HeldOut:
    dataset = trial.fits[name].dataset
    rows = dataset.rows(part)
    return HeldOut(rows, score(trial.predictor(name), dataset, dataset.part == part).outputs[rows])
