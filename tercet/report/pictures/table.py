"""Pictures of a table's columns: their importance, partial dependence, correlations, pairs and outliers."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from tercet.data_modules.sample import spread_rows
from tercet.data_modules.table import Array, Labels, Values
from tercet.report.canvas import BLUE, FAINT, INK, MUTED, PALETTE
from tercet.report.importance import Rise
from tercet.report.numbers import brief
from tercet.report.pictures.marks import along, label, legend, name_columns, name_rows
from tercet.report.shortening import fitted_apart

MAX_PAIR_ROWS = 600
N_BARS = 16
# Within a pair plot's cell of side 1: the gap to its frame, and to its outermost dots.
GAP, INSET = 0.03, 0.08


def importance_bars(axes: Axes, rises: Mapping[str, Rise]) -> None:
    if not rises:
        axes.text(0.5, 0.5, "No column's importance can be told from zero.", ha="center", color=MUTED)
        axes.set_axis_off()
        return
    means, margins = [rise.mean for rise in rises.values()], [rise.margin for rise in rises.values()]
    axes.barh(np.arange(len(rises)), means, height=0.68, color=BLUE, xerr=margins, error_kw={"ecolor": INK, "lw": 1})
    name_rows(axes, list(rises))
    axes.set_ylim(max(len(rises), 5) - 0.4, -0.6)
    axes.yaxis.grid(False)
    label(axes, "rise in loss when shuffled")


def dependence(axes: Axes, name: str, quantity: str, curve: tuple[Values, Array]) -> None:
    values, predicted = curve
    axes.plot(along(axes, values), predicted, "o" if isinstance(values, Labels) else "o-", color=BLUE, markersize=5)
    label(axes, name, quantity)


def heat_map(
    axes: Axes,
    values: Array,
    texts: Sequence[Sequence[str]],
    rows: Sequence[str],
    columns: Sequence[str],
    colours: str,
    lowest: float,
    room: float = 0,
) -> None:
    """Of values from `lowest` to 1. `room` is left for the axes' labels."""
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.pcolormesh(
        np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5, values, cmap=colours, vmin=lowest, vmax=1
    )
    size = np.interp(len(columns), (2, 6, 13, 30), (11, 9, 7, 5))
    for (row, column), value in np.ndenumerate(values):
        if text := texts[row][column]:
            axes.text(column, row, text, ha="center", va="center", size=size, color="w" if abs(value) > 0.6 else INK)
    axes.invert_yaxis()
    name_rows(axes, rows, beside=10 + room)
    name_columns(axes, columns, below=12 + room)


def correlations(axes: Axes, columns: Mapping[str, Array]) -> None:
    """Each pair on the rows that have both."""
    names, x = list(columns), np.array([_unit_range(values) for values in columns.values()])
    present = np.isfinite(x).astype(float)
    x = np.nan_to_num(x)
    counts, sums = present @ present.T, x @ present.T
    squares = np.square(x) @ present.T - sums**2 / counts
    matrix = (x @ x.T - sums * sums.T / counts) / np.sqrt(squares * squares.T)
    rows = across = names
    if len(names) > 4:  # then half of it is easier to read
        matrix, rows, across = np.where(np.tri(len(names), k=-1), matrix, np.nan)[1:, :-1], names[1:], names[:-1]
    texts = [[f"{value:z.2f}".replace("-", "−") if np.isfinite(value) else "" for value in row] for row in matrix]
    heat_map(axes, matrix, texts, rows, across, "RdBu", lowest=-1)


def pair_plot(axes: Axes, columns: Mapping[str, Array], classes: Labels | None) -> None:
    """All cells share one Axes, since twenty of their own would take as long as the rest of the report."""
    n_columns, units = len(columns), [_unit_range(values) for values in columns.values()]
    inside = [INSET + (1 - 2 * INSET) * unit for unit in units]
    cells = [(across, down) for down in range(n_columns) for across in range(down + 1)]
    frames = [_box(across + GAP, across + 1 - GAP, GAP - down, 1 - GAP - down) for across, down in cells]
    axes.add_collection(PolyCollection(frames, facecolors="#f5f7f9", linewidths=0))

    shown = spread_rows(np.ones(len(units[0]), dtype=bool), MAX_PAIR_ROWS)
    groups = {"": shown}
    if classes is not None:
        groups = {
            f"class {name}": shown[classes.codes[shown] == code]
            for code, name in enumerate(fitted_apart(classes.levels))
        }
    size = np.interp(len(shown) * n_columns, (50, 1000, 3000), (5, 2.4, 1.7))
    for colour, (title, rows) in zip(PALETTE, groups.items(), strict=False):
        points = [(inside[across][rows] + across, inside[down][rows] - down) for across, down in cells if across < down]
        x, y = np.concatenate(points, axis=1)
        axes.plot(x, y, "o", markersize=size, alpha=0.55, color=colour, label=title, rasterized=True)

    edges, bars = np.linspace(INSET, 1 - INSET, N_BARS + 1), []
    for place, (values, unit) in enumerate(zip(columns.values(), units, strict=True)):
        counts = np.histogram(unit[np.isfinite(unit)], N_BARS, (0, 1))[0]
        tops = GAP + 0.72 * counts / counts.max() - place
        bars += [_box(edges[bar] + place, edges[bar + 1] + place, GAP - place, top) for bar, top in enumerate(tops)]
        ends = (np.nanmin(values), np.nanmax(values))
        extent = " to ".join(brief(end, 3) for end in ends)
        axes.text(place + INSET, 0.93 - place, extent, va="top", size=6, color=MUTED)
    axes.add_collection(PolyCollection(bars, facecolors=FAINT, linewidths=0))

    axes.set(xlim=(0, n_columns), ylim=(1 - n_columns, 1))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    name_rows(axes, list(columns), 0.5 - np.arange(n_columns))
    name_columns(axes, list(columns), 0.5 + np.arange(n_columns))
    legend(axes, "upper right")


def boxes_before_and_after(axes: Axes, before: Array, after: Array) -> None:
    axes.boxplot(
        [values[np.isfinite(values)] for values in (before, after)],
        tick_labels=["before", "after"],
        widths=0.5,
        patch_artist=True,
        boxprops={"facecolor": "#dbe7f5", "edgecolor": BLUE},
        medianprops={"color": BLUE, "linewidth": 1.6},
        whiskerprops={"color": BLUE},
        capprops={"color": BLUE},
        flierprops={"markerfacecolor": MUTED, "markeredgewidth": 0, "markersize": 3.5, "rasterized": len(before) > 500},
    )
    axes.xaxis.grid(False)


def _unit_range(values: Array) -> Array:
    unit: Array = (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
    return unit


def _box(left: float, right: float, bottom: float, top: float) -> Array:
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
