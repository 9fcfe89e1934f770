"""What a reader should know before trusting a linear model's coefficients."""

from collections.abc import Iterator
from typing import Any

from tercet.config.settings import Settings

FAR_FROM_OPTIMUM = 1e-3
OVERDISPERSED = 1.25
FEW_CLUSTERS = 20
MAX_NAMED = 12


def linear_notices(result: dict[str, Any], settings: Settings) -> Iterator[str]:
    exact, model = result.get("exact", {}), settings.model
    yield from _about_separation(result)
    if dependent := exact.get("dependent_columns"):
        cause = f"these columns are constant or linear combinations of one another: {_listed(dependent)}"
        if len(exact.get("coefficients", ())) >= exact["rows"]:
            cause = "there are more columns than rows"
        which = "This is the one with the smallest weights" if "mse" in exact else "They have no standard errors"
        yield f"The fit is not unique, because {cause}. {which}; try model.l2=auto."
    if exact.get("gap", 0) > FAR_FROM_OPTIMUM and result["epochs"] and "separable" not in result:
        yield f"Training ended {exact['gap']:.2%} above the optimum. optimizer.lr=auto or optimizer=exact reaches it."
    if settings.optimizer.name == "exact" and settings.optimizer.weight_decay not in (0, "auto"):
        yield "optimizer=exact takes no steps, so optimizer.weight_decay has no effect. For a penalty, set model.l2."
    if model.l1 or model.l2:
        kind, keys = "lasso" if model.l1 else "ridge", [key for key in ("l1", "l2") if getattr(model, key) == "auto"]
        if chosen := " and ".join(f"model.{key}={result['auto'][f'model.{key}']:.4g}" for key in keys):
            yield f"Cross-validation chose {chosen}."
        yield f"A {kind} fit is biased on purpose, so it has no classical standard errors or p-values."
    if exact.get("dispersion") == 1 and (ratio := exact.get("pearson_dispersion", 1)) > OVERDISPERSED:
        yield f"The counts are overdispersed: they vary {ratio:.3g} times as much as Poisson's model assumes. " + (
            f"So the classical standard errors are about {ratio**0.5:.2g} times too small; set model.errors=robust."
            if exact["errors"] == "classical"
            else f"The {exact['errors']} standard errors allow for that."
        )
    if exact.get("clusters", FEW_CLUSTERS) < FEW_CLUSTERS:
        yield f"With only {exact['clusters']} groups, clustered standard errors are unreliable, and often too small."
    if settings.data.target_transform:
        yield f"The coefficients and the loss are for the logarithm of {result['target']!r}."


def _about_separation(result: dict[str, Any]) -> Iterator[str]:
    separated = result.get("exact", {}).get("separated_columns")
    cause = "Some classes are separable" if result["classes"] else "Some rows whose targets are all zero are separable"
    if separated:
        cause += f" by {_listed(separated)}, which therefore have no standard errors"
    if separable := result.get("separable"):
        yield (
            f"{cause}. So model.l2=0 has no optimum, and this fit has the slight penalty "
            f"model.l2={separable['l2']:.3g}; model.l2=auto looks for the best."
        )
    elif separated or (result["classes"] and result["metrics"]["train"]["loss"] < 1e-6):
        yield f"{cause}. So the predictions are overconfident; set model.l2=auto."


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:MAX_NAMED])) + ", ..." * (len(names) > MAX_NAMED)
