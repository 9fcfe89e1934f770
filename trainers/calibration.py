"""Fits an adaptive interval to errors on rows that a model did not train on, or to those of backtests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.table import Array, Values
from tercet.trainers.intervals import AdaptiveInterval, Drift, Spread, usual_errors
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import HeldOut

MAX_ROWS, MAX_CELLS = 20_000, 4_000_000
MAX_ROWS_TO_READ_AGAIN = 1_000_000  # in a larger table, the spread depends only on the prediction
MIN_SPREAD_ROWS, ROWS_PER_KNOT, MAX_KNOTS = 50, 200, 8
MAX_SPREAD_COLUMNS, LEAST_EVIDENCE = 24, 3.5
KNOT_PENALTY, COLUMN_PENALTY = 1.0, 30.0
ROWS_PER_BIN, MAX_BINS, MAX_SCORES = 500, 10, 1024
N_LINEAR_ORIGINS, MAX_REFITTED_COLUMNS = 8, 200
FARTHEST = 0.3  # that a backtest looks ahead, as a fraction of the time that training covers
# Backtests also chose the model, and the past holds only some of the turns that the future can take.
SURPRISE = 1.3
USUAL_LEVEL, NORMAL_QUANTILE = 0.9, 1.645
MOST_BEYOND_LIMITS = 0.02  # of the ends of classical intervals


def natural_limits(dataset: Dataset) -> tuple[float | None, float | None]:
    """Zero for a target of one sign, 1 for a fraction, and an extreme at which the training rows pile up."""
    y = dataset.y[dataset.part == TRAIN]
    low, high, pile = float(y.min()), float(y.max()), max(10, 0.01 * len(y))
    is_fraction = low >= 0 and 0.9 < high <= 1
    return (
        low if np.count_nonzero(y == low) >= pile else 0.0 if low >= 0 else None,
        high if np.count_nonzero(y == high) >= pile else 1.0 if is_fraction else 0.0 if high <= 0 else None,
    )


def calibrate(predictor: Predictor, dataset: Dataset, held: HeldOut, inflation: float = 1.0) -> AdaptiveInterval:
    """`inflation` makes up for errors of rows that the model did train on."""
    most_rows, target = _most_rows(predictor), dataset.target
    held = _thinned(held, most_rows)
    centres, x, columns = target.to_interval_scale(held.outputs), np.zeros((len(held.rows), 0)), {}
    if predictor.time_column or dataset.tables.n_rows <= MAX_ROWS_TO_READ_AGAIN:
        columns = dataset.gather(held.rows, predictor.encoder.columns)
        x = predictor.encoder.encode(columns)
    y, units, drift, ahead = dataset.y[held.rows], predictor.error_units(x, centres), None, np.zeros(1)
    errors = target.interval_errors(y, held.outputs) / units
    n_columns = predictor.n_inputs
    if predictor.time_column and not predictor.forecast:
        # These residuals still hold the level's wandering, which is drift. The date's columns would take it for spread.
        assert dataset.splitter.times is not None
        order, n_columns = np.argsort(dataset.splitter.times[held.rows], kind="stable"), 0
        for rows in np.array_split(order, np.clip(len(order) // 20, 1, 50)):
            errors[rows] -= errors[rows].mean()
    spread = _fit_spread(np.abs(errors), centres, x[:, :n_columns])
    if tests := list(_backtests(predictor, dataset, held, columns, x) if predictor.time_column else ()):
        places, outputs, ahead = map(np.concatenate, zip(*tests, strict=True))
        kept = np.random.default_rng(0).permutation(len(places))[:most_rows]
        places, outputs, ahead = places[kept], outputs[kept], ahead[kept]
        without_drift, errors = errors[places], target.interval_errors(y[places], outputs) / units[places]
        centres, x, drift = centres[places], x[places], _fit_drift(errors - without_drift, ahead)
        # Counts and costs are lopsided in any future, so only the backtests' own part loses its sign.
        signs = np.random.default_rng(0).choice([-1, 1], len(errors)) if target.has_log_link else 1
        errors = without_drift + signs * (errors - without_drift)
        inflation *= SURPRISE * (predictor.forecast.optimism if predictor.forecast else 1)
    scores = inflation * errors / usual_errors(spread, drift, x, centres, ahead)
    # A backtest's errors lean the way that the past happened to go, so only their sizes count.
    symmetric = (drift is not None and not target.has_log_link) or len(scores) < ROWS_PER_BIN
    bins = np.array_split(
        np.argsort(centres, kind="stable"), 1 if symmetric else min(len(scores) // ROWS_PER_BIN, MAX_BINS)
    )
    places = np.linspace(0, len(bins[-1]) - 1, min(len(bins[-1]), MAX_SCORES)).round().astype(np.intp)
    by_bin = np.array([np.sort(np.abs(scores[rows]) if symmetric else scores[rows])[places] for rows in bins])
    middles = np.array([np.median(centres[rows]) for rows in bins])
    return AdaptiveInterval(len(scores), spread, middles, by_bin, symmetric, drift)


def shortfall(predictor: Predictor, dataset: Dataset, later: HeldOut) -> float:
    """By what factor, if any, the predictor's interval must widen to cover these later rows as it should."""
    if not (isinstance(predictor.interval, AdaptiveInterval) and predictor.interval.drift and len(later.rows)):
        return 1.0
    later, interval = _thinned(later, _most_rows(predictor)), predictor.interval
    columns = dataset.gather(later.rows, predictor.encoder.columns)
    x, centres = predictor.encoder.encode(columns), dataset.target.to_interval_scale(later.outputs)
    sizes = usual_errors(interval.spread, interval.drift, x, centres, predictor.time_ahead(columns))
    sizes *= predictor.error_units(x, centres)
    scores = np.abs(dataset.target.interval_errors(dataset.y[later.rows], later.outputs)) / sizes
    usual = np.quantile(np.abs(interval.scores), USUAL_LEVEL)
    return max(float(np.quantile(scores, USUAL_LEVEL) / usual), 1.0) if usual else 1.0


