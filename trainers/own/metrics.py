"""A user's metrics, scored beside tercet's own."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.metrics import Metrics, Piece, Scorer, predicted_classes, probabilities
from tercet.trainers.own.user_code import Factory, blamed_on, import_class

N_PROBED_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class OwnScorer(Scorer):
    named_functions: tuple[tuple[str, Factory], ...]  # a scorer is a key of caches, so it holds no dict
    target_kind: str  # of the table's column

    @property
    def functions(self) -> dict[str, Factory]:
        return dict(self.named_functions)

    @property
    def names(self) -> tuple[str, ...]:
        return (*super().names, *self.functions)

    def score(self, pieces: Iterable[Piece], names: Collection[str] | None = None) -> Metrics:
        pieces = list(pieces)
        metrics = super().score(pieces, names)
        if wanted := [name for name in self.functions if names is None or name in names]:
            outputs, y, weights = zip(*pieces, strict=True)
            whole = np.concatenate(outputs), np.concatenate(y), None if weights[0] is None else np.concatenate(weights)
            metrics |= {name: self._call(name, *whole) for name in wanted}
        return metrics

    def prefers_higher(self, name: str, dataset: Dataset) -> bool:
        """As the function's `higher_is_better` says, or else if good predictions score higher than shuffled ones."""
        if (said := getattr(self.functions[name], "higher_is_better", None)) is not None:
            return bool(said)
        rows, target = dataset.rows(TRAIN), self.target
        y = dataset.y[rows[:: -(-len(rows) // N_PROBED_ROWS)]]
        if target.classes:
            exact = 5 * (np.eye(target.d_out)[y.astype(np.intp)] if target.d_out > 1 else 2 * y[:, None] - 1)
        else:
            exact = (np.log(np.maximum(y, 1e-9)) if target.outputs_are_logarithms else y)[:, None]
        shuffled = np.random.default_rng(0).permutation(exact)
        with np.errstate(all="ignore"):
            good, poor = (self._call(name, outputs, y, None) for outputs in (0.99 * exact + 0.01 * shuffled, shuffled))
        return bool(good > poor and not np.isclose(good, poor))

    def _call(self, name: str, outputs: Array, y: Array, weight: Array | None) -> float:
        """The function gets copies, so that it cannot change the table."""
        function, target = self.functions[name], self.target
        optional: dict[str, Any] = {"sample_weight": None if weight is None else weight.copy()}
        if target.classes:
            labels = target.labels(self.target_kind)
            actual, predicted = labels[y.astype(np.intp)], labels[predicted_classes(target, outputs)]
            optional["probabilities"] = probabilities(outputs)
        else:
            actual, predicted = y.copy(), target.backward(outputs[:, 0]).copy()
        with blamed_on(f"The metric {name}"):
            parameters = inspect.signature(function).parameters
            value = np.asarray(
                function(actual, predicted, **{key: optional[key] for key in optional.keys() & parameters})
            )
        if value.size != 1 or value.dtype.kind not in "fiub":
            gave = f"the shape {value.shape}" if value.size != 1 else repr(value.item())
            raise ConfigError(f"The metric {name} must give one number, and it gave {gave}.")
        return float(value.item())


def with_own_metrics(scorer: Scorer, paths: Mapping[str, str], dataset: Dataset) -> Scorer:
    """`paths` are import paths by the metric's name."""
    if not paths:
        return scorer
    functions = tuple((name, import_class(path)) for name, path in paths.items())
    kind = dataset.tables.main.types[scorer.target.column].kind
    return OwnScorer(**vars(scorer), named_functions=functions, target_kind=kind)
