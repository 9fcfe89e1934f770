"""Refuses a misspelt key, a wrong type or an impossible value before any work."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from tercet.config import own_model
from tercet.config.settings import Config, Settings
from tercet.errors import ConfigError, suggest
from tercet.trainers.settings import MONITORS, TrainerSettings

Rule = tuple[Callable[[float], bool], str]
ABOVE_ZERO: Rule = (lambda value: value > 0, "above 0")
NOT_NEGATIVE: Rule = (lambda value: value >= 0, "0 or more")
SHARE: Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")


def _between(low: int, high: int) -> Rule:
    return (lambda value: low <= value <= high, f"between {low:,} and {high:,}")


MAX_TRIALS = 100_000
RULES: dict[str, Rule] = {
    **dict.fromkeys(["data.test_size", "data.valid_size", "model.dropout", "trainer.average"], SHARE),
    **dict.fromkeys(["optimizer.momentum", "optimizer.beta2", "optimizer.warmup"], SHARE),
    **dict.fromkeys(["data.noise", "model.l1", "model.l2", "optimizer.weight_decay"], NOT_NEGATIVE),
    **dict.fromkeys(["data.outlier_z", "data.rows", "data.columns", "data.max_levels", "data.header"], ABOVE_ZERO),
    **dict.fromkeys(["optimizer.lr", "optimizer.clip", "trainer.batch_size", "trainer.patience"], ABOVE_ZERO),
    **dict.fromkeys(
        ["trainer.max_seconds", "trainer.max_memory", "trainer.print_every", "tune.max_seconds"], ABOVE_ZERO
    ),
    **dict.fromkeys(["seed", "data.seed", "data.split_seed"], _between(0, 2**32 - 1)),
    "model.power": (lambda value: 1 < value < 2, "above 1 (model.loss=poisson) and below 2 (gamma)"),
    "model.quantile": (lambda value: 0 < value < 1, "above 0 and below 1"),
    "model.miss_cost": ABOVE_ZERO,
    "model.threshold": (lambda value: 0 <= value <= 1, "auto, f1 or a probability from 0 to 1"),
    "data.degree": _between(1, 30),
    "model.hidden": _between(1, 65_536),
    "model.members": _between(1, 1024),
    "trainer.epochs": _between(0, 10**8),
    "trainer.folds": _between(2, 1000),
    "tune.trials": _between(1, MAX_TRIALS),
}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "null"}
_NO_MATCH = object()


def validate(values: Mapping[str, Any]) -> Config:
    check_keys(values)
    if not (is_own := own_model.is_own(values)):
        own_model.check_built_in(values)
    settings = _build(Settings, "", own_model.tercets_part(values) if is_own else values)
    if is_own:
        settings = replace(settings, model=own_model.with_class(settings, values))
    _check_combinations(settings)
    _check_metrics(settings.trainer)
    return Config(values, settings)


def check_keys(keys: Iterable[str]) -> None:
    """A section with a `_target_` is the user's own, and its further keys are that part's arguments."""
    keys, known = list(keys), known_keys()
    own_sections = tuple(f"{section}." for section in ("data", "model", "optimizer") if f"{section}._target_" in keys)
    for key in keys:
        if key not in known and not key.startswith(own_sections):
            same_name = [other for other in known if other.rpartition(".")[2] == key.rpartition(".")[2]]
            hint = (
                f"Did you mean {same_name[0]!r}?" if same_name else suggest(key, [*known, *_sections(), "experiment"])
            )
            raise ConfigError(f"Unknown key {key!r}. {hint}")


@cache
def known_keys() -> dict[str, Any]:
    """The type of every key."""
    keys = {name: kind for name, kind in _hints(Settings).items() if name not in _sections()}
    for section, kind in _sections().items():
        keys |= {f"{section}.{name}": hint for name, hint in _hints(kind).items()}
    return keys


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


@cache
def _sections() -> dict[str, Any]:
    return {name: kind for name, kind in _hints(Settings).items() if is_dataclass(kind)}


def _build(kind: Any, prefix: str, values: Mapping[str, Any]) -> Any:
    arguments = {}
    for field in fields(kind):
        key = prefix + field.name
        if key in _sections():
            arguments[field.name] = _build(_sections()[key], f"{key}.", values)
        elif key in values:
            check = _checked_scalar if isinstance(values[key], str | float | int | None) else _checked
            arguments[field.name] = check(key, values[key])
        elif field.default is MISSING:
            raise ConfigError(f"The config has no {key}. Start a config of your own with `defaults: [config]`.")
    return kind(**arguments)


def _checked(key: str, value: Any) -> Any:
    converted = _convert(value, known_keys()[key])
    if converted is _NO_MATCH:
        raise ConfigError(f"{key} must be {_describe(known_keys()[key])}, not {value!r}.")
    if isinstance(value, str) and value != value.encode(errors="replace").decode():
        raise ConfigError(f"{key}: {value!a} is not text in this locale. Rename it, or run with PYTHONUTF8=1.")
    if key in RULES:
        holds, wording = RULES[key]
        for item in converted if isinstance(converted, tuple) else [converted]:
            if type(item) in (int, float) and not holds(item):
                raise ConfigError(f"{key} must be {wording}, not {item!r}.")
    return converted


# The trials of a sweep share most values.
_checked_scalar = lru_cache(maxsize=1024, typed=True)(_checked)


@cache
def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint), get_args(hint)


def _convert(value: Any, hint: Any) -> Any:
    origin, arguments = _parts(hint)
    if origin in (Union, UnionType):
        return next((found for option in arguments if (found := _convert(value, option)) is not _NO_MATCH), _NO_MATCH)
    if origin is Literal:
        return value if value in arguments else _NO_MATCH
    if origin is tuple:
        items = tuple(_convert(item, arguments[0]) for item in value) if isinstance(value, list | tuple) else None
        return _NO_MATCH if items is None or _NO_MATCH in items else items
    if origin is not None:
        return value if isinstance(value, origin) else _NO_MATCH
    if type(value) in (int, float):
        if hint is str:  # a column may be called 2019
            return str(value)
        if hint in (int, float) and math.isfinite(value) and (hint is float or value == int(value)):
            return hint(value)
        return _NO_MATCH
    return value if type(value) is hint else _NO_MATCH


def _describe(hint: Any) -> str:
    origin, arguments = _parts(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is tuple:
        return f"a list like [a,b], each {_describe(arguments[0])}"
    return _KINDS.get(hint, "a mapping")


def _check_metrics(trainer: TrainerSettings) -> None:
    names = trainer.own_metrics
    if len(names) < len(trainer.metrics) or names.keys() & {*MONITORS, "sse", "rows"}:
        raise ConfigError(
            f"trainer.metrics: each function needs a name of its own, and none of {', '.join(MONITORS)}, sse or rows."
        )
    if trainer.monitor not in (choices := [*names, *MONITORS]):
        hint = suggest(trainer.monitor.rpartition(".")[2], choices)
        raise ConfigError(f"trainer.monitor must be a metric, not {trainer.monitor!r}. {hint}")


def _check_combinations(settings: Settings) -> None:
    data, model, linear = settings.data, settings.model, settings.model.name == "linear"
    set_by_hand = model.init_weights is not None or model.init_intercept is not None
    mistakes = {
        "device must be auto, cpu, cuda, cuda:N or mps.": not re.fullmatch(
            r"auto|cpu|mps|cuda(:\d+)?", settings.device
        ),
        "model.hidden, model.dropout and model.members are for networks. Add model=mlp.": linear
        and (model.hidden or model.dropout or model.members != 1),
        "A network needs at least one width in model.hidden. For none, use model=linear.": not (
            model.name in ("linear", "own") or model.hidden
        ),
        "model.intercept=false, model.init=zeros and weights set by hand are only for model=linear.": not linear
        and (not model.intercept or model.init == "zeros" or set_by_hand),
        "model.init_intercept needs model.intercept=true.": model.init_intercept and not model.intercept,
        "optimizer=exact and model.l2=auto work only for model=linear.": not linear
        and (settings.optimizer.name == "exact" or model.l2 == "auto"),
        "model.l1 and model.errors work only for model=linear.": not linear and (model.l1 or model.errors != "auto"),
        "A penalised fit has no standard errors, so model.errors needs model.l1=0 and model.l2=0.": model.errors
        != "auto"
        and (model.l1 or model.l2),
        "data.exposure needs a loss with a log link: model.loss=poisson, gamma or tweedie.": data.exposure is not None
        and not model.variance_power,
        "This model.loss has a log link already. Leave out data.target_transform.": data.target_transform
        and model.variance_power,
        "data.interactions is a list of pairs of columns, such as [[day,size]].": any(
            len(pair) != 2 for pair in data.interactions
        ),
        "data.class_weight shifts the probabilities, so model.miss_cost would count twice. Leave out the former.": (
            data.class_weight and model.miss_cost != 1 and model.threshold == "auto"
        ),
        "model.threshold=f1 is chosen on held-out training rows. Set data.valid_size=0.2 or trainer.folds=5.": (
            model.threshold == "f1" and data.valid_size == 0 and not settings.trainer.folds and model.name != "ensemble"
        ),
        "model.start_from is for model=linear, model=mlp and models of your own.": model.start_from is not None
        and model.name == "ensemble",
        "model.start_from sets the weights. Leave out model.init_weights and model.init_intercept.": set_by_hand
        and model.start_from is not None,
        "data.features is empty. Name some columns, or use null for all.": settings.data.features == (),
    }
    for message, made in mistakes.items():
        if made:
            raise ConfigError(message)
