"""How the predictions of a number compare with its actual values."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from tercet.data_modules.table import Array, Labels, Values
from tercet.report.canvas import FAINT, INK, MUTED, ORANGE
from tercet.report.pictures.marks import GUIDE, PART_STYLES, along, dots, dots_by_part, jitter, label, legend

MAX_STEMS = 50

Curve = Callable[[Array], Array]


def actual_against_predicted(axes: Axes, target: str, actual: Array, predicted: Array, part: Array) -> None:
    dots_by_part(axes, predicted, actual, part)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    axes.plot(ends, ends, **GUIDE)
    label(axes, f"predicted {target}", f"actual {target}")
    legend(axes)


def residuals_against_predicted(axes: Axes, target: str, actual: Array, predicted: Array, part: Array) -> None:
    dots_by_part(axes, predicted, actual - predicted, part)
    axes.axhline(0, **GUIDE)
    label(axes, f"predicted {target}", "actual − predicted")
    legend(axes)


def residual_distribution(axes: Axes, residuals: Array, part: Array) -> None:
    low, high = residuals.min(), residuals.max()
    edges = np.linspace(low, high if high > low else low + 1, int(np.clip(np.sqrt(len(residuals)), 5, 40)) + 1)
    for code, style in PART_STYLES.items():
        if len(in_part := residuals[part == code]):
            percents = 100 * np.histogram(in_part, edges)[0] / len(in_part)
            axes.stairs(percents, edges, fill=True, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(edges.repeat(2), np.r_[0, percents.repeat(2), 0], color=style["color"], label=style["label"])
    axes.axvline(0, **GUIDE)
    label(axes, "actual − predicted", "% of rows")
    legend(axes)


def against_feature(axes: Axes, name: str, values: Values, target: str, actual: Array, predicted: Array) -> None:
    x, apart = along(axes, values), isinstance(values, Labels)
    dots(axes, x + jitter(len(x), 0.13) - 0.18 if apart else x, actual, color=MUTED, label="actual")
    dots(axes, x + jitter(len(x), 0.13) + 0.18 if apart else x, predicted, color=ORANGE, label="predicted")
    label(axes, name, target)
    legend(axes)


def points_and_line(
    axes: Axes, name: str, x: Array, target: str, actual: Array, part: Array, model: Curve, optimum: Curve | None
) -> None:
    grid = np.linspace(np.nanmin(x), np.nanmax(x), 200)
    if len(x) <= MAX_STEMS:
        axes.vlines(x, actual, model(x), color=FAINT, linewidth=1)
    dots_by_part(axes, x, actual, part)
    axes.plot(grid, model(grid), color=INK, label="model")
    if optimum:
        axes.plot(grid, optimum(grid), **GUIDE, label="optimum")
    label(axes, name, target)
    legend(axes)
