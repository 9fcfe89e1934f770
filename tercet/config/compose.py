"""The one way to a config, for every entry point.

Hydra composes the groups. It takes tens of milliseconds, so each choice of groups is composed once, and values are
then set on plain dictionaries. Hydra is never initialised, so this also works inside a user's own Hydra program.
"""

import copy
import itertools
import math
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tercet.config import own_model
from tercet.config.hydra_internals import USER, Loader
from tercet.config.overrides import PATH_KEYS, Override, parse_override
from tercet.config.settings import Config, Values, flattened
from tercet.config.text import escaped, resolved
from tercet.config.validation import MAX_TRIALS, check_keys, validate
from tercet.data_modules.table import fold
from tercet.errors import ConfigError, suggest
from tercet.trainers.own.user_code import make_importable

LISTED_GROUPS = ("data", "model", "optimizer", "backend", "experiment")
SYNTHETIC_KEYS = ("data.rows", "data.columns", "data.noise", "data.seed")
# A later override replaces an earlier one, but two of these would be meant as both.
ONE_VALUE_KEYS = ("data.target", "data.path")
_COMPOSING = threading.Lock()


@contextmanager
def _borrowing_hydra() -> Iterator[None]:
    """Composing sets the job's name for the whole process, which may be a user's own Hydra application."""
    with _COMPOSING:
        earlier = copy.deepcopy(JobRuntime().conf)
        try:
            yield
        finally:
            JobRuntime().conf = earlier


def config_dir_hint(name: str) -> str:
    """For a config that was not found, if the folder `conf` here has it."""
    file = Path("conf", name.removesuffix(".yaml") + ".yaml")
    return f"It is in {file}: add --config-dir conf." if file.is_file() else ""


class Groups:
    """tercet's config groups, and those in the user's folders."""

    def __init__(self, folders: Sequence[str] = (), primary: str = "config") -> None:
        setup_globals()
        for folder in folders:
            if not Path(folder).is_dir():
                raise ConfigError(f"The config folder {folder!r} does not exist.")
        if folders:
            make_importable(folders)
        self.folders = [str(Path(folder).resolve()) for folder in folders]
        self.loader, self.primary = Loader(self.folders), primary
        self._composed: dict[tuple[str, ...], tuple[DictConfig, Values]] = {}

    @cached_property
    def names(self) -> set[str]:
        return set(self.loader.list_groups("")) - {"hydra", "__pycache__"}

    def compose(self, choices: Mapping[str, Any], for_hydra: Sequence[str] = ()) -> tuple[DictConfig, Values]:
        """Hydra's whole config, and the job's part of it as values that are still escaped."""
        lines = (*self.lines(choices), *for_hydra)
        if lines not in self._composed:
            for group, option in choices.items():
                if option is not None and option not in (options := self.loader.get_group_options(group)):
                    hint = config_dir_hint(f"{group}/{option}") or suggest(str(option), options)
                    raise ConfigError(f"There is no {group}={option}. {hint}")
            whole, values = self._load(lines)
            if own_model.TARGET in values:
                if values["model.name"] != "mlp":  # a network's defaults go underneath the user's file
                    chosen = whole.hydra.runtime.choices.model
                    values = self._load([*lines, "model=mlp" if chosen == "linear" else f"model=[mlp,{chosen}]"])[1]
                values = own_model.as_own(values, self._keys_in(lines, lambda _, provider: provider == USER))
            self._composed[lines] = whole, values
        return self._composed[lines]

    def check_may_run(self, saved: Mapping[str, Any]) -> None:
        if not self.folders and (names := own_model.named_code(saved)):
            raise ConfigError(
                f"That run's config names code of its own: {', '.join(names)}. "
                "To run it, pass its folder with --config-dir."
            )

    def _load(self, lines: Sequence[str]) -> tuple[DictConfig, Values]:
        try:
            with _borrowing_hydra():
                whole = self.loader.load_configuration(self.primary, ["hydra.job.name=tercet", *lines], RunMode.RUN)
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            reason = str(error).split("Config search path")[0].strip() or str(error.__cause__)
            hint = config_dir_hint(str(error.missing_cfg_file)) if isinstance(error, MissingConfigException) else ""
            raise ConfigError(f"The config cannot be composed. {reason} {hint}".rstrip()) from None
        job = OmegaConf.to_container(OmegaConf.masked_copy(whole, [str(key) for key in whole if key != "hydra"]))
        assert isinstance(job, dict)
        return whole, flattened({str(key): value for key, value in job.items()})

    def set_by(self, choices: Mapping[str, Any]) -> set[str]:
        """The groups that these choices select, also through their files' own defaults, and the keys in those files."""
        lines = self.lines(choices)
        groups = self.loader.chosen_groups(self.primary, lines) - self.loader.chosen_groups(self.primary, [])
        groups |= set(choices)
        return groups | self._keys_in(lines, lambda group, _: group in groups)

    def _keys_in(self, lines: Sequence[str], wanted: Callable[[str, str], bool]) -> set[str]:
        """The keys in those of the composed files whose group and provider are `wanted`."""
        keys: set[str] = set()
        for group, package, file in self.loader.files(self.primary, lines):
            if wanted(group, file.provider):
                tree: Any = OmegaConf.to_container(file.config)
                values = flattened(tree, f"{package}." if package else "")
                keys |= {*values, *(f"tune.space.{key}" for key in values.get("tune.space") or ())}
        return keys

    @staticmethod
    def lines(choices: Mapping[str, Any]) -> list[str]:
        """Hydra wants a plus before a group that the primary config does not list."""
        return [
            f"{'+' * (group not in LISTED_GROUPS)}{group}={name}" for group, name in choices.items() if name is not None
        ]


