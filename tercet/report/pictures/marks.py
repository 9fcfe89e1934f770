"""What the pictures share: dots, labels that fit, legends and scales."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tercet.data_modules.dataset import TEST, TRAIN, VALID
from tercet.data_modules.sample import spread_rows
from tercet.data_modules.table import Array, Labels, Values, are_clock_times
from tercet.report.canvas import BLUE, FONT_SIZE, GREEN, INK, MUTED, ORANGE
from tercet.report.columns import common_levels
from tercet.report.numbers import brief
from tercet.report.shortening import MAX_NAME_WIDTH, fitted, fitted_apart, text_width

MAX_DOTS = 1000  # of one kind in one picture
PART_STYLES: dict[int, dict[str, Any]] = {
    TRAIN: {"label": "train", "color": BLUE, "marker": "o"},
    VALID: {"label": "valid (held out)", "color": GREEN, "marker": "s"},
    TEST: {"label": "test (held out)", "color": ORANGE, "marker": "^"},
}
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": "--"}
LEFT, BOTTOM, RIGHT = (0, 0), (0, 1), (1, 0)  # the sides of a box, as places in its two corners
LOG_SPAN = 30


def dots(axes: Axes, x: Array, y: Array, **style: Any) -> None:
    """Many dots become pixels inside the SVG, which keeps the page small."""
    shown = spread_rows(np.ones(len(x), dtype=bool), MAX_DOTS)
    crowding = np.log10(max(len(shown), 1))
    usual: dict[str, Any] = {
        "marker": "o",
        "markersize": np.interp(crowding, (1, 3), (6, 2.8)),
        "alpha": np.interp(crowding, (1, 3), (0.9, 0.45)),
    }
    axes.plot(x[shown], y[shown], linestyle="", rasterized=len(shown) > 200, **usual | style)


def dots_by_part(axes: Axes, x: Array, y: Array, part: Array) -> None:
    for code, style in PART_STYLES.items():
        if (rows := part == code).any():
            dots(axes, x[rows], y[rows], **style)


def legend(axes: Axes, place: str = "above") -> None:
    """In rows `above` the picture or as a list `beside` it, where it hides nothing, or else in a corner."""
    if not (titles := axes.get_legend_handles_labels()[1]):
        return
    options: dict[str, Any] = {"loc": place}
    if place == "above":
        options = {"loc": "lower right", "bbox_to_anchor": (1.03, 1), "ncols": 2 if len(titles) == 4 else 3}
    elif place == "beside":
        options = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)}
        _set_margin(axes, RIGHT, max(map(text_width, titles)) + 30)
    for handle in axes.legend(**options).legend_handles:
        if handle is not None and handle.get_alpha():
            handle.set(alpha=1, markersize=5, rasterized=False)


def label(axes: Axes, x: str = "", y: str = "") -> None:
    width, height = _size(axes)
    axes.set(xlabel=fitted(x, width, FONT_SIZE), ylabel=fitted(y, height + 30, FONT_SIZE))


def name_rows(axes: Axes, names: Sequence[str], places: Array | None = None, beside: float = 10) -> None:
    """Names down the left side, with a margin that fits them and `beside` more points."""
    names = fitted_apart(names)
    axes.set_yticks(np.arange(len(names)) if places is None else places, names, color=INK)
    _set_margin(axes, LEFT, max(map(text_width, names)) + beside)


def name_columns(axes: Axes, names: Sequence[str], places: Array | None = None, below: float = 12) -> None:
    """Names along the bottom, slanted if they do not fit side by side."""
    names = fitted_apart(names, 0.8 * MAX_NAME_WIDTH)
    widest = max(map(text_width, names), default=0)
    slanted = widest * len(names) > 0.95 * _size(axes)[0]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(len(names)) if places is None else places, names, color=INK, **slant)
    _set_margin(axes, BOTTOM, below + 8 + 0.71 * widest * slanted)


def name_categories(axes: Axes, names: Sequence[str]) -> None:
    """They lie at 0, 1, 2 and so on."""
    name_columns(axes, names, below=28)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.xaxis.grid(False)


def along(axes: Axes, values: Values) -> Array:
    """Where a column's values lie on the x axis. Categories get their names, and NaN if they are rare."""
    if not isinstance(values, Labels):
        if values.dtype.kind == "M":
            locator = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            hours, dates = DateFormatter("%H:%M"), ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(hours if are_clock_times(values) else dates)
        return values
    common = common_levels(values)
    name_categories(axes, common.levels)
    return np.where(common.codes < 0, np.nan, common.codes)


def jitter(n_rows: int, width: float) -> Array:
    return np.random.default_rng(0).uniform(-width, width, n_rows)


def log_if_wide(axes: Axes, side: str, values: Array) -> None:
    """A logarithmic `side`, x or y, for positive values that span orders of magnitude."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() <= 0 or (span := values.max() / values.min()) < LOG_SPAN:
        return
    axes.set(**{f"{side}scale": "log"})
    axis = axes.xaxis if side == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 3) if span < 500 else (1,), numticks=7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))
    axis.set_minor_locator(NullLocator())


def _size(axes: Axes) -> Array:
    size: Array = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    return size


def _set_margin(axes: Axes, side: tuple[int, int], points: float) -> None:
    corner, direction = side
    share = points * axes.figure.dpi / 72 / axes.figure.bbox.size[direction]
    box = axes.get_position().frozen()
    box.get_points()[side] = 1 - share if corner else share
    axes.set_position(box)
