"""From a table and the `data` settings to a dataset: choose columns, drop rows, split."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tercet.data_modules.columns.levels import as_labels, level_key, locate
from tercet.data_modules.columns.roles import ROLE_OF_KIND, SAMPLE_ROWS, decide_roles
from tercet.data_modules.columns.target import UNSEEN_CLASS, describe_target
from tercet.data_modules.dataset import DROPPED, TEST, TRAIN, VALID, Dataset, Tables
from tercet.data_modules.settings import DataSettings
from tercet.data_modules.sources import open_test_table
from tercet.data_modules.splits import Splitter, as_times
from tercet.data_modules.table import Array, Labels, Table, Values, find_column, is_missing, leading_rows, match_column
from tercet.errors import ConfigError, DataError, suggest

MIN_ROWS = 3
MIN_TRAINING_ROWS = 2
# Squares and their sums must stay finite.
LARGEST_NUMBER = 1e150


def prepare_dataset(
    table: Table, settings: DataSettings, test: Table | None = None, variance_power: float | None = None
) -> Dataset:
    """`settings.valid_size` is a number by now; `auto` counts as none. `test` is the test file, if it is open.

    `variance_power` is that of a loss with a log link.
    """
    if settings.target is None:
        raise ConfigError(f"Name the column to predict with --target or data.target. {suggest('', table.types)}")
    named = named_columns(table, settings)
    if named.get("exposure") == named["target"]:
        raise ConfigError(f"data.exposure is the target {named['target']!r}, which would give the answer away.")
    if table.n_rows < MIN_ROWS:
        raise DataError(f"Too few rows: the table has {table.n_rows or 'no rows'}, and at least {MIN_ROWS} are needed.")
    roles, inputs = choose_columns(table, settings, named)
    test = test or open_test_table(settings, table)
    tables = Tables(table, test)

    values = tables.column(named["target"])
    target = describe_target(named["target"], values[: table.n_rows], settings, variance_power)
    y = target.numbers(values)
    check_magnitude(y, named["target"], tables)
    if 0 < max(np.fmax.reduce(y), -np.fmin.reduce(y)) < 1 / LARGEST_NUMBER:
        raise DataError(f"The target {target.column!r} is below {1 / LARGEST_NUMBER:g} throughout. Use a smaller unit.")
    weight = _weights(tables, named["weight"]) if "weight" in named else None
    times = _times(tables.column(named["time"]), named["time"]) if "time" in named else None
    groups = _groups(tables, named["group"]) if "group" in named else None

    part = np.full(tables.n_rows, TRAIN, dtype=np.int8)
    part[table.n_rows :] = TEST
    dropped: Counter[str] = Counter()

    def drop(reason: str, rows: Array) -> None:
        if n_dropped := int(np.count_nonzero(part[rows] != DROPPED)):
            dropped[reason] += n_dropped
            part[rows] = DROPPED

    drop("missing", np.isnan(y))
    if settings.missing == "drop":
        drop("missing", _incomplete(tables, [*inputs, *filter(None, [named.get("exposure")])]))
    if weight is not None:
        drop("no weight", ~(weight > 0))
    if times is not None:
        drop("no time", np.isnan(times) & (part == TRAIN))
    if target.classes:
        drop("unseen class", y == UNSEEN_CLASS)
    if (impossible := np.flatnonzero(target.impossible(y) & (part != DROPPED))).size:
        setting = "data.target_transform=log" if target.transform else "This model.loss"
        least, place = "of 0 or more" if target.allows_zero else "above 0", tables.place(impossible[0])
        hint = " model.loss=tweedie allows zeros." * bool(y[impossible[0]] == 0)
        raise DataError(f"{setting} needs a target {least}, but {place} has {y[impossible[0]]:g}.{hint}")
    exposure = _exposures(tables, named["exposure"], part != DROPPED) if "exposure" in named else None

    splitter = Splitter(settings.split_seed, y if target.classes else None, groups, times)
    valid_size = 0 if settings.valid_size == "auto" else settings.valid_size
    for label, share in ((TEST, 0 if test else settings.test_size), (VALID, valid_size)):
        if share:
            part[splitter.hold_out(np.flatnonzero(part == TRAIN).astype(np.uint32), share)] = label
    numeric = [name for name in inputs if roles[name] == "numeric"] + ([] if target.classes else [target.column])
    outliers = _outliers(tables, numeric, part, settings.outlier_z)
    drop("outlier", outliers)
    if target.classes or settings.positive != "auto":
        target = target.with_positive(settings.positive, y[(part == TRAIN) | (part == VALID)])

    dataset = Dataset(
        settings, tables, roles, named, inputs, target, y, weight, splitter, part, dropped, outliers, exposure
    )
    check_trainable(dataset)
    return dataset


def named_columns(table: Table, settings: DataSettings) -> dict[str, str]:
    """The columns with a job of their own, by that job."""
    return {
        key: find_column(name, table, f"data.{key}")
        for key in ("time", "group", "weight", "exposure", "target")
        if (name := getattr(settings, key)) is not None
    }


def choose_columns(
    table: Table, settings: DataSettings, named: dict[str, str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Every column's role, and the columns that features come from."""
    left_out = {find_column(name, table, "data.drop") for name in settings.drop}
    categorical = [find_column(name, table, "data.categorical") for name in settings.categorical]
    numeric = [find_column(name, table, "data.numeric") for name in settings.numeric]
    for name, values in leading_rows(table, numeric, SAMPLE_ROWS).items():
        if name in categorical or is_missing(values).all():
            problem = "is also in data.categorical" if name in categorical else "holds no numbers"
            raise ConfigError(f"data.numeric: column {name!r} {problem}.")
    roles = dict.fromkeys(table.types, "dropped") | {name: key for key, name in named.items()}
    if settings.features is None:
        special = {name for key, name in named.items() if key != "time"}
        chosen = [name for name in table.types if name not in left_out and name not in special]
        roles |= decide_roles(table, chosen)
    else:
        chosen = list(dict.fromkeys(find_column(name, table, "data.features") for name in settings.features))
        if named.get("target") in chosen:
            raise ConfigError(f"data.features lists the target {named['target']!r}, which would give the answer away.")
        guessed = decide_roles(table, [name for name in chosen if table.types[name].kind == "text"])
        roles |= {
            name: "text" if guessed.get(name) == "text" else ROLE_OF_KIND[table.types[name].kind] for name in chosen
        }
    for name in (find_column(name, table, "data.text") for name in settings.text):
        if name in categorical or name in numeric or name == named.get("target"):
            raise ConfigError(f"data.text: column {name!r} is also the target, or in data.categorical or data.numeric.")
        roles |= {name: "text"} if name in chosen else {}
    roles |= {name: "categorical" for name in categorical if name in chosen}
    return roles, tuple(name for name in chosen if roles[name] != "id")