def widened(predictor: Predictor, factor: float) -> Predictor:
    if not isinstance(interval := predictor.interval, AdaptiveInterval):
        return predictor
    return replace(predictor, interval=replace(interval, scores=factor * interval.scores))


def bears_out_one_width(dataset: Dataset, fitted: HeldOut, variance: float) -> bool:
    """Whether normal errors of one variance fit the residuals: by the prediction, at the limits and over time."""
    fitted = _thinned(fitted, MAX_ROWS)
    residuals = dataset.target.interval_errors(dataset.y[fitted.rows], fitted.outputs)
    if len(residuals) < MIN_SPREAD_ROWS or not variance > 1e-20 * np.mean(fitted.outputs**2):
        return True
    weight = np.ones(len(residuals)) if dataset.weight is None else dataset.weight[fitted.rows]
    scores = residuals * np.sqrt(weight / variance)
    covered = np.abs(scores[np.argsort(fitted.outputs, kind="stable")]) < NORMAL_QUANTILE
    by_chance = 3 * np.sqrt(USUAL_LEVEL * (1 - USUAL_LEVEL) / (len(scores) / 5))
    if any(abs(fifth.mean() - USUAL_LEVEL) > max(by_chance, 0.025) for fifth in np.array_split(covered, 5)):
        return False
    lowest, highest = natural_limits(dataset)
    ends = dataset.target.backward(
        fitted.outputs + NORMAL_QUANTILE * np.sqrt(variance / weight.mean()) * np.array([[-1], [1]])
    )
    if (lowest, highest) != (None, None) and np.mean(np.clip(ends, lowest, highest) != ends) > MOST_BEYOND_LIMITS:
        return False
    if dataset.splitter.times is None:
        return True
    tenths = np.array_split(scores[np.argsort(dataset.splitter.times[fitted.rows], kind="stable")], 10)
    return bool(np.mean([tenth.mean() ** 2 for tenth in tenths]) < max(3 / len(tenths[-1]), 0.02))


