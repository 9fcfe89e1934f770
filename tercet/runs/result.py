"""What result.json says of a run."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from tercet.data_modules.dataset import PARTS, TEST, TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.encoding.features import LevelCount
from tercet.data_modules.encoding.fitted import Encoding
from tercet.data_modules.sample import sample_mask
from tercet.progress import working
from tercet.runs.baseline import baseline_of
from tercet.runs.data_notices import data_notices
from tercet.runs.decisions import choose_threshold, describe_decision, fold_predictions, out_of_fold
from tercet.runs.memory_notices import memory_notices
from tercet.runs.notices import notices
from tercet.runs.timeline import timeline_of
from tercet.runs.trial import MAIN, REFIT, Trial
from tercet.storage.folder import FORMAT
from tercet.trainers.calibration import natural_limits, shortfall, widened
from tercet.trainers.fits import Fit
from tercet.trainers.intervals import AdaptiveInterval
from tercet.trainers.member import Progress
from tercet.trainers.metrics import Metrics, mean_and_spread
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import HeldOut, Scores, score
from tercet.trainers.shapley import centred_on


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    scores: Scores  # of the main fit
    predictor: Predictor  # to save: the refit, if there is one
    out_of_fold: HeldOut | None
    timeline: dict[str, Any] | None  # of the main fit


def describe(trial: Trial, status: str) -> dict[str, Any]:
    """The part of a result that is known before the end."""
    dataset, settings = trial.dataset, trial.config.settings
    fit = trial.fits.get(MAIN) or next(iter(trial.fits.values()))
    chosen = fit.chosen | {"data.task": dataset.target.task, "data.valid_size": dataset.settings.valid_size}
    return {
        "format": FORMAT,
        "kind": "run",
        "status": status,
        "task": dataset.target.task,
        "target": dataset.target.column,
        "classes": dataset.target.classes,
        **({"positive": dataset.target.classes[dataset.target.positive]} if dataset.target.is_binary else {}),
        "model": settings.model.name,
        "method": fit.method,
        **({"variance_power": dataset.target.variance_power} if dataset.target.has_log_link else {}),
        "backend": settings.backend.name,
        "device": fit.chosen["device"],
        "epochs": trial.n_epochs,
        "rows": _count_rows(dataset),
        "columns": _describe_columns(fit.dataset, fit.encoding),
        "reading": list(dataset.tables.main.notes),
        "metrics": {name: {} for name in PARTS},
        **_about_own_metrics(fit),
        "auto": {key: value for key, value in chosen.items() if trial.config.values.get(key, "auto") == "auto"},
        "versions": _versions(settings.backend.name),
    } | ({"retrained": trial.checkpoint.retrained} if trial.checkpoint.retrained else {})


@working("Scoring")
def conclude(trial: Trial, status: str) -> Outcome:
    """Scores a trial that has trained."""
    dataset, fit, progress = trial.dataset, trial.fits[MAIN], trial.progress[MAIN]
    folds = fold_predictions(trial)
    threshold = choose_threshold(trial, folds)
    predictor = trial.predictor(MAIN).with_threshold(threshold)
    scores = score(predictor, dataset, sample=sample_mask(dataset))
    baseline = baseline_of(dataset, fit.scorer)
    result = describe(trial, status) | {"metrics": scores.metrics, "baseline": baseline.facts}
    if dataset.target.is_binary:
        rows = dataset.rows(dataset.judged_part)
        judged = HeldOut(rows, scores.outputs[rows]).piece(dataset)
        result["decision"] = describe_decision(predictor.scorer.target, fit.settings.model.miss_cost, judged)
    if progress:
        longest = max(progress, key=lambda state: state.epoch)
        result |= {"stopped_by": longest.ending, "best_epoch": max(state.best_epoch for state in progress)}
    result |= fit.findings(predictor, scores, progress)
    if trial.start:
        result["start"] = {
            "from": fit.settings.model.start_from,
            "metrics": _start_metrics(trial.start, fit, threshold),
        }
    if folds:
        scorers = {name: trial.fits[name].scorer.with_threshold(threshold) for name in folds}
        result["cross_validation"] = mean_and_spread([scorers[n].score([folds[n].piece(dataset)]) for n in folds])
    for name, column in trial.checked_columns.items():
        side = trial.fits[name]
        result[name] = {
            "column": column,
            "rows": side.dataset.count(TEST),
            "metrics": _test_metrics(trial, name, threshold),
        }
        if len(side.members) < len(fit.members):
            result[name]["quick_fit"] = {"members": len(side.members), "rows": side.dataset.count(TRAIN)}
    if scores.n_duplicates is not None:
        result["duplicate_test_rows"] = scores.n_duplicates
    held = fit.held_out(scores, progress)
    predictor = _with_interval(fit, predictor, scores, held)
    timeline = timeline_of(predictor, dataset, scores.outputs, baseline)
    # Later rows are a true backtest. The test rows count only for a refit, which trains on them.
    later = np.flatnonzero((dataset.part == VALID) | (dataset.part == TEST) & (REFIT in trial.fits))
    widening = shortfall(predictor, dataset, HeldOut(later, scores.outputs[later]))
    if REFIT in trial.fits:
        refit, predictor = trial.fits[REFIT], trial.predictor(REFIT).with_threshold(threshold)
        refit_scores = score(predictor, refit.dataset)
        findings = refit.findings(predictor, refit_scores, trial.progress[REFIT])
        result |= {key: findings[key] for key in ("linear", "leading_coefficients", "exact") if key in findings}
        result["refit"] = {"rows": refit.dataset.count(TRAIN), "metrics": refit_scores.metrics["train"]}
        predictor = _with_interval(
            refit, predictor, refit_scores, refit.held_out(refit_scores, trial.progress[REFIT]) or held
        )
    if forecast := predictor.forecast:
        cycles = list(dict.fromkeys(season.cycle for season in forecast.seasons))
        result["forecast"] = {
            "series": forecast.series.columns,
            "n_series": len(forecast.series.keys),
            "form": forecast.form,
            "seasons": cycles,
            "half_life": forecast.half_life,
        }
    assert scores.sample
    about_data = data_notices(dataset, fit.encoding, scores.sample, fit.encoding_options(fit.settings).rich)
    result["notices"] = [*about_data, *notices(result, trial.config.settings, scores.sample), *memory_notices(fit)]
    saved = widened(predictor, widening)
    # Centring takes about as long as a small network's training, so a trial's waits until it is explained.
    if trial.number is None or result["model"] != "mlp":
        saved = centred_on(saved, dataset)
    return Outcome(result, scores, saved, out_of_fold(trial, folds), timeline)


def _with_interval(fit: Fit, predictor: Predictor, scores: Scores, held: HeldOut | None) -> Predictor:
    interval = fit.interval(predictor, scores, held)
    limits = natural_limits(fit.dataset) if isinstance(interval, AdaptiveInterval) else (None, None)
    return replace(predictor, interval=interval, limits=limits)


def _test_metrics(trial: Trial, name: str, threshold: float) -> Metrics:
    dataset = trial.fits[name].dataset
    return score(trial.predictor(name).with_threshold(threshold), dataset, dataset.part == TEST).metrics["test"]


@per_dataset
def _count_rows(dataset: Dataset) -> dict[str, Any]:
    counts = {name: dataset.count(part) for name, part in PARTS.items()}
    skipped = {reason: count for reason, count in dataset.tables.main.skipped.items() if count}
    counts |= {"test_file": dataset.tables.test.n_rows} if dataset.tables.test else {}
    return {"read": dataset.tables.n_rows, "dropped": dict(dataset.dropped), **counts, "skipped_lines": skipped}


def _describe_columns(dataset: Dataset, encoding: Encoding) -> dict[str, dict[str, Any]]:
    """Counts and ranges are of the training rows. Unreadable cells are counted in all rows."""
    profile, used = encoding.profile, set(encoding.encoder.columns)
    columns: dict[str, dict[str, Any]] = {name: {"role": role} for name, role in dataset.roles.items()}
    counted = {feature.column for feature in encoding.encoder.features if isinstance(feature, LevelCount)}
    n_kept = {name: len(levels.levels) for name, levels in encoding.encoder.categories.items() if name not in counted}
    for name, cells in dataset.tables.main.unreadable.items():
        columns[name] |= cells.as_facts()
    for name in dataset.inputs:
        columns[name] |= {"missing": profile.n_missing(name)}
        if name not in used:
            columns[name] |= {"role": "constant"} if profile.is_constant(name) else {"used": False}
        if name in profile.spellings:
            columns[name]["levels"] = len(profile.levels[name])
            if n_pooled := len(profile.levels[name]) - n_kept.get(name, len(profile.levels[name])):
                columns[name]["pooled"] = n_pooled
        elif name in profile.numbers and (number := profile.numbers[name]).n_present:
            columns[name] |= {"mean": number.mean, "min": float(number.low), "max": float(number.high)}
    return columns


def _about_own_metrics(fit: Fit) -> dict[str, Any]:
    trainer = fit.settings.trainer
    direction = {"higher_is_better": fit.higher_is_better} if trainer.monitor in trainer.own_metrics else {}
    return {"own_metrics": list(trainer.own_metrics), **direction} if trainer.metrics else {}


def _start_metrics(start: Predictor, fit: Fit, threshold: float) -> dict[str, Metrics]:
    """The starting model's scores on this run's rows, by this run's loss and metrics."""
    if fit.settings.model.name == "own":  # it was loaded without its class
        start = fit.predictor([Progress.at_start(member) for member in fit.members])
    return score(replace(start, scorer=fit.scorer.with_threshold(threshold)), fit.dataset).metrics


@cache
def _versions(backend: str) -> dict[str, str]:
    versions = {"python": sys.version.split()[0]}
    for name in ("tercet", "numpy", "hydra-core", backend):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:  # such as tensorflow-cpu
            versions[name] = getattr(sys.modules.get(name), "__version__", "unknown")
    return versions
