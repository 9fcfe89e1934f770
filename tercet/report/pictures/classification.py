"""How predicted classes and their probabilities compare with the actual ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tercet.data_modules.table import Array, Labels, Values
from tercet.report.canvas import BLUE, FAINT, MUTED, ORANGE, PALETTE
from tercet.report.columns import groups_of
from tercet.report.pictures.marks import GUIDE, along, label, legend
from tercet.report.pictures.table import heat_map
from tercet.report.shortening import fitted_apart
from tercet.trainers.metrics import confusion, roc_curve

MAX_CLASSES = 30
MAX_NAMED_CURVES = 15  # as many as a legend has room for
N_BINS = 10


def confusion_matrix(axes: Axes, classes: Sequence[str], actual: Array, shares: Array) -> None:
    shown = _most_common(actual, len(classes))
    counts = confusion(actual, shares.argmax(axis=1), None, len(classes))
    colours = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(shown, shown)]
    texts = [[f"{n:,}" if n or len(shown) <= 10 else "" for n in row] for row in counts[np.ix_(shown, shown)]]
    names = [classes[index] for index in shown]
    heat_map(axes, colours, texts, names, names, "Blues", lowest=0, room=16)
    label(axes, "predicted", "actual")


def roc_curves(axes: Axes, classes: Sequence[str], actual: Array, shares: Array) -> None:
    scored = [1] if len(classes) == 2 else _most_common(actual, len(classes)).tolist()
    common = [index for index in np.argsort(-np.bincount(actual), kind="stable").tolist() if index in scored]
    named = sorted(common[:MAX_NAMED_CURVES])
    names = dict(zip(named, fitted_apart([classes[index] for index in named]), strict=True))
    for index in scored:
        if (positive := actual == index).any() and not positive.all():
            false, true = roc_curve(shares[:, index], positive, np.ones(len(actual)))
            style: dict[str, Any] = {"color": FAINT, "zorder": 1}
            if index in names:
                turn, colour = divmod(named.index(index), len(PALETTE))
                title = f"class {names[index]}, AUC {np.trapezoid(true, false):.3f}"
                style = {"color": PALETTE[colour], "linestyle": ":" if turn else "-", "label": title}
            axes.plot(false, true, **style)
    axes.plot([0, 1], [0, 1], **GUIDE)
    label(axes, "false positive rate", "true positive rate")
    legend(axes, "beside" if len(classes) > 2 else "above")


def calibration(axes: Axes, classes: Sequence[str], actual: Array, shares: Array) -> None:
    """Of the second of two classes, or else of whichever class was predicted."""
    judged = np.ones(len(actual), np.intp) if len(classes) == 2 else shares.argmax(axis=1)
    stated = shares[np.arange(len(actual)), judged]
    bins = np.minimum(stated * N_BINS, N_BINS - 1).astype(np.intp)
    x, y = _means(bins, stated), _means(bins, actual == judged)
    sizes = np.unique(bins, return_counts=True)[1]
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.plot(x, y, color=BLUE, linewidth=1)
    axes.scatter(x, y, 10 + 110 * sizes / sizes.max(), color=BLUE, linewidths=0, zorder=3)
    label(axes, f"probability of {classes[1] if len(classes) == 2 else 'the predicted class'}", "observed share")


def share_against_feature(axes: Axes, name: str, values: Values, chosen: str, actual: Array, predicted: Array) -> None:
    """`actual` marks the rows of the chosen class, and `predicted` is its probability."""
    x, groups = along(axes, values), groups_of(values)
    centres = _means(groups, x.astype(float)).astype(x.dtype)
    line = "" if isinstance(values, Labels) else "-"
    axes.plot(centres, _means(groups, actual), "o" + line, color=MUTED, markersize=7, label="actual")
    axes.plot(centres, _means(groups, predicted), "D" + line, color=ORANGE, markersize=4.5, label="predicted")
    label(axes, name, f"share of {chosen}")
    legend(axes)


def _most_common(actual: Array, n_classes: int) -> Array:
    return np.sort(np.argsort(-np.bincount(actual, minlength=n_classes), kind="stable")[:MAX_CLASSES])


def _means(groups: Array, values: Array) -> Array:
    return np.array([values[groups == group].mean() for group in np.unique(groups[groups >= 0])])
