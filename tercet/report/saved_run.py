"""A finished run, as its folder describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import DROPPED, PARTS
from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, Labels, Values
from tercet.report.columns import by_relevance, by_role
from tercet.report.importance import permutation_importance
from tercet.report.summary import PART_NAMES
from tercet.storage.folder import MODEL
from tercet.storage.model_files import DESCRIPTION, load_model
from tercet.trainers.predictor import Predictor

N_LEADING = 6  # the features that get a picture of their own


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    result: Mapping[str, Any]
    config: Mapping[str, Any]
    sample: Sample

    @cached_property
    def target(self) -> Target:
        result, transform = self.result, self.config["data.target_transform"]
        return Target(result["target"], tuple(result["classes"]), transform, result.get("variance_power"))

    @cached_property
    def predictor(self) -> Predictor | None:
        """None for a user's own model, and for a refit that reads a column which the scored fit did not."""
        if "model._target_" in self.config or not (self.folder / MODEL / DESCRIPTION).exists():
            return None
        predictor = load_model(self.folder / MODEL)
        return predictor if set(predictor.encoder.columns) == set(self.sample.columns) else None

    @cached_property
    def features(self) -> dict[str, Values]:
        return {
            name: by_role(values, self.result["columns"][name]["role"]) for name, values in self.sample.columns.items()
        }

    @cached_property
    def actual(self) -> Values:
        y = self.sample.y
        return Labels(y.astype(np.int32), self.target.classes) if self.target.classes else y

    @property
    def judged_part(self) -> str:
        """The rows that judge the run: the test rows, or else the validation rows, or else the training rows."""
        return str(self.result["baseline"]["part"])

    def rows(self, *parts: str) -> Array:
        """Places in the sample."""
        return np.flatnonzero(np.isin(self.sample.part, [PARTS[part] for part in parts]))

    def describe_rows(self, *parts: str, limit: int | None = None) -> str:
        """Such as "a sample of 1,000 of the 4,128 held-out test rows". `limit` is the most that are used of a part."""
        n_all = sum(self.result["rows"][part] for part in parts)
        n_shown = sum(min(len(self.rows(part)), limit or n_all) for part in parts)
        rows = f"{n_all:,} {PART_NAMES[parts[0]] if len(parts) == 1 else 'rows'}"
        weights = ", unweighted" * bool(self.config["data.weight"])
        return (f"all {rows}" if n_shown == n_all else f"a sample of {n_shown:,} of the {rows}") + weights

    @cached_property
    def relevant(self) -> list[str]:
        kept = np.flatnonzero(self.sample.part != DROPPED)
        return by_relevance({name: values[kept] for name, values in self.features.items()}, self.actual[kept])

    @cached_property
    def importance(self) -> tuple[dict[str, float], int]:
        if self.predictor is None:
            return {}, 0
        rows = self.rows(self.judged_part)
        columns = {name: values[rows] for name, values in self.sample.columns.items()}
        return permutation_importance(self.predictor, columns, self.sample.y[rows], self.relevant)

    def leading_values(self, rows: Array) -> dict[str, Values]:
        """Of the features that get a picture: by importance as far as that is known, and then by relevance."""
        names = list(dict.fromkeys([*self.importance[0], *self.relevant]))[:N_LEADING]
        return {name: self.features[name][rows] for name in names}

    @property
    def leading_title(self) -> str:
        which = f"the leading {N_LEADING} of {len(self.features):,}" if len(self.features) > N_LEADING else "the"
        return f"Actual and predicted against {which} features"
