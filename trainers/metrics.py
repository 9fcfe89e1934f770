"""Scores of predictions, in the units of the user's table."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.scanning import spans
from tercet.data_modules.table import Array
from tercet.trainers.losses import Loss, SquaredError, softmax

REGRESSION = ("loss", "mse", "rmse", "mae", "r2", "sse")
CLASSIFICATION = ("loss", "accuracy", "f1", "auc")
TWO_CLASSES = ("average_precision", "precision", "recall")
HIGHER_IS_BETTER = ("r2", "accuracy", "f1", "auc", *TWO_CLASSES)
RANKED_ROWS = 2**16  # that are counted at a time

Metrics = dict[str, float]  # NaN where the rows do not define one
Piece = tuple[Array, Array, Array | None]  # outputs (n, d_out), targets, weights


@dataclass(frozen=True)
class Scorer:
    """Outputs are logits, or the target as it was trained on but unscaled: its logarithm, if it has that transform.

    Under a log link they are the logarithm of the prediction, with the exposure.
    """

    target: Target
    loss: Loss
    scale: float = 1.0  # of the target in training, where Huber's loss turns linear

    @property
    def names(self) -> tuple[str, ...]:
        if self.target.classes:
            return CLASSIFICATION + TWO_CLASSES * self.target.is_binary
        return (*REGRESSION, *filter(None, [self.loss.metric]))

    def with_threshold(self, threshold: float) -> "Scorer":
        return replace(self, target=replace(self.target, threshold=threshold))

    @property
    def unit(self) -> float:
        """What a loss of 1 in training is in the table's units."""
        return self.loss.unit(self.scale)

    def score(self, pieces: Iterable[Piece], names: Collection[str] | None = None) -> Metrics:
        """It takes one piece at a time, so that a huge table is not copied."""
        names = self.names if names is None else names
        metrics = self._classification(pieces, names) if self.target.classes else self._regression(pieces)
        return {name: float(value) for name, value in metrics.items() if name in names}

    def losses(self, outputs: Array, y: Array) -> Array:
        """Of each row."""
        return self.unit * self.loss.values(outputs / self.scale, self.target.forward(y) / self.scale)

    def _regression(self, pieces: Iterable[Piece]) -> Metrics:
        sums, origin = np.zeros(6), None
        for outputs, y, weight in pieces:
            origin = y.mean() if origin is None else origin
            error, spread = self.target.backward(outputs[:, 0]) - y, y - origin
            squares = losses = error * error
            if self.loss != SquaredError() or self.target.transform:
                losses = self.losses(outputs, y)
            terms = (losses, squares, np.abs(error), spread, spread * spread)
            sums += [len(y), *map(np.sum, terms)] if weight is None else [weight.sum(), *map(weight.dot, terms)]
        total, loss, sse, absolute, shift, variation = sums
        variation -= shift * shift / total
        return {
            "loss": loss / total,
            self.loss.metric or "loss": loss / total,
            "mse": sse / total,
            "rmse": math.sqrt(sse / total),
            "mae": absolute / total,
            "r2": 1 - sse / variation if variation > 0 else math.nan,
            "sse": sse,
        }

    def _classification(self, pieces: Iterable[Piece], names: Collection[str]) -> Metrics:
        target, ranks = self.target, "auc" in names or "average_precision" in names
        matrix, loss, kept = np.zeros(2 * [len(target.classes)]), 0.0, []
        for outputs, y, weight in pieces:
            weight = np.broadcast_to(1.0, len(y)) if weight is None else weight
            matrix += confusion(y, predicted_classes(target, outputs), weight, len(target.classes))
            loss += float(np.sum(weight * self.loss.values(outputs, y))) if "loss" in names else math.nan
            if ranks:
                scores = positive_log_odds(target, outputs)[:, None] if target.is_binary else probabilities(outputs)
                kept.append((scores, y.astype(np.int16), weight))
        involved = matrix.sum(axis=0) + matrix.sum(axis=1)
        scored = [target.positive] if target.is_binary else np.flatnonzero(involved).tolist()
        metrics = {
            "loss": loss / matrix.sum(),
            "accuracy": np.trace(matrix) / matrix.sum(),
            "f1": np.mean([2 * matrix[index, index] / (involved[index] or 1) for index in scored]),
        }
        if ranks:
            y, weight = (np.concatenate([piece[place] for piece in kept]) for place in (1, 2))
            by_class = [
                ranking_scores(np.concatenate([piece[0][:, column] for piece in kept]), y == index, weight)
                for column, index in (enumerate(scored) if target.is_binary else zip(scored, scored, strict=True))
                if matrix[index].any()
            ]
            metrics["auc"], average_precision = np.mean(by_class, axis=0) if by_class else 2 * [math.nan]
            metrics |= {"average_precision": average_precision} if target.is_binary else {}
        if target.is_binary:
            actual, predicted = matrix[target.positive], matrix[:, target.positive]
            metrics["precision"] = actual[target.positive] / (predicted.sum() or 1)
            metrics["recall"] = actual[target.positive] / (actual.sum() or math.nan)
        return metrics


