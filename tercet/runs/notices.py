"""What a reader should know before trusting a run's numbers."""

from collections.abc import Iterator
from typing import Any

from tercet.config.settings import Settings

NEAR_PERFECT = 0.999
FAR_FROM_OPTIMUM = 1e-3


def notices(result: dict[str, Any], settings: Settings) -> list[str]:
    return [*_about_scores(result, settings), *_about_fit(result, settings)]


def _about_scores(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    key, label = ("accuracy", "accuracy") if result["classes"] else ("r2", "R²")
    part = result["baseline"]["part"]
    own, baseline = result["metrics"][part], result["baseline"]["metrics"]
    if own[key] >= NEAR_PERFECT and settings.data.name != "synthetic":
        yield (
            f"The fit is near perfect ({label} {own[key]:.4f}). Check that no column gives the target away; "
            "data.drop leaves one out."
        )
    if part != "train" and own["loss"] > baseline["loss"]:
        guess = "the classes' shares" if result["classes"] else "the mean"
        yield f"On the {part} rows, the model's loss is worse than that of always predicting {guess}."
    if n_duplicates := result.get("duplicate_test_rows"):
        yield (
            f"{n_duplicates:,} of the {result['rows']['test']:,} test rows duplicate a training row, which can flatter "
            "the score. data.group keeps related rows on one side."
        )
    if (latest := result.get("latest")) and latest["metrics"][key] < own[key] - 0.1:
        yield (
            f"On the latest rows, {label} is {latest['metrics'][key]:.3g}, against {own[key]:.3g} on the {part} rows. "
            f"To predict the future, trust the former, or split by time with data.time={latest['column']}."
        )


def _about_fit(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    exact = result.get("exact")
    if result["rows"]["dropped"].get("outlier") and not result["classes"]:
        yield "Outliers were dropped from training, so standard errors are too small and intervals too narrow."
    if exact is None:
        if settings.cluster:
            yield "The cluster was not used. It takes sweeps, searches and the summaries of linear regression."
        if result["model"] == "linear" and result["classes"] and result["metrics"]["train"]["loss"] < 1e-6:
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
