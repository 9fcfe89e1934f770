"""A whole config: as plain values by dotted key, and as the frozen settings that the rest of tercet reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tercet.data_modules.settings import DataSettings
from tercet.trainers.settings import Auto, TrainSettings, unless_auto

Values = dict[str, Any]


@dataclass(frozen=True)
class TuneSettings:
    trials: int | Auto
    max_seconds: float | None
    space: Mapping[str, str | None]


@dataclass(frozen=True)
class Settings(TrainSettings):
    data: DataSettings
    tune: TuneSettings
    cluster: str | None
    out: str | None
    report: bool

    @property
    def refits(self) -> bool:
        """A split by time holds out the very rows that a model of the future needs most."""
        return unless_auto(self.trainer.refit, self.data.time is not None)

    @property
    def can_spread_members(self) -> bool:
        """Whether a single run has several for a cluster's workers, who cannot see a run to start from."""
        return bool(self.trainer.folds or self.model.members != 1) and not self.model.start_from


@dataclass(frozen=True)
class Config:
    values: Mapping[str, Any]  # resolved: text in it is only text
    settings: Settings
    experiment: str | None = None  # the recipe that was chosen, which names the folder

    def arguments_of(self, section: str) -> Values:
        """The `_target_` of a user's own part, and its arguments; empty for a built-in one."""
        if f"{section}._target_" not in self.values:
            return {}
        values = {key.partition(".")[2]: value for key, value in self.values.items() if key.startswith(f"{section}.")}
        built_in = type(getattr(self.settings, section)).__dataclass_fields__
        return nested({key: value for key, value in values.items() if key not in built_in})


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Values:
    values: Values = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and key != "tune.space":
            values |= flattened(value, f"{key}.")
        else:
            values[key] = value
    return values


def nested(values: Mapping[str, Any]) -> Values:
    tree: Values = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree
