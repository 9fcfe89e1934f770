"""What the report shows over time: the total and a few series, and the error by distance ahead."""

from typing import Any

import numpy as np

from tercet.data_modules.dataset import DROPPED, PARTS, TRAIN, Dataset
from tercet.data_modules.forecasting.series import find_series
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array
from tercet.runs.baseline import Baseline
from tercet.trainers.calibration import USUAL_LEVEL
from tercet.trainers.intervals import AdaptiveInterval
from tercet.trainers.predictor import Predictor

MAX_POINTS = 150  # of the held-out rows
HISTORY = 2  # the training rows that are shown cover so many times as long
N_SERIES, N_DISTANCES = 3, 8


def timeline_of(predictor: Predictor, dataset: Dataset, outputs: Array, baseline: Baseline) -> dict[str, Any] | None:
    """None unless a number is predicted and rows are held out by time alone."""
    if "forecast" not in baseline.facts or (times := dataset.splitter.times) is None:
        return None
    kept, last = (dataset.part != DROPPED) & ~np.isnan(times), times[dataset.part == TRAIN].max()
    if not (later := kept & (dataset.part != TRAIN) & (times > last)).any():
        return None
    rows = np.flatnonzero(later | (kept & (times <= last) & (times >= last - HISTORY * (times[later].max() - last))))
    values = {"actual": dataset.y, "predicted": dataset.target.backward(outputs[:, 0])}
    values |= _bounds(predictor, dataset, later)

    found = find_series(dataset)
    series = found.numbers(dataset.gather(rows, found.columns), len(rows))
    sizes = np.bincount(series + 1, np.abs(dataset.y[rows]) * later[rows], len(found.keys) + 1)[1:]
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes) * bool(found.factors)]
    shown = by_size[np.linspace(0, len(by_size) - 1, min(N_SERIES, len(by_size))).round().astype(np.intp)]
    courses = [
        {"series": found.name(number), **_course(times, values, rows[series == number], last)} for number in shown
    ]
    judged = np.flatnonzero(later & (dataset.part == PARTS[baseline.facts["part"]]))
    guesses = {"model": values["predicted"], "baseline": dataset.target.backward(baseline.outputs[:, 0])}
    return {
        "column": dataset.named["time"],
        "dates": dataset.tables.main.types[dataset.named["time"]].kind == "date",
        "last": last,
        "level": USUAL_LEVEL,
        "n_series": len(found.keys),
        "total": _course(times, values, rows, last, summed=bool(found.factors)),
        "series": courses,
        "errors": _errors_by_distance(
            times[judged] - last, {name: (guess - dataset.y)[judged] for name, guess in guesses.items()}
        ),
    }


def _bounds(predictor: Predictor, dataset: Dataset, wanted: Array) -> dict[str, Array]:
    """NaN for the other rows. Empty if the model has too few errors for an interval."""
    interval, encoder = predictor.interval, predictor.encoder
    if interval is None or (isinstance(interval, AdaptiveInterval) and interval.n_rows * (1 - USUAL_LEVEL) < 1):
        return {}
    bounds = np.full((2, len(wanted)), np.nan)

    def fill(block: Block) -> None:
        x = encoder.encode(block.columns)
        with np.errstate(all="ignore"):
            bounds[:, block.rows] = predictor.bounds(block.columns, x, predictor.member_outputs(x), USUAL_LEVEL)

    list(dataset.scan(wanted, fill, encoder.columns, len(encoder.names)))
    return {"lower": bounds[0], "upper": bounds[1]}


def _course(times: Array, values: dict[str, Array], rows: Array, last: float, summed: bool = False) -> dict[str, Any]:
    """The mean of the rows at each time, or their sum. Where times are many, each point is the mean of several."""
    moments, places = np.unique(times[rows], return_inverse=True)
    n_before = int(np.count_nonzero(moments <= last))
    step = max(-(-(len(moments) - n_before) // MAX_POINTS), -(-n_before // (HISTORY * MAX_POINTS)), 1)
    points = (np.arange(len(moments)) - n_before) // step
    points -= points[0]
    counts = 1 if summed else np.bincount(places)
    by_moment = {name: np.bincount(places, column[rows]) / counts for name, column in values.items()}
    by_point = {
        name: np.bincount(points, column) / np.bincount(points)
        for name, column in {"time": moments, **by_moment}.items()
    }
    return {"step": step} | {name: column.tolist() for name, column in by_point.items()}


def _errors_by_distance(ahead: Array, errors: dict[str, Array]) -> dict[str, list[float]]:
    moments, places = np.unique(ahead, return_inverse=True)
    bins = places * min(N_DISTANCES, len(moments)) // max(len(moments), 1)
    counts = np.bincount(bins)
    rmse = {name: np.sqrt(np.bincount(bins, error**2) / counts).tolist() for name, error in errors.items()}
    return {"ahead": (np.bincount(bins, ahead) / counts).tolist(), **rmse}
