"""What the pictures share: dots, labels that fit, legends and scales."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tercet.data_modules.dataset import TEST, TRAIN, VALID
from tercet.data_modules.sample import spread_rows
from tercet.data_modules.table import Array, Labels, Values, are_clock_times
from tercet.report.canvas import BLUE, FONT_SIZE, GREEN, INK, MUTED, ORANGE
from tercet.report.columns import common_levels
from tercet.terminal.text import visible

MAX_DOTS = 1000  # of one kind in one picture
PART_STYLES: dict[int, dict[str, Any]] = {
    TRAIN: {"label": "train", "color": BLUE, "marker": "o"},
    VALID: {"label": "valid (held out)", "color": GREEN, "marker": "s"},
    TEST: {"label": "test (held out)", "color": ORANGE, "marker": "^"},
}
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": "--"}
NAME_SIZE, MAX_NAME_WIDTH = 8, 96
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
        if (own := part == code).any():
            dots(axes, x[own], y[own], **style)


def legend(axes: Axes, inside: str | None = None) -> None:
    """Above the picture, where it hides nothing, or as a list in a corner."""
    if n_entries := len(axes.get_legend_handles_labels()[0]):
        above = {"loc": "lower right", "bbox_to_anchor": (1.03, 1), "ncols": 2 if n_entries == 4 else 3}
        for handle in axes.legend(**({"loc": inside} if inside else above)).legend_handles:
            if handle is not None and handle.get_alpha():
                handle.set(alpha=1, markersize=5, rasterized=False)


def label(axes: Axes, x: str = "", y: str = "") -> None:
    width, height = _size(axes)  # the ends of the x axis may hold a factor such as 1e6
    axes.set(xlabel=fitted(x, width - 50, FONT_SIZE), ylabel=fitted(y, height + 30, FONT_SIZE))


def fitted(text: str, width: float = MAX_NAME_WIDTH, size: float = NAME_SIZE) -> str:
    """Cut in the middle to fit a width in points, since long names often differ only at their ends."""
    shown = text = visible(text)
    n_kept = len(text)
    while n_kept > 2 and n_kept * size * 1.2 > width and (actual := _width(shown, size)) > width:
        n_kept = max(min(n_kept - 1, int(n_kept * width / actual)), 2)
        shown = f"{text[: n_kept - n_kept // 3]}…{text[len(text) - n_kept // 3 :]}"
    return shown


def name_rows(axes: Axes, names: Sequence[str], places: Array | None = None, beside: float = 10) -> None:
    """Names down the left side, with a margin that fits them and `beside` more points."""
    names = [fitted(name) for name in names]
    axes.set_yticks(np.arange(len(names)) if places is None else places, names, color=INK)
    _set_margin(axes, 0, max(map(_width, names)) + beside)


def name_columns(axes: Axes, names: Sequence[str], places: Array | None = None, below: float = 12) -> None:
    """Names along the bottom, slanted if they do not fit side by side."""
    names = [fitted(name, 0.8 * MAX_NAME_WIDTH) for name in names]
    widest = max(map(_width, names), default=0)
    slanted = widest * len(names) > 0.95 * _size(axes)[0]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(np.arange(len(names)) if places is None else places, names, color=INK, **slant)
    _set_margin(axes, 1, below + 8 + 0.71 * widest * slanted)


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
    name_columns(axes, common.levels, below=28)
    axes.set_xlim(-0.6, len(common.levels) - 0.4)
    axes.xaxis.grid(False)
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
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def _width(text: str, size: float = NAME_SIZE) -> float:
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0])


def _size(axes: Axes) -> Array:
    size: Array = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    return size


def _set_margin(axes: Axes, side: int, points: float) -> None:
    """The left margin is side 0, and the bottom one is side 1."""
    box = axes.get_position().frozen()
    box.get_points()[0, side] = points * axes.figure.dpi / 72 / axes.figure.bbox.size[side]
    axes.set_position(box)
