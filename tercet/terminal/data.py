"""What was understood of a table. The report shows the same rows and facts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tercet.data_modules.table import Array, Labels, Values, are_clock_times, unreadable_notes
from tercet.inspection import N_SHOWN_ROWS, date_text
from tercet.terminal.results import Rows
from tercet.terminal.text import labelled, number, table

MAX_NAMES = 30
MAX_ROW_COLUMNS = 14
ROLE_LABELS = {
    "numeric": "Numbers",
    "categorical": "Categories",
    "text": "Text",
    "date": "Dates",
    "weight": "Weight",
    "exposure": "Exposure",
    "group": "Group",
    "time": "Time",
}
LEFT_OUT = {"id": "id", "constant": "constant or empty", "dropped": "by setting", "unused": "text"}


def describe_data(result: Mapping[str, Any]) -> str:
    return "\n".join(labelled(*fact) for fact in data_facts(result))


def data_facts(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """From a run's result."""
    rows, classes = result["rows"], result["classes"]
    dropped = "".join(f"; {count:,} dropped ({reason})" for reason, count in rows["dropped"].items())
    parts = ", ".join(f"{rows[part]:,} {part}" for part in ("train", "valid", "test") if rows[part])
    task = f"{len(classes)} classes: {_listed(classes)}" if classes else "regression"
    task += f"; the positive one is {result.get('positive', classes[1])}" if len(classes) == 2 else ""
    yield from _reading(result["reading"], rows["skipped_lines"])
    yield "Rows", f"{rows['read']:,} read{dropped}; {parts}"
    yield "Target", f"{result['target']} ({task})"
    by_role: dict[str, list[str]] = {}
    for name, column in result["columns"].items():
        details = [f"{column[key]:,} {key}" for key in ("levels", "pooled", "missing") if column.get(key)]
        shown = f"{name} ({', '.join(details)})" if details and column["role"] in ROLE_LABELS else name
        by_role.setdefault(column["role"] if column.get("used", True) else "unused", []).append(shown)
    yield from ((label, _listed(by_role[role])) for role, label in ROLE_LABELS.items() if role in by_role)
    if left_out := [f"{_listed(by_role[role])} ({why})" for role, why in LEFT_OUT.items() if role in by_role]:
        yield "Left out", "; ".join(left_out)


def describe_inspection(facts: Mapping[str, Any], description: str | None) -> str:
    lines = [labelled("About", description)] if description else []
    lines += [labelled(*fact) for fact in inspection_facts(facts)]
    header, rows = column_table(facts["columns"], facts["target"])
    return "\n".join([*lines, "", table(header, rows, left=(0, 1, 2, len(header) - 1), digits=5)])


def inspection_facts(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from _reading(facts["reading"], facts["skipped_lines"])
    yield "Rows", f"{facts['rows']:,} read, in {len(facts['columns']):,} columns"
    if notes := list(unreadable_notes(facts["columns"])):
        yield "Unreadable", " ".join(notes)


def column_table(columns: Mapping[str, Mapping[str, Any]], target: str | None) -> Rows:
    statistics = ("mean", "sd", "min", "q1", "median", "q3", "max")
    rows = []
    for name, column in columns.items():
        use = "target" if name == target else "" if column["used"] else "left out"
        levels = f"{column['levels']:,}: {', '.join(column['most_common'])}" if "levels" in column else ""
        rows.append([name, column["role"], use, column["missing"], *map(column.get, statistics), levels])
    return ["column", "role", "", "missing", *statistics, "levels" * any(row[-1] for row in rows)], rows


def first_and_last_rows(numbers: Array, columns: Mapping[str, Values]) -> str:
    more = f"\n({len(columns) - MAX_ROW_COLUMNS:,} more columns)" if len(columns) > MAX_ROW_COLUMNS else ""
    return table(*row_table(numbers, columns), left=()) + more


def row_table(numbers: Array, columns: Mapping[str, Values]) -> Rows:
    """The first and last rows, in the first columns and the last."""
    places = np.union1d(np.arange(len(numbers))[:N_SHOWN_ROWS], np.arange(len(numbers))[-N_SHOWN_ROWS:])
    names = list(columns)
    shown = names if len(names) <= MAX_ROW_COLUMNS else names[: MAX_ROW_COLUMNS - 1] + names[-1:]
    rows = [[int(numbers[place]) + 1, *(cell_text(columns[name], place) for name in shown)] for place in places]
    if len(rows) > N_SHOWN_ROWS and numbers[-1] - numbers[0] >= len(rows):
        rows.insert(N_SHOWN_ROWS, ["…", *[""] * len(shown)])
    return ["row", *shown], rows


def cell_text(values: Values, place: int) -> str:
    if isinstance(values, Labels):
        return values.levels[values.codes[place]] if values.codes[place] >= 0 else ""
    if np.isnan(values[place]):
        return ""
    return (
        date_text(values[place], are_clock_times(values)) if values.dtype.kind == "M" else number(float(values[place]))
    )


def _reading(notes: list[str], skipped: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    if skipped:
        notes = [*notes, f"Skipped lines: {', '.join(f'{count:,} {reason}' for reason, count in skipped.items())}."]
    if notes:
        yield "File", " ".join(notes)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more