@cache
def built_in_groups() -> Groups:
    return Groups()


@dataclass
class Request:
    """What the user asked for. It stands for one config, or for many if it is `sweeping`."""

    lines: Sequence[str] = ()
    given: Mapping[str, Any] = field(default_factory=dict)  # values and group choices that need no parsing
    groups: Groups = field(default_factory=built_in_groups)
    earlier: Values | None = None  # a saved config to start from
    sweeping: bool = False
    trusts_earlier: bool = False  # whether the code that it names may be imported

    def __post_init__(self) -> None:
        parsed = {key: Override(key, (escaped(value),)) for key, value in self.given.items()}
        self.for_hydra: list[str] = []
        for line in self.lines:
            if line.lstrip("+~").startswith(("hydra.", "hydra/")) and not line.startswith(
                ("hydra.run.dir", "hydra.sweep.dir")
            ):
                self.for_hydra.append(line)
            else:
                override = parse_override(line, self.sweeping, self.groups.loader)
                if override.key in ONE_VALUE_KEYS and parsed.get(override.key, override) != override:
                    raise ConfigError(f"{override.key} is given twice, with different values. A run has only one.")
                parsed[override.key] = override
        self.overrides = parsed
        self.sweeping = self.sweeping or self.hydra_config.hydra.mode == RunMode.MULTIRUN
        if self.sweeping:  # a config may hold the sweep itself
            for key, values in (self.hydra_config.hydra.sweeper.get("params") or {}).items():
                parsed.setdefault(key, parse_override(f"{key}={values}", True, self.groups.loader))

    @property
    def varied(self) -> list[Override]:
        return [override for override in self.overrides.values() if override.varies]

    @property
    def hydra_config(self) -> DictConfig:
        return self.groups.compose(self._first_choices, self.for_hydra)[0]

    @property
    def hydra_lines(self) -> list[str]:
        """The overrides that give `hydra_config`."""
        return [*self.groups.lines(self._first_choices), *self.for_hydra]

    @property
    def _first_choices(self) -> dict[str, Any]:
        return self._choices({key: override.values[0] for key, override in self.overrides.items() if override.values})

    def config(self, point: Mapping[str, Any] | None = None) -> Config:
        """With the varied keys at `point`, and at their config's values where it has none."""
        chosen = {key: override.values[0] for key, override in self.overrides.items() if not override.varies}
        chosen |= point or {}
        values = self._base(self._choices(chosen))
        for key, value in flattened(
            {key: value for key, value in chosen.items() if key not in self.groups.names}
        ).items():
            if key in SYNTHETIC_KEYS and key not in values:
                raise ConfigError(f"{key} is only for data=synthetic.")
            values[key] = value
        check_keys(values)
        values = resolved(values)
        if own_model.TARGET in values and not {"backend", "backend.name"} & set(chosen):
            values["backend.name"] = own_model.backend_for(values)
        for key in PATH_KEYS[:-1]:  # so that the config repeats the run from any folder
            if isinstance(values.get(key), str):
                values[key] = os.path.abspath(Path(values[key]).expanduser())  # noqa: PTH100  links stay as named
        config = validate(values)
        if "data.drop" in chosen and "data.features" not in chosen:
            config = _without_dropped(config)
        return replace(config, experiment=chosen.get("experiment"))

    def points(self) -> Iterator[dict[str, Any]]:
        """Every combination of the varied keys, in Hydra's order."""
        for override in self.varied:
            if override.interval:
                raise ConfigError(f"{override.key}: a sweep needs a list or a range. Use tercet tune for an interval.")
        if (n_trials := math.prod(len(override.values) for override in self.varied)) > MAX_TRIALS:
            raise ConfigError(f"This sweep has {n_trials:,} trials, and the limit is {MAX_TRIALS:,}. Try tercet tune.")
        keys = [override.key for override in self.varied]
        for combination in itertools.product(*(override.values for override in self.varied)):
            yield dict(zip(keys, combination, strict=True))

    def _choices(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        choices = {key: value for key, value in chosen.items() if key in self.groups.names}
        if chosen.get("data.path") and not ({"data", "experiment"} & set(choices) or self._continues_file()):
            choices["data"] = "file"
        return choices

    def _continues_file(self) -> bool:
        earlier = self.earlier or {}
        return earlier.get("data.name") in ("file", "memory") or "data._target_" in earlier

    def _base(self, choices: dict[str, Any]) -> Values:
        if self.earlier is None:
            return dict(self.groups.compose(choices, self.for_hydra)[1])
        if not self.trusts_earlier:
            self.groups.check_may_run(self.earlier)
        # Newly chosen groups replace their sections, and whatever else they set.
        is_own = own_model.is_own(self.earlier)
        old_choices = {"model": "mlp" if is_own else self.earlier.get("model.name")}
        if "data.path" in self.earlier and "data.name" not in self.earlier:  # a short file of the user's
            old_choices["data"] = "file"
        before, fresh = (self.groups.compose(old_choices | more, self.for_hydra)[1] for more in ({}, choices))
        replaced = self.groups.set_by(choices) if choices else set()
        replaced |= {key for key in self.earlier if fresh.get(key) != before.get(key)}  # what only the old model set
        kept = {key: value for key, value in self.earlier.items() if not {key, key.partition(".")[0]} & replaced}
        if kept.get("cluster") not in (None, "local"):
            del kept["cluster"]  # a scheduler gets the data and is trusted, so only the user names one
        return (own_model.as_own(fresh, ()) if is_own and "model" not in replaced else fresh) | kept


def _without_dropped(config: Config) -> Config:
    """Listed features are always used, but the user's own `data.drop` goes before a recipe's list."""
    data = config.settings.data
    if data.features is None:
        return config
    kept = [name for name in data.features if fold(name) not in map(fold, data.drop)]
    return validate({**config.values, "data.features": kept})
