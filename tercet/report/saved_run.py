"""A finished run, as its folder describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.dataset import DROPPED, PARTS
from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, Labels, Values
from tercet.errors import ConfigError
from tercet.report.columns import by_relevance, by_role
from tercet.report.importance import Rise, permutation_importance
from tercet.report.summary import PART_NAMES
from tercet.storage.folder import MODEL
from tercet.storage.model_files import DESCRIPTION, load_model
from tercet.storage.row_files import load_judged
from tercet.trainers.metrics import confusion, predicted_classes
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.user_code import IMPORTED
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
        target = Target(result["target"], tuple(result["classes"]), transform, result.get("variance_power"))
        if "decision" not in result:
            return target
        return replace(
            target, positive=target.classes.index(result["positive"]), threshold=result["decision"]["threshold"]
        )

    @cached_property
    def predictor(self) -> Predictor | None:
        """None for an own model whose class the user has not named, and for a refit that reads other columns."""
        if not (self.folder / MODEL / DESCRIPTION).exists():
            return None
        predictor = load_model(self.folder / MODEL, IMPORTED.get(self.config.get("model._target_", "")))
        try:
            if isinstance(part := predictor.parts[0], OwnPart):
                part.check_class()
        except ConfigError:
            return None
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
        return self._describe(n_shown, n_all, PART_NAMES[parts[0]] if len(parts) == 1 else "rows")

    def _describe(self, n_shown: int, n_all: int, noun: str, kind: str = "a sample") -> str:
        rows, weights = f"{n_all:,} {noun}", ", unweighted" * bool(self.config["data.weight"])
        return (f"all {rows}" if n_shown == n_all else f"{kind} of {n_shown:,} of the {rows}") + weights

    @cached_property
    def relevant(self) -> list[str]:
        kept = np.flatnonzero(self.sample.part != DROPPED)
        return by_relevance({name: values[kept] for name, values in self.features.items()}, self.actual[kept])

    def row_number(self, row: int) -> int:
        """As in predictions.csv: from 1, among its file's rows."""
        counts = self.result["rows"]
        n_main = counts["read"] - counts.get("test_file", counts["test"] if self.config["data.test_path"] else 0)
        return int(row + 1 if row < n_main else row + 1 - n_main)

    @cached_property
    def _saved_judged(self) -> tuple[Sample | None, Array | None]:
        return load_judged(self.folder)

    @cached_property
    def confusion(self) -> Array:
        """Of all rows that judge the run. A folder of format 1 has only its sample to count."""
        if (counts := self._saved_judged[1]) is not None:
            return counts
        rows = self.sample[self.rows(self.judged_part)]
        return confusion(rows.y, predicted_classes(self.target, rows.outputs), None, len(self.target.classes))

    @cached_property
    def judged(self) -> tuple[Sample, Array]:
        """The most rows that judge the run, and for how many rows of its class each one stands."""
        rows = self._saved_judged[0] or self.sample[self.rows(self.judged_part)]
        if not self.target.classes:
            return rows, np.ones(len(rows.y))
        classes = rows.y.astype(np.intp)
        return rows, self.confusion.sum(axis=1)[classes] / np.bincount(classes)[classes]

    def describe_judged(self, n_used: int | None = None) -> str:
        """As `describe_rows`, for `judged` or so many rows of it."""
        n_all, (_, weight) = self.result["rows"][self.judged_part], self.judged
        kind = "a stratified sample" if np.ptp(weight) and n_used != n_all else "a sample"
        return self._describe(n_used or len(weight), n_all, PART_NAMES[self.judged_part], kind)

    @property
    def shown_class(self) -> int:
        """The one whose probability the pictures of features show: the positive one, or else the most common."""
        return self.target.positive if self.target.is_binary else int(self.confusion.sum(axis=1).argmax())

    @cached_property
    def importance(self) -> dict[str, Rise]:
        return permutation_importance(self.predictor, *self.judged, self.relevant) if self.predictor else {}

    @property
    def important(self) -> list[str]:
        """The columns whose importance can be told from zero, by rank."""
        return [name for name, rise in self.importance.items() if rise.is_clear]

    def leading_values(self, rows: Array) -> dict[str, Values]:
        """Of the features that get a picture: by importance as far as that is known, and then by relevance."""
        names = list(dict.fromkeys([*self.important, *self.relevant]))[:N_LEADING]
        return {name: self.features[name][rows] for name in names}

    @property
    def leading_title(self) -> str:
        which = f"the leading {N_LEADING} of {len(self.features):,}" if len(self.features) > N_LEADING else "the"
        return f"Actual and predicted against {which} features"
