"""What both a run's page and an inspection's say of a table."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tercet.data_modules.table import Array, Labels, Values
from tercet.report.canvas import PALETTE
from tercet.report.columns import is_numeric
from tercet.report.numbers import without_rounding_error
from tercet.report.page import Gallery, PageTable, Picture, Size
from tercet.report.pictures.table import MAX_PAIR_ROWS, boxes_before_and_after, correlations, pair_plot
from tercet.terminal.data import MAX_ROW_COLUMNS, column_table, row_table

MAX_CORRELATED, MAX_PAIRED, MAX_BOXES = 14, 6, 10


def about(config: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [("About", config["data.description"])] if config["data.description"] else []


def columns_table(columns: Mapping[str, Mapping[str, Any]], target: str | None, caption: str, rest: str) -> PageTable:
    header, rows = column_table(columns, target)
    rows = list(map(without_rounding_error, rows))
    return PageTable(header, rows, "Columns", caption, left=(0, 1, 2, len(header) - 1), digits=5, rest=rest)


def rows_table(numbers: Array, columns: Mapping[str, Values], title: str, caption: str = "") -> PageTable:
    cut = f" Shows {MAX_ROW_COLUMNS} of {len(columns):,} columns." * (len(columns) > MAX_ROW_COLUMNS)
    return PageTable(*row_table(numbers, columns), title, caption + cut, left=())


def relations(columns: Mapping[str, Values], target: str | None, source: str) -> Iterator[Gallery]:
    """The `columns` are in order of relevance, and `source` says which rows they hold."""
    numbers = _varying_numbers(columns, MAX_CORRELATED)
    if len(numbers) < 2:
        return
    classes = columns.get(target or "")
    colours = classes if isinstance(classes, Labels) and len(classes.levels) <= len(PALETTE) else None
    # The target goes last, where it is on the y axis of every cell in its row.
    paired = dict(sorted(islice(numbers.items(), MAX_PAIRED), key=lambda item: item[0] == target))
    n_numeric = sum(map(is_numeric, columns.values()))

    def which(shown: Mapping[str, Array]) -> str:
        order = "most relevant" if target else "first"
        return "the numeric columns" if len(shown) == n_numeric else f"the {len(shown)} {order} numeric columns"

    dotted = f" The dots are a sample of {MAX_PAIR_ROWS}." * (len(next(iter(paired.values()))) > MAX_PAIR_ROWS)
    size: Size = "square" if len(numbers) > 3 else "panel"
    yield Gallery(
        [
            Picture(
                "Correlations",
                f"Pearson's r of {which(numbers)}, in {source}.",
                partial(correlations, columns=numbers),
                size,
            ),
            Picture(
                "Pair plot",
                f"Of {which(paired)}, each with its histogram and range, in {source}.{dotted}",
                partial(pair_plot, columns=paired, classes=colours),
                size,
            ),
        ]
    )


def outlier_boxes(
    columns: Mapping[str, Values], before: Array, after: Array, n_kept: int, n_dropped: int, limit: float
) -> Gallery:
    """`before` and `after` are places in the columns, and the counts are of the whole table."""
    pictures = [
        Picture(name, "", partial(boxes_before_and_after, before=values[before], after=values[after]), "small")
        for name, values in _varying_numbers(columns, MAX_BOXES).items()
    ]
    caption = f"{n_kept + n_dropped:,} training rows before, and {n_kept:,} within a z-score of {limit:g} after."
    sampled = f" Drawn from a sample of {len(before):,}." * (len(after) < n_kept)
    n_numeric = sum(map(is_numeric, columns.values()))
    cut = f" Shows {len(pictures)} of the {n_numeric:,} numeric columns." * (len(pictures) < n_numeric)
    return Gallery(pictures, "Box plots before and after outliers were dropped", caption + sampled + cut)


def _varying_numbers(columns: Mapping[str, Values], limit: int) -> dict[str, Array]:
    numbers = ((name, np.asarray(values)) for name, values in columns.items() if is_numeric(values))
    finite = ((name, np.where(np.isfinite(values), values, np.nan)) for name, values in numbers)
    varying = ((name, values) for name, values in finite if np.fmin.reduce(values) < np.fmax.reduce(values))
    return dict(islice(varying, limit))
