"""The part of a run's page that follows `data.time`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from tercet.report.page import Block, Gallery, Picture
from tercet.report.pictures.over_time import course, error_by_distance
from tercet.report.saved_run import SavedRun
from tercet.storage.folder import TIMELINE, read_json


def time_blocks(run: SavedRun) -> list[Block]:
    if not (run.folder / TIMELINE).exists():
        return []
    timeline, target = read_json(run.folder / TIMELINE), run.target.column
    caption = "Training ended at the dashed line." + _averaging(timeline["total"])
    if timeline["series"]:
        caption = f"The sum of all {timeline['n_series']:,} series, and of their intervals. {caption}"
    draw = partial(course, timeline=timeline, points=timeline["total"], name=target)
    pictures = [Picture("Actual and predicted over time", caption, draw, "wide", tag="over_time")]
    if timeline["errors"]["ahead"]:
        draw = partial(error_by_distance, timeline=timeline, baseline=run.result["baseline"]["forecast"])
        caption = f"Of the {run.judged_part} rows."
        pictures.append(Picture("Error by distance ahead", caption, draw, tag="error_by_distance"))
    by_series = [
        Picture(
            points["series"], _averaging(points).strip(), partial(course, timeline=timeline, points=points, name=target)
        )
        for points in timeline["series"]
    ]
    return [
        Gallery(pictures),
        *([Gallery(by_series, "Some series, from the largest to the smallest")] if by_series else []),
    ]


def _averaging(points: Mapping[str, Any]) -> str:
    return f" Each point is the mean of {points['step']:,} times." if points["step"] > 1 else ""