def check_magnitude(values: Array, name: str, tables: Tables, rows: Array | None = None) -> None:
    """`rows` are the values' row numbers, if they are not all rows."""
    if np.fmax.reduce(values) > LARGEST_NUMBER or np.fmin.reduce(values) < -LARGEST_NUMBER:
        first = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
        problem = "an infinite value" if np.isinf(values[first]) else f"{values[first]:g}, beyond {LARGEST_NUMBER:g},"
        place = tables.place(first if rows is None else rows[first])
        raise DataError(f"Column {name!r} has {problem} in {place}. Correct the cell or leave it empty.")


def _numbers(tables: Tables, name: str, key: str) -> Array:
    values = tables.column(name)
    if isinstance(values, Labels) or values.dtype.kind != "f":
        raise DataError(f"{key}: column {name!r} must hold numbers.")
    check_magnitude(values, name, tables)
    return values


def _exposures(tables: Tables, name: str, used: Array) -> Array:
    """Rows that are not used get 1."""
    exposure = np.where(used, _numbers(tables, name, "data.exposure"), 1)
    if (bad := np.flatnonzero(~(exposure > 0))).size:
        value = "no number" if np.isnan(exposure[bad[0]]) else f"{exposure[bad[0]]:g}"
        raise DataError(f"data.exposure: column {name!r} must be above 0, but {tables.place(bad[0])} has {value}.")
    return exposure


def _weights(tables: Tables, name: str) -> Array:
    weight = _numbers(tables, name, "data.weight")
    if (negative := np.flatnonzero(weight < 0)).size:
        raise DataError(f"data.weight: column {name!r} is negative in {tables.place(negative[0])}.")
    return weight


def _times(values: Values, name: str) -> Array:
    if isinstance(values, Labels):
        raise DataError(f"data.time: column {name!r} must hold dates or numbers, but it is text.")
    return as_times(values)


def _groups(tables: Tables, name: str) -> Array:
    """A number for each row's group. Rows without a group form one, as does a test file without the column."""
    in_test_file = tables.test is None or match_column(name, tables.test.types) is not None
    labels = as_labels((tables if in_test_file else Tables(tables.main)).column(name))
    keys = sorted({level_key(level) for level in labels.levels})
    groups = locate(labels, {key: position for position, key in enumerate(keys)}, -1, -1)
    return np.pad(groups, (0, tables.n_rows - len(groups)), constant_values=-1)


def _incomplete(tables: Tables, names: Sequence[str]) -> Array:
    """The rows with a missing value, not counting columns that are empty throughout."""
    missing: dict[str, list[Array]] = {name: [] for name in names}
    for chunk in tables.chunks(names):
        for name, pieces in missing.items():
            pieces.append(chunk.start + np.flatnonzero(is_missing(chunk.columns[name])))
    incomplete = np.zeros(tables.n_rows, dtype=bool)
    for pieces in missing.values():
        rows = np.concatenate(pieces)
        if np.count_nonzero(rows < tables.main.n_rows) < tables.main.n_rows:
            incomplete[rows] = True
    return incomplete


def _outliers(tables: Tables, names: Sequence[str], part: Array, limit: float | None) -> Array:
    """Training rows beyond the z-score, each column judged on the rows that the ones before it left."""
    if limit is None:
        return np.empty(0, dtype=np.intp)
    kept = part == TRAIN
    for name in names:
        column = tables.column(name)
        assert not isinstance(column, Labels)
        check_magnitude(column, name, tables)
        present = column[kept & ~np.isnan(column)]
        if len(present) and np.ptp(present):
            kept &= ~(np.abs(column - present.mean()) > limit * present.std())
    return np.flatnonzero((part == TRAIN) & ~kept)


def check_trainable(dataset: Dataset) -> None:
    n_train = dataset.count(TRAIN)
    if n_train < MIN_TRAINING_ROWS:
        fates = {f"dropped ({reason})": count for reason, count in dataset.dropped.items()}
        fates["held out (data.test_size, data.valid_size)"] = dataset.count(TEST) + dataset.count(VALID)
        details = "".join(f", {count} {fate}" for fate, count in fates.items() if count)
        raise DataError(
            f"Too few rows: {dataset.tables.n_rows} read{details}; {n_train} left to train on, "
            f"and at least {MIN_TRAINING_ROWS} are needed."
        )
    train = dataset.part == TRAIN
    if not (train & (dataset.y != dataset.y[np.argmax(train)])).any():
        state = "is constant (one class)" if dataset.target.classes else "is constant"
        raise DataError(
            f"The target {dataset.target.column!r} {state} in the training rows, so there is nothing to learn."
        )
