"""How predicted classes and their probabilities compare with the actual ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tercet.data_modules.columns.target import Target
from tercet.data_modules.table import Array, Labels, Values
from tercet.report.canvas import BLUE, FAINT, INK, MUTED, ORANGE, PALETTE
from tercet.report.columns import groups_of
from tercet.report.pictures.marks import GUIDE, along, label, legend
from tercet.report.pictures.table import heat_map
from tercet.report.shortening import fitted_apart
from tercet.trainers.metrics import counts_by_threshold, precision_recall_curve, ranking_scores, roc_curve

MAX_CLASSES = 30
MAX_NAMED_CURVES = 15  # as many as a legend has room for
N_BINS = 10


class Judged(NamedTuple):
    target: Target
    actual: Array
    probabilities: Array  # (rows, classes)
    weight: Array  # for how many rows each one stands

    @property
    def ranking(self) -> tuple[Array, Array, Array]:
        """The probabilities of the positive class, a mask of its rows, and the weights."""
        return self.probabilities[:, self.target.positive], self.actual == self.target.positive, self.weight


def confusion_matrix(axes: Axes, classes: Sequence[str], counts: Array) -> None:
    shown = _most_common(counts.sum(axis=1))
    colours = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[np.ix_(shown, shown)]
    texts = [[f"{n:,}" if n or len(shown) <= 10 else "" for n in row] for row in counts[np.ix_(shown, shown)]]
    names = [classes[index] for index in shown]
    heat_map(axes, colours, texts, names, names, "Blues", lowest=0, room=16)
    label(axes, "predicted", "actual")


def roc_curves(axes: Axes, judged: Judged) -> None:
    target, actual, shares, weight = judged
    classes, counts = target.classes, np.bincount(actual, weight, len(target.classes))
    scored = [target.positive] if target.is_binary else _most_common(counts).tolist()
    common = [index for index in np.argsort(-counts, kind="stable").tolist() if index in scored]
    named = sorted(common[:MAX_NAMED_CURVES])
    names = dict(zip(named, fitted_apart([classes[index] for index in named]), strict=True))
    for index in scored:
        if (positive := actual == index).any() and not positive.all():
            false, true = roc_curve(shares[:, index], positive, weight)
            style: dict[str, Any] = {"color": FAINT, "zorder": 1}
            if index in names:
                turn, colour = divmod(named.index(index), len(PALETTE))
                title = f"class {names[index]}, AUC {np.trapezoid(true, false):.3f}"
                style = {"color": PALETTE[colour], "linestyle": ":" if turn else "-", "label": title}
            axes.plot(false, true, **style)
    axes.plot([0, 1], [0, 1], **GUIDE)
    label(axes, "false positive rate", "true positive rate")
    legend(axes, "beside" if len(classes) > 2 else "above")


def precision_recall(axes: Axes, judged: Judged, counts: Array) -> None:
    """`counts` is the confusion matrix, which places the threshold."""
    precision, recall = precision_recall_curve(*judged.ranking)
    title = f"average precision {ranking_scores(*judged.ranking)[1]:.3f}"
    axes.plot(recall, precision, color=BLUE, drawstyle="steps-pre", label=title)
    axes.axhline(precision[-1], **GUIDE)
    index = judged.target.positive
    caught = counts[index, index]
    axes.plot(caught / counts[index].sum(), caught / counts[:, index].sum(), "o", color=INK, label="threshold")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    label(axes, f"recall of {judged.target.classes[index]}", "precision")
    legend(axes)


def caught_by_threshold(axes: Axes, judged: Judged) -> None:
    thresholds, false, true = counts_by_threshold(*judged.ranking)
    axes.plot(thresholds, true / true[-1], color=BLUE, drawstyle="steps-post", label="recall")
    axes.plot(thresholds, true / (true + false), color=ORANGE, drawstyle="steps-post", label="precision")
    _along_thresholds(axes, judged.target, "")
    legend(axes)


def cost_by_threshold(axes: Axes, judged: Judged, miss_cost: float) -> None:
    thresholds, false, true = counts_by_threshold(*judged.ranking)
    costs = miss_cost * (true[-1] - np.append(0, true)) + np.append(0, false)
    axes.plot(np.append(1, thresholds), costs, color=BLUE, drawstyle="steps-post")
    # Flagging nothing, or everything, can cost so much more that it would flatten the rest.
    axes.set_ylim(0, 1.05 * min(costs.max(), 2.5 * min(costs[0], costs[-1])) or 1)
    _along_thresholds(axes, judged.target, "cost, in false alarms")


def _along_thresholds(axes: Axes, target: Target, quantity: str) -> None:
    axes.axvline(target.threshold, **GUIDE)
    axes.set_xlim(-0.02, 1.02)
    label(axes, f"threshold for {target.classes[target.positive]}", quantity)


def calibration(axes: Axes, judged: Judged) -> None:
    """Of the positive class, or else of whichever class was predicted."""
    target, actual, shares, weight = judged
    chosen = np.full(len(actual), target.positive) if target.is_binary else shares.argmax(axis=1)
    stated = shares[np.arange(len(actual)), chosen]
    bins = np.minimum(stated * N_BINS, N_BINS - 1).astype(np.intp)
    x, y = _means(bins, stated, weight), _means(bins, actual == chosen, weight)
    sizes = np.bincount(bins, weight)[np.unique(bins)]
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.plot(x, y, color=BLUE, linewidth=1)
    axes.scatter(x, y, 10 + 110 * sizes / sizes.max(), color=BLUE, linewidths=0, zorder=3)
    name = target.classes[target.positive] if target.is_binary else "the predicted class"
    label(axes, f"probability of {name}", "observed share")


def share_against_feature(axes: Axes, name: str, values: Values, chosen: str, actual: Array, predicted: Array) -> None:
    """`actual` marks the rows of the chosen class, and `predicted` is its probability."""
    x, groups = along(axes, values), groups_of(values)
    centres = _means(groups, x.astype(float)).astype(x.dtype)
    line = "" if isinstance(values, Labels) else "-"
    axes.plot(centres, _means(groups, actual), "o" + line, color=MUTED, markersize=7, label="actual")
    axes.plot(centres, _means(groups, predicted), "D" + line, color=ORANGE, markersize=4.5, label="predicted")
    label(axes, name, f"share of {chosen}")
    legend(axes)


def _most_common(counts: Array) -> Array:
    return np.sort(np.argsort(-counts, kind="stable")[:MAX_CLASSES])


def _means(groups: Array, values: Array, weight: Array | None = None) -> Array:
    masks = [groups == group for group in np.unique(groups[groups >= 0])]
    return np.array([np.average(values[rows], weights=None if weight is None else weight[rows]) for rows in masks])
