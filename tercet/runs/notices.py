"""What a reader should know before trusting a run's numbers."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet.config.settings import Settings
from tercet.data_modules.dataset import DROPPED
from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, unreadable_notes
from tercet.data_modules.variations import OVER_BUDGET
from tercet.runs.data_notices import FEW_TEST_ROWS
from tercet.runs.linear_notices import linear_notices
from tercet.runs.trial import MAIN
from tercet.storage.checkpoint import BEFORE_RESUME
from tercet.storage.result_scores import clearly_worse, headline_metric

NEAR_PERFECT = 0.999
ENOUGH_ROWS = 10
LARGE_COUNT = 100
SELDOM = 0.2  # as a share of the rows of the rarer class
CLUSTER_WORK = "sweeps, searches, ensembles, cross-validation and the summaries of linear regression"


def notices(result: dict[str, Any], settings: Settings, sample: Sample) -> list[str]:
    about_target = _about_classes if result["classes"] else _about_values
    kept = sample.part != DROPPED
    return [
        *_about_retraining(result.get("retrained", []), settings),
        *_about_time(result["rows"]),
        *unreadable_notes(result["columns"]),
        *_about_scores(result, settings),
        *about_target(result, settings, sample.y[kept], sample.outputs[kept]),
        *_about_fit(result, settings),
    ]


def _about_retraining(fits: list[str], settings: Settings) -> Iterator[str]:
    if fits:
        what = "The run" if MAIN in fits and not settings.refits else f"Part of the run ({', '.join(fits)})"
        yield (
            f"{what} was trained again from its config, because its checkpoint was made with another release and "
            f"does not fit this one's training. The earlier files are in {BEFORE_RESUME}/."
        )


def _about_time(rows: dict[str, Any]) -> Iterator[str]:
    if n_dropped := rows["dropped"].get(OVER_BUDGET):
        yield (
            f"To keep within trainer.max_seconds, the run left out {n_dropped:,} of the {rows['read']:,} rows at "
            "random, in training and in scoring. A new run with more time takes more."
        )


def _about_classes(result: dict[str, Any], settings: Settings, y: Array, outputs: Array) -> Iterator[str]:
    model = settings.model
    if len(result["classes"]) != 2 or settings.data.class_weight or model.threshold != "auto" or model.miss_cost != 1:
        return
    rare = int(y.mean() < 0.5)
    if (rows := y == rare).sum() >= ENOUGH_ROWS and (found := np.mean((outputs[rows] > 0) == rare)) < SELDOM:
        name = result["classes"][rare]
        first = "" if name == result["positive"] else "make it data.positive, and "
        yield (
            f"In the whole table, the model finds {found:.0%} of the rows of {name!r}. To find more, {first}lower "
            "the threshold: model.miss_cost=10 says that a miss is worth 10 false alarms, and model.threshold=f1 "
            "chooses the best for F1."
        )


def _about_values(result: dict[str, Any], settings: Settings, y: Array, outputs: Array) -> Iterator[str]:
    data, target = settings.data, result["target"]
    if "variance_power" in result:
        return
    if y.min() >= 0 and not data.target_transform and (share := np.mean(outputs < 0)) > 0.05:
        if (y == y.round()).all() and np.median(y[y > 0]) < LARGE_COUNT:
            fix = "For counts, try model.loss=poisson."
        elif y.min() == 0:
            fix = "For amounts that are often zero, try model.loss=tweedie."
        else:
            fix = "Try model.loss=gamma, or data.target_transform=log."
        yield f"{target!r} is never negative, but {share:.0%} of the predictions are. {fix}"
    if data.task == "auto" and np.ptp(y) < min(10, len(y) / ENOUGH_ROWS) and (y == y.round()).all():
        yield f"{target!r} holds a few whole numbers. If they name classes, set data.task=classification."


def _about_scores(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    key, label = ("accuracy", "accuracy") if result["classes"] else ("r2", "R²")
    part = result["baseline"]["part"]
    scores, baseline = result["metrics"][part], result["baseline"]["metrics"]
    # Where one class is very rare, a high accuracy is no feat, and getting its few rows right may be luck.
    n_hard_rows = (1 - baseline[key]) * result["rows"][part] if result["classes"] else ENOUGH_ROWS
    if (
        1 - scores[key] <= min(1 - NEAR_PERFECT, (1 - baseline[key]) / 10)
        and round(n_hard_rows) >= FEW_TEST_ROWS
        and settings.data.name != "synthetic"
    ):
        yield (
            f"The fit is near perfect ({label} {scores[key]:.4f}). Check that no column gives the target away; "
            "data.drop leaves one out."
        )
    compared = ["loss", "rmse"] if headline_metric(result) == "rmse" else ["loss"]
    if part != "train" and (worse := [name for name in compared if scores.get(name, 0) > baseline.get(name, 0)]):
        guess = "the classes' shares" if result["classes"] else "one quantile" if "pinball" in scores else "the mean"
        guess = result["baseline"].get("forecast", f"always predicting {guess}")
        cause = " data.class_weight shifts the probabilities on purpose; judge by auc." * bool(
            settings.data.class_weight
        )
        yield f"On the {part} rows, the model's {worse[0]} is worse than that of {guess}.{cause}"
    if n_duplicates := result.get("duplicate_test_rows"):
        yield (
            f"{n_duplicates:,} of the {result['rows']['test']:,} test rows duplicate a training row, which can flatter "
            "the score. data.group keeps related rows on one side."
        )
    for name in clearly_worse(result):
        column, error = result[name]["column"], "loss" if result["classes"] else "rmse"
        rows, aim, fix = "the latest rows", "the future", "by time with " + shlex.quote(f"data.time={column}")
        if name == "unseen":
            rows, aim, fix = (
                f"values of {column!r} that training never saw",
                "new ones",
                "with " + shlex.quote(f"data.group={column}"),
            )
        harder, usual = (
            f"{metrics[key]:.3g} and {error} {_four_digits(metrics[error])}"
            for metrics in (result[name]["metrics"], scores)
        )
        yield (
            f"On {rows}, {label} is {harder}, against {usual} on the {part} rows. "
            f"To predict {aim}, trust the former, or split {fix}."
        )


def _four_digits(value: float) -> str:
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def _about_fit(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    if result["rows"]["dropped"].get("outlier") and not result["classes"]:
        yield "Outliers were dropped from training, so standard errors are too small and intervals too narrow."
    if settings.cluster and not (settings.can_spread_members or "mse" in result.get("exact", {})):
        takes = "no run with model.start_from" if settings.model.start_from else CLUSTER_WORK
        yield f"The cluster was not used. It takes {takes}."
    if "linear" in result:
        yield from linear_notices(result, settings)
