"""Losses by epoch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from tercet.report.canvas import BLUE, FAINT, GREEN, INK, PALETTE
from tercet.report.loss_curves import Curve
from tercet.report.numbers import brief, readable
from tercet.report.pictures.marks import GUIDE, label, legend, log_if_wide

N_POINTS = 300
STAR: dict[str, Any] = {"marker": "*", "linestyle": "", "markeredgecolor": "white", "markeredgewidth": 0.5}
STYLES = {"train_loss": {"color": BLUE, "label": "train"}, "valid_loss": {"color": GREEN, "label": "valid (held out)"}}


def loss_curve(axes: Axes, curves: Mapping[str, Curve], optimum: float | None) -> None:
    for column, style in STYLES.items():
        if column in curves:
            _draw(axes, curves[column], 12, **style)
    if optimum is not None:
        axes.axhline(optimum, **GUIDE, label=f"optimum {readable(optimum, 5)}")
    _frame(axes, "loss", list(curves.values()))


def curves_together(axes: Axes, name: str, leading: Mapping[str, Curve], others: Sequence[Curve] = ()) -> None:
    """The leading curves take turns with their marks, so that equal ones can all be seen."""
    for curve in others:
        _draw(axes, curve, 7, color=FAINT, linewidth=0.7)
    for place, (title, curve) in enumerate(leading.items()):
        marks = {"marker": "os^"[place % 3], "markersize": 4, "markevery": (0.18 * place / len(leading), 0.18)}
        _draw(axes, curve, 12, color=PALETTE[place], linewidth=1.2, label=title, zorder=3 - place / 10, **marks)
    _frame(axes, name, [*leading.values(), *others])


def _draw(axes: Axes, curve: Curve, star_size: float, **style: Any) -> None:
    """A long curve is thinned, least at its start, where it changes most. A star marks the kept weights."""
    n_epochs = len(curve.losses)
    spread = np.r_[np.geomspace(1, n_epochs, N_POINTS), np.linspace(1, n_epochs, N_POINTS), curve.best_epoch or 1]
    epochs = np.unique(spread.round()).astype(np.intp)
    shown = np.where(curve.losses < 1e100, curve.losses, np.nan)[epochs - 1]  # an axis cannot span much more
    style.setdefault("marker", "o" if n_epochs < 4 else "")
    axes.plot(epochs, shown, **style)
    if curve.saved is None:
        return
    if not curve.best_epoch:
        axes.plot([n_epochs, n_epochs + 1], [shown[-1], curve.saved], ":", color=style["color"], linewidth=1)
    axes.plot(
        curve.best_epoch or n_epochs + 1,
        curve.saved,
        color=style["color"],
        markersize=star_size,
        zorder=style.get("zorder", 2) + 1,
        **STAR,
    )


def _frame(axes: Axes, name: str, curves: Sequence[Curve]) -> None:
    n_epochs = max(len(curve.losses) for curve in curves)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda epoch, _: "end" if epoch == n_epochs + 1 else brief(epoch)))
    if n_epochs > 2000:
        log_if_wide(axes, "x", np.array([1, n_epochs]))
    log_if_wide(axes, "y", np.concatenate([curve.losses for curve in curves]))
    if any(curve.saved is not None for curve in curves):
        axes.plot([], [], color=INK, markersize=10, label="kept weights", **STAR)
    label(axes, "epoch", name)
    legend(axes)
