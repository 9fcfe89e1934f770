"""Lists the runs, sweeps, searches and comparisons in a folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def table_name(config: Mapping[str, Any]) -> str:
    return str(Path(config["data.path"]).name if config["data.path"] else config["data.name"])
