"""Lets the folders of tercet 0.1.0 go on as they began."""

from contextlib import suppress
from pathlib import Path

from tercet.config.settings import Values
from tercet.errors import StorageError
from tercet.runs.folder import read_result, reading


def kept_as_numbers(saved: Values, folder: Path) -> Values:
    """The `data.numeric` that a config lacks: it read 20240304 as a number, where later releases see a date."""
    with suppress(StorageError), reading(folder):  # a run without a result has nothing to keep
        if "data.numeric" not in saved:
            result = read_result(folder)
            roles = ("numeric", "weight") if result["classes"] else ("numeric", "weight", "target")
            return {"data.numeric": [name for name, column in result["columns"].items() if column["role"] in roles]}
    return {}
