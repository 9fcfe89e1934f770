"""Losses by epoch, and the scores of trials by their settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tercet.config.text import setting_text
from tercet.data_modules.columns.levels import as_labels
from tercet.data_modules.table import Array, Labels
from tercet.report.canvas import BLUE, FAINT, GREEN, INK, ORANGE, PALETTE
from tercet.report.pictures.marks import GUIDE, along, dots, label, legend, log_if_wide

N_POINTS = 300


def loss_curve(axes: Axes, history: Mapping[str, Array], optimum: float | None, best_epoch: int | None) -> None:
    _curve(axes, history["train_loss"], color=BLUE, label="train")
    if np.isfinite(history["valid_loss"]).any():
        _curve(axes, history["valid_loss"], color=GREEN, label="valid (held out)")
    if optimum is not None:
        axes.axhline(optimum, **GUIDE, label=f"optimum {optimum:.5g}")
    if best_epoch:
        axes.axvline(best_epoch, color=INK, linewidth=0.8, linestyle=":", label="best epoch")
    _frame(axes, "loss", [history["train_loss"], history["valid_loss"]])


def curves_together(axes: Axes, name: str, leading: Mapping[str, Array], others: Sequence[Array] = ()) -> None:
    """The leading curves take turns with their marks, so that equal ones can all be seen."""
    for values in others:
        _curve(axes, values, color=FAINT, linewidth=0.7)
    for place, (title, values) in enumerate(leading.items()):
        marks = {"marker": "os^"[place % 3], "markersize": 5, "markevery": (0.18 * place / len(leading), 0.18)}
        _curve(axes, values, color=PALETTE[place], linewidth=1.2, label=title, **marks)
    _frame(axes, name, [*leading.values(), *others])


def setting_effect(
    axes: Axes, key: str, settings: Sequence[Any], name: str, scores: Array, pruned: Array, has_best: bool
) -> None:
    """The trials are in order of rank."""
    if all(type(setting) in (int, float) for setting in settings):
        x = np.array(settings, dtype=float)
        if len(np.unique(x)) <= 4:
            x = along(axes, as_labels(x))
        else:
            log_if_wide(axes, "x", x)
    else:
        levels, codes = np.unique([setting_text(setting) for setting in settings], return_inverse=True)
        x = along(axes, Labels(codes.astype(np.int32), levels.tolist()))
    for title, own, colour in (("pruned", pruned, FAINT), ("finished", ~pruned, BLUE)):
        if own.any():
            dots(axes, x[own], scores[own], color=colour, label=title)
    if has_best:
        axes.plot(x[0], scores[0], "*", color=ORANGE, markersize=13, label="best")
    log_if_wide(axes, "y", scores)
    label(axes, key, name)
    legend(axes)


def _curve(axes: Axes, values: Array, **style: Any) -> None:
    """A long curve is thinned, least at its start, where it bends most."""
    ends = (1, len(values), N_POINTS)
    epochs = np.union1d(np.geomspace(*ends).round(), np.linspace(*ends).round()).astype(np.intp)
    shown = np.where(values < 1e100, values, np.nan)[epochs - 1]  # an axis cannot span much more
    style.setdefault("marker", "o" if len(values) < 4 else "")
    axes.plot(epochs, shown, **style)


def _frame(axes: Axes, name: str, curves: Sequence[Array]) -> None:
    axes.locator_params("x", integer=True, min_n_ticks=1)
    if (n_epochs := max(map(len, curves))) > 2000:
        log_if_wide(axes, "x", np.array([1, n_epochs]))
    log_if_wide(axes, "y", np.concatenate(curves))
    label(axes, "epoch", name)
    legend(axes)
