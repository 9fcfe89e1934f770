"""What a reader should know before trusting a run's numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tercet.config.settings import Settings
from tercet.data_modules.dataset import DROPPED
from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, unreadable_notes
from tercet.runs.trial import MAIN
from tercet.storage.checkpoint import BEFORE_RESUME
from tercet.trainers.metrics import predicted_classes

NEAR_PERFECT = 0.999
FAR_FROM_OPTIMUM = 1e-3
ENOUGH_ROWS = 10


def notices(result: dict[str, Any], settings: Settings, sample: Sample) -> list[str]:
    about_target = _about_classes if result["classes"] else _about_values
    kept = sample.part != DROPPED
    return [
        *_about_retraining(result.get("retrained", []), settings),
        *unreadable_notes(result["columns"]),
        *_about_scores(result, settings),
        *about_target(result, settings, sample.y[kept], sample.outputs[kept]),
        *_about_fit(result, settings),
    ]


def _about_retraining(fits: list[str], settings: Settings) -> Iterator[str]:
    if fits:
        what = "The run" if MAIN in fits and not settings.trainer.refit else f"Part of the run ({', '.join(fits)})"
        yield (
            f"{what} was trained again from its config, because its checkpoint was made with another release and "
            f"does not fit this one's training. The earlier files are in {BEFORE_RESUME}/."
        )


def _about_classes(result: dict[str, Any], settings: Settings, y: Array, outputs: Array) -> Iterator[str]:
    if len(result["classes"]) != 2 or settings.data.class_weight:
        return
    rare = int(y.mean() < 0.5)
    if (rows := y == rare).sum() >= ENOUGH_ROWS and (found := np.mean(predicted_classes(outputs[rows]) == rare)) < 0.1:
        yield (
            f"The model finds {found:.0%} of the rows of {result['classes'][rare]!r}, whatever its accuracy. "
            "Judge it by auc and rank rows by their probability, or set data.class_weight=balanced."
        )


def _about_values(result: dict[str, Any], settings: Settings, y: Array, outputs: Array) -> Iterator[str]:
    data, target = settings.data, result["target"]
    if y.min() > 0 and not data.target_transform and (share := np.mean(outputs < 0)) > 0.05:
        yield f"{target!r} is positive, but {share:.0%} of the predictions are not. Try data.target_transform=log."
    if data.task == "auto" and np.ptp(y) < min(10, len(y) / ENOUGH_ROWS) and (y == y.round()).all():
        yield f"{target!r} holds a few whole numbers. If they name classes, set data.task=classification."


def _about_scores(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    key, label = ("accuracy", "accuracy") if result["classes"] else ("r2", "R²")
    part = result["baseline"]["part"]
    scores, baseline = result["metrics"][part], result["baseline"]["metrics"]
    # Where one class is very rare, a high accuracy is no feat.
    if (
        1 - scores[key] <= min(1 - NEAR_PERFECT, (1 - baseline[key]) / 10)
        and baseline[key] < 1
        and settings.data.name != "synthetic"
    ):
        yield (
            f"The fit is near perfect ({label} {scores[key]:.4f}). Check that no column gives the target away; "
            "data.drop leaves one out."
        )
    if part != "train" and (
        worse := [name for name in ("loss", "rmse") if scores.get(name, 0) > baseline.get(name, 0)]
    ):
        guess = "the classes' shares" if result["classes"] else "the mean"
        cause = " data.class_weight shifts the probabilities on purpose; judge by auc." * bool(
            settings.data.class_weight
        )
        yield f"On the {part} rows, the model's {worse[0]} is worse than that of always predicting {guess}.{cause}"
    if n_duplicates := result.get("duplicate_test_rows"):
        yield (
            f"{n_duplicates:,} of the {result['rows']['test']:,} test rows duplicate a training row, which can flatter "
            "the score. data.group keeps related rows on one side."
        )
    if (latest := result.get("latest")) and latest["metrics"][key] < scores[key] - 0.1:
        yield (
            f"On the latest rows, {label} is {latest['metrics'][key]:.3g}, against {scores[key]:.3g} on the {part} "
            f"rows. To predict the future, trust the former, or split by time with data.time={latest['column']}."
        )


def _about_fit(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    exact = result.get("exact")
    if result["rows"]["dropped"].get("outlier") and not result["classes"]:
        yield "Outliers were dropped from training, so standard errors are too small and intervals too narrow."
    if exact is None:
        if settings.cluster:
            yield "The cluster was not used. It takes sweeps, searches and the summaries of linear regression."
        if separable := result.get("separable"):
            yield (
                "Some classes are separable, such as by a level that lacks one of them, so model.l2=0 has no optimum. "
                f"This fit has the slight penalty model.l2={separable['l2']:.3g}; tercet tune looks for the best."
            )
        elif result["model"] == "linear" and result["classes"] and result["metrics"]["train"]["loss"] < 1e-6:
            yield "The classes are perfectly separable, so the probabilities are overconfident. Set model.l2=0.001."
        return
    if dependent := exact["dependent_columns"]:
        if len(exact["coefficients"]) >= exact["rows"]:
            cause = "there are more columns than rows"
        else:
            names = ", ".join(map(repr, dependent[:12])) + (", ..." if len(dependent) > 12 else "")
            cause = f"these columns are constant or linear combinations of one another: {names}"
        yield f"The fit is not unique, because {cause}. This is the one with the smallest weights; try model.l2=auto."
    if exact["gap"] > FAR_FROM_OPTIMUM and result["epochs"]:
        yield f"Training ended {exact['gap']:.2%} above the optimum. optimizer.lr=auto or optimizer=exact reaches it."
    if settings.optimizer.name == "exact" and settings.optimizer.weight_decay not in (0, "auto"):
        yield "optimizer=exact takes no steps, so optimizer.weight_decay has no effect. For a penalty, set model.l2."
    if exact["l2"]:
        yield "A ridge fit is biased on purpose, so it has no classical standard errors or p-values."
    if settings.data.target_transform:
        yield f"The coefficients and the loss are for the logarithm of {result['target']!r}."
