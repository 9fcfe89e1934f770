"""The sections of a folder's config.yaml: whether all are there, and a quick way to read those of many folders."""

import re
from functools import lru_cache
from pathlib import Path

from tercet.config.settings import Values
from tercet.config.text import parse_yaml
from tercet.storage.folder import CONFIG, reading

# The first key of a saved config and its last two. A lost key would silently get its default.
_FRAME = ("data.name", "report", "backend.name")
_parse_setting = lru_cache(maxsize=4096)(parse_yaml)


def check_whole(values: Values) -> None:
    if not all(key in values for key in _FRAME):
        raise ValueError("it is cut short")


def config_by_sections(folder: Path) -> Values:
    """YAML is slow to parse, and runs share most of their sections and settings."""
    values: Values = {}
    with reading(file := folder / CONFIG):
        for section in re.findall(rb"^\w.*(?:\n(?!\w).*)*", file.read_bytes(), re.MULTILINE):
            values |= _parse_section(section)
        check_whole(values)
    return values


@lru_cache(maxsize=256)
def _parse_section(section: bytes) -> Values:
    heading, *settings = re.split(rb"\n(?=  \w)", section)
    parsed = (_parse_setting(heading + b"\n" + setting) for setting in settings or [b""])
    return {key: value for values in parsed for key, value in values.items()}