def probabilities(logits: Array) -> Array:
    """(n, classes), also from the one logit of two classes."""
    return softmax(np.concatenate([np.zeros_like(logits), logits], axis=-1) if logits.shape[-1] == 1 else logits)


def positive_log_odds(target: Target, logits: Array) -> Array:
    return logits[..., 0] if target.positive else -logits[..., 0]


def positive_probability(target: Target, logits: Array) -> Array:
    return probabilities(logits)[:, target.positive]


def predicted_classes(target: Target, logits: Array) -> Array:
    """The most probable class, or the first among equals, unless another threshold than 0.5 decides."""
    if target.threshold != 0.5:
        return np.where(positive_probability(target, logits) >= target.threshold, target.positive, 1 - target.positive)
    classes: Array = (logits[:, 0] > 0).astype(np.intp) if logits.shape[1] == 1 else logits.argmax(axis=1)
    return classes


def confusion(actual: Array, predicted: Array, weight: Array | None, n_classes: int) -> Array:
    """Rows are actual classes, columns predicted ones."""
    cells = actual.astype(np.intp) * n_classes + predicted
    return np.bincount(cells, weight, n_classes**2).reshape(n_classes, n_classes)


def counts_by_threshold(scores: Array, positive: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Each distinct score, from the highest, with the weights of the false and true positives that reach it."""
    thresholds, false, true = map(np.concatenate, zip(*_counts_in_pieces(scores, positive, weight), strict=True))
    return thresholds, false, true


def _counts_in_pieces(scores: Array, positive: Array, weight: Array) -> Iterator[tuple[Array, Array, Array]]:
    order, totals = np.argsort(-scores), np.zeros((2, 1))
    for span in spans(len(order), RANKED_ROWS):
        rows, with_next = order[span], scores[order[span.start : span.stop + 1]]
        ends = np.flatnonzero(np.append(np.diff(with_next) != 0, True)[: len(rows)])
        totals = totals[:, -1:] + np.cumsum(weight[rows] * [~positive[rows], positive[rows]], axis=1)
        yield with_next[ends], totals[0, ends], totals[1, ends]


def roc_curve(scores: Array, positive: Array, weight: Array) -> tuple[Array, Array]:
    """False and true positive rates, from (0, 0), at each distinct score."""
    _, false, true = counts_by_threshold(scores, positive, weight)
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


def precision_recall_curve(scores: Array, positive: Array, weight: Array) -> tuple[Array, Array]:
    _, false, true = counts_by_threshold(scores, positive, weight)
    return true / (true + false), true / true[-1]


def ranking_scores(scores: Array, positive: Array, weight: Array) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. NaN where the rows do not define one."""
    area, precision, false, true = 0.0, 0.0, np.zeros(1), np.zeros(1)
    for _, more_false, more_true in _counts_in_pieces(scores, positive, weight):
        false, true = np.append(false[-1], more_false), np.append(true[-1], more_true)
        area += float(np.trapezoid(true, false))
        precision += float(np.sum(np.diff(true) * more_true / (more_true + more_false)))
    return area / (false[-1] * true[-1] or math.nan), precision / (true[-1] or math.nan)


def best_f1_threshold(target: Target, logits: Array, y: Array, weight: Array | None) -> float:
    """Midway between two rows' probabilities, so that rounding moves neither. With no positive row, the target's."""
    weight = np.ones(len(y)) if weight is None else weight
    if not (positive := y == target.positive).any():
        return target.threshold
    thresholds, false, true = counts_by_threshold(positive_probability(target, logits), positive, weight)
    best = np.argmax(true / (true + false + true[-1]))
    return float(np.append(thresholds, 0)[best : best + 2].mean())


def mean_and_spread(folds: list[Metrics]) -> dict[str, Any]:
    """The `cross_validation` section of a result."""
    # A fold without the rare class has no AUC, and does not count for it.
    columns = {name: [fold[name] for fold in folds if not math.isnan(fold[name])] for name in folds[0] if name != "sse"}
    return {
        "folds": len(folds),
        "mean": {name: float(np.mean(values)) if values else math.nan for name, values in columns.items()},
        "sd": {
            name: float(np.std(values, ddof=1)) if len(values) > 1 else math.nan for name, values in columns.items()
        },
    }
