"""The parts of a run's page that are about predicted classes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tercet.report.columns import left_out_note
from tercet.report.page import Block, Facts, Gallery, PageTable, Picture
from tercet.report.pictures import classification
from tercet.report.saved_run import SavedRun
from tercet.terminal.results import decision_summary
from tercet.terminal.text import number
from tercet.trainers.metrics import probabilities

FEW_CLASSES = 8


def fit_pictures(run: SavedRun) -> list[Picture]:
    """The last two are about the errors, and the others about the result."""
    classes, source = run.target.classes, run.describe_judged()
    judged, counts = _judged(run), run.confusion
    cut = f" Only the {classification.MAX_CLASSES} most common classes." * (len(classes) > classification.MAX_CLASSES)
    n_named = classification.MAX_NAMED_CURVES
    grey = f" All but the {n_named} most common are grey." * (len(classes) > n_named)
    return [
        Picture(
            "Confusion matrix",
            f"Counts of {_counted_rows(run)}, shaded by their share of the actual class.{cut}",
            lambda axes: classification.confusion_matrix(axes, classes, counts),
            "panel" if len(classes) <= FEW_CLASSES else "square",
            tag="confusion_matrix",
        ),
        Picture(
            "ROC curve",
            f"{'Each class against the rest. ' * (len(classes) > 2)}Guessing gives the dashed line. Of {source}."
            + cut
            + grey,
            lambda axes: classification.roc_curves(axes, judged),
            "wide" if len(classes) > 2 else "panel",
            tag="roc",
        ),
        Picture(
            "Calibration",
            f"Honest probabilities lie on the dashed line; larger dots hold more rows. Of {source}.",
            lambda axes: classification.calibration(axes, judged),
            tag="calibration",
        ),
    ]


def decision_blocks(run: SavedRun) -> Iterator[Block]:
    """For two classes, if the judged rows have the positive one."""
    if not (run.target.is_binary and run.confusion[run.target.positive].any()):
        return
    judged, source, decision = _judged(run), run.describe_judged(), run.result.get("decision")
    miss_cost = decision["miss_cost"] if decision else 1.0
    cost = f"A false alarm costs 1, and a miss {number(miss_cost)} (model.miss_cost)."
    if decision:
        yield Facts([("Threshold", decision_summary(run.result))])
    yield Gallery(
        [
            Picture(
                "Precision-recall curve",
                f"Guessing gives the dashed line. Of {source}.",
                partial(classification.precision_recall, judged=judged, counts=run.confusion),
                tag="precision_recall",
            ),
            Picture(
                "What each threshold catches",
                "Recall is the share of positive rows that are caught; precision, of alarms that are right.",
                partial(classification.caught_by_threshold, judged=judged),
            ),
            Picture(
                "What each threshold costs",
                f"{cost} The dashed line is the model's threshold.",
                partial(classification.cost_by_threshold, judged=judged, miss_cost=miss_cost),
            ),
        ]
    )
    if decision:
        header = ["threshold", "caught", "missed", "false alarms", "recall", "precision", "cost", ""]
        rows = [_threshold_row(run.target.threshold, **outcome) for outcome in decision["thresholds"]]
        caption = f"Of {_counted_rows(run)}. {cost}"
        yield PageTable(header, rows, "Thresholds", caption, left=(7,), digits=3)


def _threshold_row(
    saved: float, threshold: float, caught: int, missed: int, false_alarms: int, cost: float
) -> list[Any]:
    rates = caught / (caught + missed), caught / (caught + false_alarms) if caught + false_alarms else None
    return [threshold, caught, missed, false_alarms, *rates, f"{cost:,.10g}", "the model's" * (threshold == saved)]


def error_tables(run: SavedRun) -> list[Block]:
    counts = run.confusion
    right, n_actual, n_predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    columns = (n_actual, right / n_predicted, right / n_actual, 2 * right / (n_actual + n_predicted))
    rows = list(zip(run.target.classes, *(column.tolist() for column in columns), strict=True))
    header, caption = ["class", "rows", "precision", "recall", "f1"], f"Of {_counted_rows(run)}."
    return [PageTable(header, rows, "Each class", caption, digits=3, rest="predictions.csv")]


def feature_galleries(run: SavedRun) -> list[Block]:
    rows, classes, index = run.rows(run.judged_part), run.target.classes, run.shown_class
    actual, shares = run.sample.y[rows], probabilities(run.sample.outputs[rows])
    chosen = f"{run.target.column} = {classes[index]}"
    draw = partial(
        classification.share_against_feature, chosen=chosen, actual=actual == index, predicted=shares[:, index]
    )
    pictures = [
        Picture(name, left_out_note(values), partial(draw, name=name, values=values))
        for name, values in run.leading_values(rows).items()
    ]
    caption = f"The share of {chosen}, in groups of {run.describe_rows(run.judged_part)}."
    return [Gallery(pictures, run.leading_title, caption)]


def _judged(run: SavedRun) -> classification.Judged:
    rows, weight = run.judged
    return classification.Judged(run.target, rows.y.astype(np.intp), probabilities(rows.outputs), weight)


def _counted_rows(run: SavedRun) -> str:
    return run.describe_judged(int(run.confusion.sum()))
