"""What was understood of a table."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tercet.data_modules.table import Array, Labels, Values
from tercet.inspection import N_SHOWN_ROWS, date_text
from tercet.terminal.text import labelled, number, table

MAX_NAMES = 30
MAX_ROW_COLUMNS = 14
ROLE_LABELS = {
    "numeric": "Numbers",
    "categorical": "Categories",
    "date": "Dates",
    "weight": "Weight",
    "group": "Group",
    "time": "Time",
}
LEFT_OUT = {"id": "id", "constant": "constant or empty", "dropped": "by setting"}


def describe_data(result: Mapping[str, Any]) -> str:
    """From a run's result."""
    rows, classes = result["rows"], result["classes"]
    dropped = "".join(f"; {count:,} dropped ({reason})" for reason, count in rows["dropped"].items())
    parts = ", ".join(f"{rows[part]:,} {part}" for part in ("train", "valid", "test") if rows[part])
    task = f"{len(classes)} classes: {_listed(classes)}" if classes else "regression"
    lines = [
        *_reading(result["reading"], rows["skipped_lines"]),
        labelled("Rows", f"{rows['read']:,} read{dropped}; {parts}"),
        labelled("Target", f"{result['target']} ({task})"),
    ]
    by_role: dict[str, list[str]] = {}
    for name, column in result["columns"].items():
        details = [f"{column[key]:,} {key}" for key in ("levels", "missing") if column.get(key)]
        shown = f"{name} ({', '.join(details)})" if details and column["role"] in ROLE_LABELS else name
        by_role.setdefault(column["role"], []).append(shown)
    lines += [labelled(label, _listed(by_role[role])) for role, label in ROLE_LABELS.items() if role in by_role]
    if left_out := [f"{_listed(by_role[role])} ({why})" for role, why in LEFT_OUT.items() if role in by_role]:
        lines.append(labelled("Left out", "; ".join(left_out)))
    return "\n".join(lines)


def describe_inspection(facts: Mapping[str, Any], description: str | None) -> str:
    lines = [labelled("About", description)] if description else []
    lines += _reading(facts["reading"], facts["skipped_lines"])
    lines.append(labelled("Rows", f"{facts['rows']:,} read, in {len(facts['columns']):,} columns"))
    statistics = ("mean", "sd", "min", "q1", "median", "q3", "max")
    rows = []
    for name, column in facts["columns"].items():
        use = "target" if name == facts["target"] else "" if column["used"] else "left out"
        levels = f"{column['levels']:,}: {', '.join(column['most_common'])}" if "levels" in column else ""
        rows.append([name, column["role"], use, column["missing"], *map(column.get, statistics), levels])
    header = ["column", "role", "", "missing", *statistics, "levels" * any(row[-1] for row in rows)]
    return "\n".join([*lines, "", table(header, rows, left=(0, 1, 2, len(header) - 1), digits=5)])


def first_and_last_rows(numbers: Array, columns: Mapping[str, Values]) -> str:
    places = np.union1d(np.arange(len(numbers))[:N_SHOWN_ROWS], np.arange(len(numbers))[-N_SHOWN_ROWS:])
    names = list(columns)
    shown = names if len(names) <= MAX_ROW_COLUMNS else names[: MAX_ROW_COLUMNS - 1] + names[-1:]
    rows = [[int(numbers[place]) + 1, *(_cell(columns[name], place) for name in shown)] for place in places]
    if len(rows) > N_SHOWN_ROWS and numbers[-1] - numbers[0] >= len(rows):
        rows.insert(N_SHOWN_ROWS, ["…", *[""] * len(shown)])
    more = f"\n({len(names) - len(shown):,} more columns)" if len(shown) < len(names) else ""
    return table(["row", *shown], rows, left=()) + more


def _cell(values: Values, place: int) -> str:
    if isinstance(values, Labels):
        return values.levels[values.codes[place]] if values.codes[place] >= 0 else ""
    if np.isnan(values[place]):
        return ""
    return date_text(values[place]) if values.dtype.kind == "M" else number(float(values[place]))


def _reading(notes: list[str], skipped: Mapping[str, int]) -> Iterator[str]:
    if skipped:
        notes = [*notes, f"Skipped lines: {', '.join(f'{count:,} {reason}' for reason, count in skipped.items())}."]
    if notes:
        yield labelled("File", " ".join(notes))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more
