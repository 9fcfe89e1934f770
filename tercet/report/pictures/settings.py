"""The scores of trials by their settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from tercet.config.text import setting_text
from tercet.data_modules.table import Array
from tercet.report.canvas import BLUE, MUTED, ORANGE
from tercet.report.numbers import brief
from tercet.report.pictures.marks import LOG_SPAN, dots, label, legend, log_if_wide, name_categories

MAX_VALUES = 16  # of a setting that has no scale
FEW_NUMBERS = 4
MAX_TICKS = 7


def setting_effect(
    axes: Axes, key: str, settings: Sequence[Any], name: str, scores: Array, pruned: Array, has_best: bool
) -> None:
    """The trials are in order of rank."""
    x = _along_scale(axes, np.array(settings, dtype=float)) if _has_scale(settings) else _along_names(axes, settings)
    if not pruned.all():
        dots(axes, x[~pruned], scores[~pruned], color=BLUE, label="finished")
    if pruned.any():
        dots(axes, x[pruned], scores[pruned], color=MUTED, marker="X", label="pruned (ranked last)")
    if has_best:
        axes.plot(x[0], scores[0], "*", color=ORANGE, markersize=13, label="best")
    log_if_wide(axes, "y", scores[np.isfinite(x)])
    label(axes, key, name)
    legend(axes)


def left_out_note(settings: Sequence[Any]) -> str:
    n_values = 0 if _has_scale(settings) else len(set(map(setting_text, settings)))
    return f"Only the {MAX_VALUES} best of {n_values:,} values." if n_values > MAX_VALUES else ""


def _has_scale(settings: Sequence[Any]) -> bool:
    return all(map(_is_number, settings)) and len(set(settings)) > FEW_NUMBERS


def _along_scale(axes: Axes, x: Array) -> Array:
    """Logarithmic if the values are spread more evenly so. Zero then lies one step before the smallest."""
    positive = np.unique(x[x > 0])
    if x.min() < 0 or positive[-1] < LOG_SPAN * positive[0]:
        return x
    middles = np.sqrt(positive[0] * positive[-1]), (positive[0] + positive[-1]) / 2
    if np.median(positive) > np.mean(middles):
        return x
    if x.min() > 0:
        log_if_wide(axes, "x", x)
        return x
    low, high = np.floor(np.log10(positive[0])), np.ceil(np.log10(positive[-1]))
    step = np.ceil((high - low + 1) / (MAX_TICKS - 1))
    axes.set_xscale("symlog", linthresh=10**low, linscale=step)
    axes.xaxis.set_major_locator(FixedLocator([0, *10 ** np.arange(low, high + 1, step)]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))
    axes.xaxis.set_minor_locator(NullLocator())
    return x


def _along_names(axes: Axes, settings: Sequence[Any]) -> Array:
    """The values of the leading trials, by size. The other trials lie at NaN."""
    texts = list(map(setting_text, settings))
    leading = list(dict(zip(texts, settings, strict=True)).items())[:MAX_VALUES]
    places = {text: place for place, (text, _) in enumerate(sorted(leading, key=lambda item: _size(item[1])))}
    name_categories(axes, list(places))
    return np.array([places.get(text, np.nan) for text in texts])


def _size(setting: Any) -> tuple[Any, ...]:
    """Numbers, then lists of widths by their sum and other lists by their length, then text."""
    if isinstance(setting, list):
        return 1, sum(filter(_is_number, setting)), len(setting), setting_text(setting)
    return (0, setting) if _is_number(setting) else (2, setting_text(setting))


def _is_number(setting: Any) -> bool:
    return type(setting) in (int, float)
