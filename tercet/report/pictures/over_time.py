"""Predictions of later rows, along the time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tercet.data_modules.encoding.dates import SECONDS_PER_DAY
from tercet.report.canvas import INK, MUTED, ORANGE
from tercet.report.pictures.marks import GUIDE, along, label, legend


def course(axes: Axes, timeline: Mapping[str, Any], points: Mapping[str, Any], name: str) -> None:
    times = np.array([*points["time"], timeline["last"]])
    times = along(axes, times.astype(np.int64).astype("datetime64[s]") if timeline["dates"] else times)
    times, last = times[:-1], times[-1]
    line: dict[str, Any] = {"linewidth": 1, "marker": "o" if len(times) < 30 else "", "markersize": 3}
    axes.plot(times, points["actual"], color=INK, label="actual", **line)
    axes.plot(times, points["predicted"], color=ORANGE, label="predicted", **line)
    if "lower" in points:
        lower, upper = (np.array(points[end], float) for end in ("lower", "upper"))
        band: dict[str, Any] = {"color": ORANGE, "alpha": 0.2, "linewidth": 0}
        axes.fill_between(times, lower, upper, label=f"{timeline['level']:.0%} interval", **band)
    axes.axvline(last, **GUIDE)
    label(axes, timeline["column"], name)
    legend(axes)


def error_by_distance(axes: Axes, timeline: Mapping[str, Any], baseline: str) -> None:
    errors = timeline["errors"]
    ahead = np.array(errors["ahead"]) / (SECONDS_PER_DAY if timeline["dates"] else 1)
    axes.plot(ahead, errors["model"], "o-", color=ORANGE, markersize=4, label="model")
    axes.plot(ahead, errors["baseline"], "s-", color=MUTED, markersize=4, label=baseline)
    axes.set(xlim=(0, None), ylim=(0, 1.1 * axes.get_ylim()[1]))
    label(axes, f"{'days' if timeline['dates'] else timeline['column']} after the end of training", "RMSE")
    legend(axes)
