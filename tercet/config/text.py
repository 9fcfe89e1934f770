"""Keeps users' text as text in configs and overrides, where `${`, commas and brackets have meanings."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tercet.config.settings import Values, flattened, nested
from tercet.errors import ConfigError

_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_EXPONENT = re.compile(r"^[-+]?([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9]+)[eE][-+]?[0-9]+$")
_PLAIN = re.compile(r"[\w./+-]+")


def escaped(value: Any) -> Any:
    """The value as OmegaConf must be given it to leave it alone."""
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) and "${" in value else value


def resolved(values: Values) -> Values:
    """With interpolations filled in, and escaped text as it was."""
    if "${" not in repr(values):
        return values
    try:
        tree = OmegaConf.to_container(OmegaConf.create(nested(values)), resolve=True)
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    assert isinstance(tree, dict)
    return flattened({str(key): value for key, value in tree.items()})


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    pass


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads values as OmegaConf does, whose own loader is much slower."""


# For OmegaConf, unlike YAML 1.1, 1e-3 is a number and 2024-01-31 is text. So text that looks like 1e-3 gets quotes.
for _kind in (_Dumper, _Loader):
    _kind.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("-+.0123456789"))
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)


def to_yaml(values: Mapping[str, Any]) -> str:
    tree = nested({key: escaped(value) for key, value in values.items()})
    return "".join(_section_yaml(json.dumps({name: section})) for name, section in tree.items())


@lru_cache(maxsize=64)
def _section_yaml(as_json: str) -> str:
    """The trials of a sweep share most sections, and YAML is slow to write."""
    return str(yaml.dump(json.loads(as_json), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116))


def read_yaml(file: Path) -> Values:
    """The values of a saved config, still escaped."""
    return parse_yaml(file.read_bytes())


def parse_yaml(content: bytes) -> Values:
    tree = yaml.load(content, _Loader)
    if not isinstance(tree, dict):
        raise ValueError("it holds no settings")
    return flattened(tree)


def split_items(text: str) -> list[str]:
    """At the commas outside quotes and brackets."""
    items, start, depth, position = [], 0, 0, 0
    while position < len(text):
        at_start = not text[start:position].strip() or text[:position].rstrip()[-1] in "[(,"
        if at_start and (quoted := _QUOTED.match(text, position)):
            position = quoted.end()
            continue
        character = text[position]
        depth += (character in "[({") - (character in "])}" and depth > 0)
        if character == "," and not depth:
            items.append(text[start:position])
            start = position + 1
        position += 2 if character == "\\" else 1
    return [item.strip() for item in (*items, text[start:])]


def unquoted(text: str) -> str:
    """By Hydra's rules for quotes and backslashes."""
    if not _QUOTED.fullmatch(text):
        return re.sub(r"\\([ ,()\[\]{}:=])", r"\1", text)
    quote = text[0]
    return re.sub(rf"(\\+){quote}", lambda run: "\\" * (len(run[1]) // 2) + quote, text[1:])[:-1]


def as_override(key: str, value: Any) -> str:
    """The override that sets this value."""
    return f"{key}={_written(value)}"


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if _PLAIN.fullmatch(value) and value != "null":
        return value
    return '"' + re.sub(r'(\\*)("|\Z)', lambda run: 2 * run[1] + "\\" * len(run[2]) + run[2], value) + '"'


def setting_text(value: Any) -> str:
    """A setting's value, as it is typed."""
    return value if isinstance(value, str) else _written(value)
