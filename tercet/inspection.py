"""What tercet understands of a table, without training on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet.config.settings import Config
from tercet.data_modules.columns.levels import as_labels, count_spellings, merge_spellings
from tercet.data_modules.columns.roles import decide_roles
from tercet.data_modules.dataset import TRAIN, Tables
from tercet.data_modules.encoding.fitted import fit_encoding, scaled_targets
from tercet.data_modules.encoding.profile import five_numbers
from tercet.data_modules.preparation import choose_columns, named_columns
from tercet.data_modules.sample import ROWS_PER_PART, spread_rows
from tercet.data_modules.table import Array, Labels, Table, Values, are_clock_times, concatenate, is_missing
from tercet.data_modules.threads import in_threads
from tercet.errors import DataError
from tercet.runs.table_cache import TableCache
from tercet.trainers.fits import fit_class

N_SHOWN_ROWS = 5
N_SHOWN_LEVELS = 5
GROUP_CELLS = 2**25


@dataclass(frozen=True)
class Inspection:
    facts: dict[str, Any]  # what `inspect --json` prints
    rows: Array  # the numbers of the sampled rows, among them the first and last few
    sample: dict[str, Values]


def inspect_table(config: Config, cache: TableCache) -> Inspection:
    table, data = cache.table(config), config.settings.data
    if not table.n_rows:
        raise DataError(f"The table has a header ({', '.join(list(table.types)[:20])}), but no rows.")
    named = named_columns(table, data)
    uses, inputs = choose_columns(table, data, named)
    wanted = np.ones(table.n_rows, dtype=bool)
    rows = np.union1d(spread_rows(wanted, ROWS_PER_PART), _ends(np.flatnonzero(wanted)))
    columns: dict[str, dict[str, Any]] = {name: {} for name in table.types}
    sample: dict[str, Values] = {}

    def readable() -> Iterator[tuple[str, Values, str]]:
        for name, values in _whole_columns(table):
            if isinstance(values, DataError):
                if uses[name] != "dropped":
                    raise values
                columns[name] = {"role": "categorical", "used": False, "missing": 0, "problem": str(values)}
                continue
            role = uses[name] if name in inputs or uses[name] == "id" else decide_roles(table, [name])[name]
            sample[name] = values[rows]
            yield (
                name,
                values,
                "numeric" if name == named.get("target") and table.types[name].kind == "number" else role,
            )

    def described(item: tuple[str, Values, str]) -> tuple[str, dict[str, Any]]:
        name, values, role = item
        return name, describe_column(values, role)

    for name, column in in_threads(described, readable()):
        columns[name] = column | {
            "used": name in inputs and (column["role"] != "constant" or data.features is not None)
        }
    for name, cells in table.unreadable.items():
        columns[name] |= cells.as_facts()
    facts = {
        "rows": table.n_rows,
        "target": named.get("target"),
        "columns": columns,
        "skipped_lines": {reason: count for reason, count in table.skipped.items() if count},
        "reading": list(table.notes),
    }
    return Inspection(facts, rows, sample)


def encoded_rows(config: Config, cache: TableCache) -> tuple[Array, dict[str, Values]]:
    """The first and last training rows as the model sees them."""
    dataset, model = cache.dataset(config), config.settings.model
    encoding = fit_encoding(dataset, fit_class(model.name).encoding_options(config.settings))
    encoder, rows = encoding.encoder, _ends(dataset.rows(TRAIN))
    wanted = np.zeros(len(dataset.part), dtype=bool)
    wanted[rows] = True
    blocks = dataset.scan(wanted, lambda block: encoder.encode(block.columns), encoder.columns, 0)
    encoded = np.concatenate(list(blocks))
    scaled = [*encoding.feature_scaling.apply(encoded).T, scaled_targets(dataset, encoding, rows)]
    return rows, dict(zip([*encoder.names, dataset.target.column], scaled, strict=True))


def _ends(rows: Array) -> Array:
    return np.union1d(rows[:N_SHOWN_ROWS], rows[-N_SHOWN_ROWS:])


def _whole_columns(table: Table) -> Iterator[tuple[str, Values | DataError]]:
    """Each column's name with its values, or with the reason it cannot be read. A few are in memory at a time."""
    names, step = list(table.types), max(1, GROUP_CELLS // max(table.n_rows, 1))
    for group in (names[start : start + step] for start in range(0, len(names), step)):
        try:
            chunks = list(table.chunks(group))
            yield from [(name, concatenate([chunk.columns[name] for chunk in chunks])) for name in group]
        except DataError:
            for name in group:
                try:
                    yield name, Tables(table).column(name)
                except DataError as error:
                    yield name, error


def describe_column(values: Values, role: str) -> dict[str, Any]:
    missing = is_missing(values)
    facts: dict[str, Any] = {"role": role, "missing": int(missing.sum()), "count": int((~missing).sum())}
    if missing.all():
        return facts | {"role": "constant"}
    if isinstance(values, Labels) or role == "categorical":
        counts = merge_spellings(count_spellings(as_labels(values)))
        facts |= {"levels": len(counts), "most_common": dict(counts.most_common(N_SHOWN_LEVELS))}
        varies = len(counts) > 1
    elif (present := values[~missing]).dtype.kind == "M":
        is_time = are_clock_times(present)
        facts |= {"min": date_text(present.min(), is_time), "max": date_text(present.max(), is_time)}
        varies = facts["min"] != facts["max"]
    else:
        with np.errstate(all="ignore"):
            facts |= {"mean": float(present.mean()), "sd": float(present.std(ddof=len(present) > 1))}
            facts |= {"sum": float(present.sum()), **five_numbers(present)}
        varies = facts["min"] != facts["max"]
    return facts if varies or missing.any() else facts | {"role": "constant"}


def date_text(date: np.datetime64, is_time: bool) -> str:
    day, time = str(date).split("T")
    return time if is_time else day if time == "00:00:00" else f"{day} {time}"
