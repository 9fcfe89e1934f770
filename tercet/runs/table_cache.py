"""Reads each table once, and prepares each dataset once, for all trials that use it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from tercet.config.settings import Config
from tercet.data_modules.dataset import Dataset
from tercet.data_modules.preparation import prepare_dataset
from tercet.data_modules.reading import rereadable
from tercet.data_modules.settings import DataSettings
from tercet.data_modules.sources import fingerprint, open_table, open_test_table
from tercet.data_modules.table import ColumnType, Table
from tercet.errors import ConfigError, StorageError
from tercet.runs.validation_rows import with_valid_size
from tercet.storage.folder import MODEL
from tercet.storage.model_files import load_model

N_REMEMBERED = 4
IN_MEMORY = "memory"  # the `data.name` of a table that Python handed over
_TABLE_KEYS = (
    "name",
    "path",
    "categorical",
    "text",
    "numeric",
    "class_column",
    "read_options",
    "rows",
    "columns",
    "noise",
    "seed",
)


class TableCache:
    """`given`, a table in memory, takes the place of the source in every config."""

    def __init__(self, given: Any = None) -> None:
        self._given = rereadable(given)
        self._earlier_types: Mapping[str, ColumnType] = {}
        self._tables: dict[Any, tuple[Table, str]] = {}
        self._test_tables: dict[Any, Table | None] = {}
        self._datasets: dict[Any, Dataset] = {}
        self._fingerprints: dict[Any, str] = {}

    @property
    def reads_by_itself(self) -> bool:
        """Whether another process could do its work from the config alone."""
        return self._given is None

    def read_as_before(self, folder: Path) -> None:
        """A run or sweep that began in format 1 keeps the meaning that its cells had, such as times in UTC."""
        for model in islice(chain(folder.glob(MODEL), folder.glob(f"*/{MODEL}")), 1):
            with suppress(StorageError):  # a resume writes a damaged model anew
                types = load_model(model).types
                if not any(type_.spelling.keys() & {"clock", "precision"} for type_ in types.values()):
                    self._earlier_types = types

    def table(self, config: Config) -> Table:
        return self._open(config)[0]

    def test_table(self, config: Config) -> Table | None:
        if (key := (self.table_key(config), config.settings.data.test_path)) not in self._test_tables:
            table = open_test_table(config.settings.data, self.table(config), config.settings.trainer.memory_limit)
            _remember(self._test_tables, key, table)
        return self._test_tables[key]

    def dataset(self, config: Config) -> Dataset:
        table = self.table(config)
        data = with_valid_size(config.settings, table.n_rows)
        variance_power, limit = config.settings.model.variance_power, config.settings.trainer.memory_limit
        key = (self.table_key(config), data, variance_power, limit)
        dataset = self._datasets.pop(key, None) or replace(
            prepare_dataset(table, data, self.test_table(config), variance_power), memory_limit=limit
        )
        _remember(self._datasets, key, dataset)
        return dataset

    def fingerprint(self, config: Config) -> str:
        """Changes when the data does."""
        data, own_digest = config.settings.data, self._open(config)[1]
        if (key := (data.path, data.test_path)) not in self._fingerprints:
            self._fingerprints[key] = fingerprint(key) + ("" if self._given is None else _digest(self._given))
        return self._fingerprints[key] + own_digest

    def _open(self, config: Config) -> tuple[Table, str]:
        key = self.table_key(config)
        if key not in self._tables:
            source, digest = self._given, ""
            if source is None and (arguments := config.arguments_of("data")):
                source, digest = _own_table(arguments, config.settings.data)
            if source is None and config.settings.data.name == IN_MEMORY and config.settings.data.path is None:
                raise ConfigError(
                    "That run was on a table in memory. Pass it again, as tercet.resume(RUN, table), "
                    "or name a FILE for a new run."
                )
            table = open_table(config.settings.data, source, self._earlier_types, config.settings.trainer.memory_limit)
            _remember(self._tables, key, (table, digest))
        return self._tables[key]

    @staticmethod
    def table_key(config: Config) -> tuple[Any, ...]:
        return (*(getattr(config.settings.data, name) for name in _TABLE_KEYS), repr(config.arguments_of("data")))


def _own_table(arguments: dict[str, Any], data: DataSettings) -> tuple[Any, str]:
    """From a user's data module, which also gets `data.path` if that is set."""
    import pandas as pd

    from tercet.config.own_parts import instantiate

    frame = instantiate(arguments | ({"path": data.path} if data.path else {}))
    if not isinstance(frame, pd.DataFrame):
        raise ConfigError(f"data._target_ must return a DataFrame, not {type(frame).__name__}.")
    return frame, _digest(frame)


def _digest(table: Any) -> str:
    """Of the names and the cells of a table in memory. Its index is no part of the data."""
    import pandas as pd

    frame = pd.DataFrame(table.to_pandas() if isinstance(table, pa.Table) else table, copy=False).copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.StringDtype) and not column.hasnans:  # the same digest, ten times sooner
            frame.isetitem(place, pd.Categorical(column))
        elif column.dtype == object and not all(kind.__hash__ for kind in set(map(type, column))):  # such as lists
            frame.isetitem(place, column.map(str).array)
    rows = pd.util.hash_pandas_object(frame, index=False, categorize=False).to_numpy()
    return hashlib.sha256(ascii(list(frame)).encode() + rows.tobytes()).hexdigest()


def _remember(recent: dict[Any, Any], key: Any, value: Any) -> None:
    recent[key] = value
    if len(recent) > N_REMEMBERED:
        del recent[next(iter(recent))]