def _most_rows(predictor: Predictor) -> int:
    return int(np.clip(MAX_CELLS // len(predictor.encoder.names), ROWS_PER_BIN, MAX_ROWS))


def _thinned(held: HeldOut, limit: int) -> HeldOut:
    """At most so many of the rows, in order, with their one output as a vector."""
    n_rows = len(held.rows)
    kept = np.sort(np.random.default_rng(0).choice(n_rows, limit, replace=False)) if n_rows > limit else slice(None)
    return HeldOut(held.rows[kept], held.outputs[kept, 0])


def _backtests(
    predictor: Predictor, dataset: Dataset, held: HeldOut, columns: dict[str, Values], x: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """From each origin: the places of later rows, their outputs as of then, and how far ahead they lay."""
    assert dataset.splitter.times is not None
    times, forecast = dataset.splitter.times[held.rows], predictor.forecast
    if forecast:
        origins = forecast.trends.origins[:-1]
    else:
        origins = np.unique(np.quantile(times, np.linspace(0.5, 0.95, N_LINEAR_ORIGINS), method="lower"))
    farthest = max(FARTHEST * np.ptp(times), np.diff(np.unique(times)).max(initial=0))
    for number, origin in enumerate(origins):
        if not len(later := np.flatnonzero((times > origin) & (times <= origin + farthest))):
            continue
        if forecast:
            offsets, _ = forecast.offset_and_scale({name: columns[name][later] for name in forecast.columns}, number)
            change = offsets - x[later, predictor.n_inputs]
        else:
            change = _change_by_refit(predictor, dataset, held, x, times <= origin)[later]
        yield later, held.outputs[later] + change, times[later] - origin


def _change_by_refit(predictor: Predictor, dataset: Dataset, held: HeldOut, x: Array, earlier: Array) -> Array:
    """How the outputs of a linear model would differ had it seen only the earlier rows. Exact for least squares."""
    numbers_first = np.argsort(np.logical_not(predictor.encoder.scaled[: predictor.n_inputs]), kind="stable")
    x = x[:, numbers_first[:MAX_REFITTED_COLUMNS]]
    x = np.column_stack([(x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300), np.ones(len(x))])
    y, target = dataset.y[held.rows], dataset.target
    residuals = y / target.backward(held.outputs) - 1 if target.has_log_link else target.forward(y) - held.outputs
    gram = x[earlier].T @ x[earlier] + 1e-4 * len(x) * np.eye(x.shape[1])
    change: Array = x @ np.linalg.solve(gram, x[earlier].T @ residuals[earlier])
    return change


def _fit_drift(changes: Array, ahead: Array) -> Drift:
    """The variances of a wrong level, a random walk and a wrong slope that fit the changes at each distance."""
    from scipy.optimize import nnls

    reach = float(ahead.max())
    bins = np.array_split(np.argsort(ahead, kind="stable"), np.clip(len(ahead) // 10, 1, 10))
    # Like a spread, it is a mean absolute error. For normal errors, that is about half of their 90% quantile.
    squares = np.array([np.quantile(np.abs(changes[rows]), USUAL_LEVEL) / 2 for rows in bins]) ** 2
    largest = squares.max() or 1.0
    powers = np.array([ahead[rows].mean() / reach for rows in bins])[:, None] ** np.arange(3)
    row_weights = 1 / (squares / largest + 1e-3)
    coefficients = nnls(powers * row_weights[:, None], squares / largest * row_weights)[0]
    return Drift(reach, tuple((largest * coefficients).tolist()))


def _fit_spread(sizes: Array, centres: Array, x: Array) -> Spread:
    """A gamma regression of the errors' sizes on a broken line of the prediction, and on the columns that tell more."""
    n_knots = 1 if len(sizes) < MIN_SPREAD_ROWS else int(np.clip(len(sizes) // ROWS_PER_KNOT, 2, MAX_KNOTS))
    knots = np.unique(np.quantile(centres, np.linspace(0.01, 0.99, n_knots)))
    hats = np.column_stack([np.interp(centres, knots, peak) for peak in np.eye(len(knots))])
    usual = sizes.mean() or 1.0
    sizes = np.maximum(sizes / usual, 1e-3)

    def regress(design: Array) -> Array:
        penalties = np.where(np.arange(design.shape[1]) < len(knots), KNOT_PENALTY, COLUMN_PENALTY)
        inverse, weights = np.linalg.inv(design.T @ design + np.diag(penalties)), np.zeros(design.shape[1])
        for _ in range(10):  # Fisher scoring; the limit keeps one huge error from deciding
            weights += inverse @ (design.T @ np.minimum(sizes * np.exp(-design @ weights) - 1, 5) - penalties * weights)
        return weights

    weights, mean, deviation = regress(hats), x.mean(axis=0), x.std(axis=0)
    deviation[deviation == 0] = 1
    left = np.minimum(sizes * np.exp(-hats @ weights), 6)
    left = (left - left.mean()) / (left.std() + 1e-12) / np.sqrt(len(left))
    everything = Spread(knots, weights, np.arange(x.shape[1]), mean, deviation, np.zeros(0))
    evidence = np.abs(left @ (terms := everything.terms(x))) / (terms.std(axis=0) + 1e-3)
    evidence = evidence.reshape(2, -1).max(axis=0) * (n_knots > 1)
    chosen = np.argsort(-evidence, kind="stable")[: min(MAX_SPREAD_COLUMNS, np.sum(evidence > LEAST_EVIDENCE))]
    spread = replace(everything, columns=chosen, mean=mean[chosen], deviation=deviation[chosen])
    if len(chosen):
        weights = regress(np.hstack([hats, spread.terms(x)]))
    return replace(spread, log_sizes=weights[: len(knots)] + np.log(usual), weights=weights[len(knots) :])
