"""The parts of a run's page that are about predicted classes."""

from functools import partial

import numpy as np

from tercet.data_modules.table import Array
from tercet.report.columns import left_out_note
from tercet.report.page import Block, Gallery, PageTable, Picture
from tercet.report.pictures import classification
from tercet.report.saved_run import SavedRun
from tercet.trainers.metrics import confusion, probabilities

FEW_CLASSES = 8


def fit_pictures(run: SavedRun) -> list[Picture]:
    """The last two are about the errors, and the others about the result."""
    classes, source = run.target.classes, run.describe_rows(run.judged_part)
    judged = (classes, *_judged(run))
    cut = f" Only the {classification.MAX_CLASSES} most common classes." * (len(classes) > classification.MAX_CLASSES)
    n_named = classification.MAX_NAMED_CURVES
    grey = f" All but the {n_named} most common are grey." * (len(classes) > n_named)
    return [
        Picture(
            "Confusion matrix",
            f"Counts of {source}, shaded by their share of the actual class.{cut}",
            lambda axes: classification.confusion_matrix(axes, *judged),
            "panel" if len(classes) <= FEW_CLASSES else "square",
            tag="confusion_matrix",
        ),
        Picture(
            "ROC curve",
            f"{'Each class against the rest. ' * (len(classes) > 2)}Guessing gives the dashed line. Of {source}."
            + cut
            + grey,
            lambda axes: classification.roc_curves(axes, *judged),
            "wide" if len(classes) > 2 else "panel",
            tag="roc",
        ),
        Picture(
            "Calibration",
            f"Honest probabilities lie on the dashed line; larger dots hold more rows. Of {source}.",
            lambda axes: classification.calibration(axes, *judged),
            tag="calibration",
        ),
    ]


def error_tables(run: SavedRun) -> list[Block]:
    actual, shares = _judged(run)
    counts = confusion(actual, shares.argmax(axis=1), None, len(run.target.classes))
    right, n_actual, n_predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    columns = (n_actual, right / n_predicted, right / n_actual, 2 * right / (n_actual + n_predicted))
    rows = list(zip(run.target.classes, *(column.tolist() for column in columns), strict=True))
    header, caption = ["class", "rows", "precision", "recall", "f1"], f"Of {run.describe_rows(run.judged_part)}."
    return [PageTable(header, rows, "Each class", caption, digits=3, rest="predictions.csv")]


def feature_galleries(run: SavedRun) -> list[Block]:
    rows, classes, (actual, shares) = run.rows(run.judged_part), run.target.classes, _judged(run)
    index = 1 if len(classes) == 2 else int(np.bincount(actual).argmax())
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


def _judged(run: SavedRun) -> tuple[Array, Array]:
    """The actual classes of the rows that judge the run, and the probabilities that it gave them."""
    rows = run.rows(run.judged_part)
    return run.sample.y[rows].astype(np.intp), probabilities(run.sample.outputs[rows])
