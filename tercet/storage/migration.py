"""Lets the folders of tercet 0.1.0 go on as they began."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from tercet.config.settings import Values
from tercet.data_modules.reading.typing.evidence import may_be_dates
from tercet.errors import StorageError
from tercet.storage.folder import read_result, reading


def kept_as_numbers(saved: Values, *folders: Path) -> Values:
    """The `data.numeric` that a config lacks: it read 20240304 as a number, where later releases see a date.

    It comes from the first of the runs that has a result.
    """
    for folder in () if "data.numeric" in saved else folders:
        with suppress(StorageError), reading(folder):
            columns = read_result(folder)["columns"].items()
            ranges = {name: np.array([of["min"], of["max"]]) for name, of in columns if "mean" in of}
            return {"data.numeric": [name for name, ends in ranges.items() if may_be_dates(name, ends)]}
    return {}
