"""Picks scores out of a run's result, for TensorBoard, the report, the ranking and the list of runs."""

from collections.abc import Mapping
from typing import Any

Scores = Mapping[str, Any]  # by the metric's name
# An error is clearly worse if it is so many times larger, or slightly larger while R² or accuracy falls by so much.
CLEARLY_LARGER, SLIGHTLY_LARGER, CLEAR_FALL = 1.3, 1.05, 0.1


def headline_metric(result: Mapping[str, Any]) -> str:
    """The score that a summary leads with. RMSE would misjudge a model of counts, or of a quantile."""
    scores = result["metrics"]["train"]
    return next((name for name in ("accuracy", "deviance", "pinball") if name in scores), "rmse")


def validation_scores(result: Mapping[str, Any]) -> Scores:
    """What trials are ranked by: the mean over `trainer.folds`, or else the scores of the validation rows."""
    scores: Scores = result["cross_validation"]["mean"] if has_folds(result) else result.get("metrics", {}).get("valid")
    return scores or {}


def clearly_worse(result: Mapping[str, Any]) -> list[str]:
    """Which of the scores `latest` and `unseen` belie that of the random split."""
    scores, (error, fit) = (
        result["metrics"][result["baseline"]["part"]],
        ("loss", "accuracy") if result["classes"] else ("rmse", "r2"),
    )

    def is_worse(others: Scores) -> bool:
        if None in (others[error], scores[error]):
            return False
        falls = None not in (others[fit], scores[fit]) and others[fit] < scores[fit] - CLEAR_FALL
        return bool(others[error] > (SLIGHTLY_LARGER if falls else CLEARLY_LARGER) * scores[error])

    return [name for name in ("latest", "unseen") if name in result and is_worse(result[name]["metrics"])]


def has_folds(result: Mapping[str, Any]) -> bool:
    """Whether the run itself was cross-validated. Least squares also reports folds of its exact fit."""
    return "cross_validation" in result and "of" not in result["cross_validation"]


def curve_ends(result: Mapping[str, Any]) -> dict[str, float]:
    """The scores of the weights that training kept, by the columns of history.csv."""
    metrics = result.get("metrics", {})
    # An ensemble's members are validated on folds of the training rows.
    parts = {"train": metrics.get("train", {}), "valid": result.get("out_of_fold") or metrics.get("valid", {})}
    return {
        f"{part}_{name}": score for part, scores in parts.items() for name, score in scores.items() if score is not None
    }
