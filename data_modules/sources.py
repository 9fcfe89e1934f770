"""Where a table comes from: a built-in file, a generator, the user's files, or an object in memory."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tercet.data_modules.percentages import in_trained_scale
from tercet.data_modules.reading import files_of, read_table
from tercet.data_modules.settings import DataSettings
from tercet.data_modules.table import ColumnType, Table
from tercet.errors import ConfigError

BUILT_IN = Path(__file__).parent / "tables"
MAX_SYNTHETIC_CELLS = 10**9
MAX_HASHED_BYTES = 2**28


def open_table(
    settings: DataSettings,
    given: Any = None,
    earlier: Mapping[str, ColumnType] | None = None,
    memory_limit: int = sys.maxsize,
) -> Table:
    """`given`, a DataFrame or an array, takes the place of the source that the settings name.

    `earlier` holds the types with which a run that goes on has read the table so far.
    """
    source = given if given is not None else _source(settings)
    kinds = dict(earlier or {}) | dict.fromkeys(settings.numeric, ColumnType("number"))
    kinds |= dict.fromkeys(settings.categorical + settings.text, ColumnType("text"))
    return read_table(
        source,
        settings.read_options,
        kinds,
        for_training=True,
        class_column=settings.class_column,
        memory_limit=memory_limit,
    )


def open_test_table(settings: DataSettings, main: Table, memory_limit: int = sys.maxsize) -> Table | None:
    if settings.test_path is None:
        return None
    test = read_table(
        settings.test_path, replace(settings.read_options, sheet=None), main.types, memory_limit=memory_limit
    )
    return in_trained_scale(test, main.types)


def fingerprint(sources: Iterable[str | None]) -> str:
    """Changes when the files do. A file too large to hash on every run is known by its size and time."""
    digest = hashlib.sha256()
    for source in filter(None, sources):
        for file in files_of(source):
            status = file.stat()
            if status.st_size > MAX_HASHED_BYTES:
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
            else:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _source(settings: DataSettings) -> Any:
    if settings.path is not None:
        return settings.path
    if settings.rows and settings.columns:
        return _synthetic(settings.rows, settings.columns, settings.noise or 0.0, settings.seed or 0)
    if (built_in := BUILT_IN / f"{settings.name}.csv").is_file():
        return built_in
    raise ConfigError("No table was given. Name a file: tercet train FILE --target COLUMN, or data.path=FILE.")


def _synthetic(n_rows: int, n_columns: int, noise: float, seed: int) -> dict[str, Any]:
    if n_rows * n_columns > MAX_SYNTHETIC_CELLS:
        raise ConfigError(f"data.rows times data.columns is limited to {MAX_SYNTHETIC_CELLS:,}.")
    random = np.random.default_rng(seed)
    weights = random.standard_normal(n_columns)
    x = random.standard_normal((n_columns, n_rows))
    y = weights @ x + noise * random.standard_normal(n_rows)
    return {f"x{index}": column for index, column in enumerate(x)} | {"y": y}
