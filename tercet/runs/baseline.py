"""The score to beat, on the rows that judge a run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tercet.data_modules.dataset import DROPPED, PARTS, TRAIN, Dataset, per_dataset
from tercet.data_modules.forecasting.naive import naive_forecasts
from tercet.data_modules.table import Array
from tercet.trainers.metrics import Scorer
from tercet.trainers.scoring import score_rows

LEAST_FORECAST = 1e-3  # of the mean, under a log link, where a forecast of 0 has no finite loss


@dataclass(frozen=True)
class Baseline:
    facts: dict[str, Any]  # for the result
    outputs: Array  # (rows of the table, d_out)


@per_dataset
def baseline_of(dataset: Dataset, scorer: Scorer) -> Baseline:
    """The best naive forecast if rows are held out by time. Otherwise a constant: the mean, or the classes' shares."""
    name, part = next((name, part) for name, part in PARTS.items() if part == dataset.judged_part)
    judged = dataset.part == part

    def scored(outputs: Array, **more: str) -> Baseline:
        return Baseline(
            {"part": name, "metrics": score_rows(scorer.with_threshold(0.5), dataset, outputs, judged), **more}, outputs
        )

    if dataset.splitter.times is None or dataset.splitter.groups is not None or dataset.target.classes or part == TRAIN:
        return scored(_constant_outputs(replace(dataset, offsets=None), scorer))
    forecasts = naive_forecasts(dataset, (dataset.part != DROPPED) & ~judged, judged)
    baselines = (scored(_as_outputs(dataset, values, judged), forecast=forecast) for forecast, values in forecasts)
    return min(baselines, key=lambda baseline: baseline.facts["metrics"]["rmse"])


def _constant_outputs(dataset: Dataset, scorer: Scorer) -> Array:
    train, target = dataset.part == TRAIN, dataset.target
    if target.classes:
        weight = None if dataset.weight is None else dataset.weight[train]
        logits = np.log(np.bincount(dataset.y[train].astype(np.intp), weight, len(target.classes)) + 1e-12)
        output = logits if target.d_out > 1 else logits[1:] - logits[0]
    elif scorer.loss.metric:  # the mean rate, or the quantile
        weight = np.broadcast_to(1.0, len(train)) if dataset.loss_weight is None else dataset.loss_weight
        output = scorer.loss.best_constant(dataset.training_targets(train), weight[train])
    elif dataset.weight is None:
        output = target.forward(np.mean(dataset.y, where=train, keepdims=True))
    else:
        output = target.forward(np.average(dataset.y[train], weights=dataset.weight[train], keepdims=True))
    return dataset.with_offsets(np.broadcast_to(output, (len(train), len(output))), slice(None))


def _as_outputs(dataset: Dataset, values: Array, rows: Array) -> Array:
    if dataset.target.has_log_link:
        values = np.log(np.maximum(values, LEAST_FORECAST * dataset.y[dataset.part == TRAIN].mean()))
    outputs = np.zeros((len(rows), 1))
    outputs[rows, 0] = dataset.target.forward(values)
    return outputs
