"""The parts of a run's page that are about a predicted number."""

from functools import partial

import numpy as np

from tercet.data_modules.dataset import PARTS
from tercet.data_modules.table import Array
from tercet.inspection import describe_column
from tercet.report.columns import is_numeric, left_out_note
from tercet.report.numbers import without_rounding_error
from tercet.report.page import Block, Gallery, PageTable, Picture
from tercet.report.pictures import regression
from tercet.report.pictures.marks import MAX_DOTS
from tercet.report.saved_run import SavedRun
from tercet.runs.linear_notices import FAR_FROM_OPTIMUM

STATISTICS = ("mean", "sd", "min", "q1", "median", "q3", "max")


def fit_pictures(run: SavedRun) -> list[Picture]:
    """The last two are about the errors, and the others about the result."""
    rows, target = run.rows(*PARTS), run.target.column
    actual, predicted, part = run.sample.y[rows], _predicted(run)[rows], run.sample.part[rows]
    points, source = (target, actual, predicted, part), run.describe_rows(*PARTS, limit=MAX_DOTS)
    return [
        *_points_and_line(run),
        Picture(
            "Actual against predicted",
            f"Perfect predictions would lie on the dashed line. Shows {source}.",
            lambda axes: regression.actual_against_predicted(axes, *points),
            tag="actual_against_predicted",
        ),
        Picture(
            "Residuals against prediction",
            f"A curve or a funnel is a pattern that the model misses. Shows {source}.",
            lambda axes: regression.residuals_against_predicted(axes, *points),
            tag="residuals",
        ),
        Picture(
            "Distribution of the residuals",
            f"Of {run.describe_rows(*PARTS)}.",
            partial(regression.residual_distribution, residuals=actual - predicted, part=part),
            tag="residual_distribution",
        ),
    ]


def error_tables(run: SavedRun) -> list[Block]:
    residuals = run.sample.y - _predicted(run)
    summaries = {part: describe_column(residuals[rows], "numeric") for part in PARTS if len(rows := run.rows(part))}
    exact = run.result.get("exact")
    if (
        exact
        and "residuals" in exact
        and not run.target.transform
        and (exact["gap"] > 1e-12 or exact["rows"] != len(run.rows("train")))
    ):
        summaries["exact fit"] = exact["residuals"] | {"count": exact["rows"]}
    cells = [
        [name, summary["count"], *without_rounding_error([summary.get(key) for key in STATISTICS])]
        for name, summary in summaries.items()
    ]
    return [PageTable(["", "rows", *STATISTICS], cells, "Summary of the residuals", f"Of {run.describe_rows(*PARTS)}.")]


def feature_galleries(run: SavedRun) -> list[Block]:
    if _has_line(run):
        return []
    rows = run.rows(run.judged_part)
    draw = partial(
        regression.against_feature, target=run.target.column, actual=run.sample.y[rows], predicted=_predicted(run)[rows]
    )
    pictures = [
        Picture(name, left_out_note(values), partial(draw, name=name, values=values), tag=None if place else "feature")
        for place, (name, values) in enumerate(run.leading_values(rows).items())
    ]
    source = run.describe_rows(run.judged_part, limit=MAX_DOTS)
    return [Gallery(pictures, run.leading_title, f"Shows {source}.")]


def _predicted(run: SavedRun) -> Array:
    return run.target.backward(run.sample.outputs[:, 0])


def _has_line(run: SavedRun) -> bool:
    return len(run.features) == 1 and run.predictor is not None and all(map(is_numeric, run.features.values()))


def _points_and_line(run: SavedRun) -> list[Picture]:
    if not _has_line(run) or (predictor := run.predictor) is None:
        return []
    [(name, values)], rows, exact = run.features.items(), run.rows(*PARTS), run.result.get("exact")

    def model(x: Array) -> Array:
        return run.target.backward(predictor.outputs(predictor.encoder.encode({name: x}))[:, 0])

    def optimum(x: Array) -> Array:
        weights = [run.result["exact"]["coefficients"].get(feature, 0.0) for feature in predictor.encoder.names]
        return run.target.backward(predictor.encoder.encode({name: x}) @ weights + run.result["exact"]["intercept"])

    points = (name, np.asarray(values)[rows], run.target.column, run.sample.y[rows], run.sample.part[rows])
    best = optimum if exact and exact["gap"] > FAR_FROM_OPTIMUM and "separable" not in run.result else None
    caption = f"Shows {run.describe_rows(*PARTS, limit=MAX_DOTS)}." + " The line is the refit's." * (
        "refit" in run.result
    )
    return [
        Picture(
            "The points and the line",
            caption,
            lambda axes: regression.points_and_line(axes, *points, model, best),
            tag="line",
        )
    ]
