"""Reads overrides. Hydra's grammar reads all but column names, paths and separators, which need no quotes here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, QuotedString, RangeSweep
from hydra.errors import HydraException

from tercet.config.text import escaped, split_items, unquoted
from tercet.config.validation import MAX_TRIALS
from tercet.errors import ConfigError

PATH_KEYS = ("data.path", "data.test_path", "model.start_from", "out")
NAME_KEYS = tuple(f"data.{name}" for name in ("target", "weight", "exposure", "group", "time", "sheet", "description"))
MARK_KEYS = ("data.separator", "data.decimal")
LIST_KEYS = ("data.features", "data.drop", "data.categorical", "data.numeric", "data.text")
# tercet owns the run's folder, so Hydra's names for it mean `out`.
ALIASES = {"hydra.run.dir": "out", "hydra.sweep.dir": "out"}


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool


@dataclass(frozen=True)
class Override:
    key: str
    values: tuple[Any, ...] = ()  # one, or those of a sweep; escaped for OmegaConf
    interval: Interval | None = None  # only a search can use it

    @property
    def varies(self) -> bool:
        return self.interval is not None or len(self.values) != 1


def checked_lines(overrides: Any) -> list[str]:
    """The `overrides` argument of a Python call."""
    if not isinstance(overrides, list | tuple) or not all(isinstance(line, str) for line in overrides):
        raise ConfigError(f'overrides must be a list of texts, such as ["model=mlp", "seed=1"], not {overrides!r}.')
    return list(overrides)


def key_of(line: str) -> str:
    return line.partition("=")[0].lstrip("+~")


def parse_override(line: str, sweeping: bool, loader: ConfigLoader | None = None) -> Override:
    key, has_value, text = line.partition("=")
    if key.startswith("~"):
        return Override(key[1:], (None,))
    if not has_value:
        raise ConfigError(f"{line!r} is not an override. Write KEY=VALUE, such as trainer.epochs=100.")
    key = ALIASES.get(key, key).lstrip("+")
    if key in PATH_KEYS + NAME_KEYS + MARK_KEYS + LIST_KEYS:
        items = [text]
        if sweeping and text != "," and key != "out":
            choice = re.fullmatch(r"choice\((.*)\)", text, re.DOTALL)
            items = split_items(choice[1] if choice else text)
        return Override(key, tuple(_text_value(key, item) for item in items))
    override = _by_hydra(key, line, loader)
    if override.varies and not sweeping:
        raise ConfigError(
            f"{line} gives several values. For a sweep add -m, or call tercet.sweep; for a list write {key}=[a,b]."
        )
    return override


def _text_value(key: str, text: str) -> Any:
    if text == "null":
        return None
    if key in LIST_KEYS:
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return escaped([unquoted(item) for item in split_items(inner) if item])
    if key in MARK_KEYS:
        return {"\\t": "\t", "tab": "\t", "space": " "}.get(unquoted(text), unquoted(text))
    return unquoted(text) if key in PATH_KEYS else escaped(unquoted(text))


def _by_hydra(key: str, line: str, loader: ConfigLoader | None) -> Override:
    try:
        parsed = OverridesParser.create(loader).parse_overrides([line])[0]
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise ConfigError(
            f"Cannot read the override {line!r}: {reason}. Quote a value that has unusual signs."
        ) from None
    value = parsed.value()
    if not parsed.is_sweep_override():
        return Override(key, (value,))
    if isinstance(value, IntervalSweep):
        assert value.start is not None and value.end is not None
        return Override(key, interval=Interval(value.start, value.end, "log" in value.tags))
    too_long = ConfigError(f"{line} has more than {MAX_TRIALS:,} values, the limit of a sweep.")
    if isinstance(value, RangeSweep):
        if not value.step:
            raise ConfigError(f"{line}: the step of a range cannot be 0.")
        if ((value.stop or 0) - (value.start or 0)) / value.step > MAX_TRIALS:
            raise too_long
    swept: Iterator[Any] = parsed.sweep_iterator()
    values = tuple(map(_plain, islice(swept, MAX_TRIALS + 1)))
    if not values:
        raise ConfigError(f"{line} has no values.")
    return Override(key, values)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.text if isinstance(value, QuotedString) else value
