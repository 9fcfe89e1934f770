"""Shapley values of a table's own columns: how far each moves a row's outputs from those of the background.

A linear model's are exact. For any other, a *walk* starts at a background row and takes on the row's values one column
at a time, in a fixed random order, and a column gets the change that its step makes. So the values add up exactly.
Every order is also walked in reverse. From the same background row, which only a costly model cannot afford, that
shares out the interaction of any two columns exactly.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.data_modules.encoding.background import N_ROWS, EncodedMeans, TypicalRows, training_rows
from tercet.data_modules.encoding.features import Interaction
from tercet.data_modules.table import Array, Labels, Values, compact, concatenate, is_missing
from tercet.data_modules.threads import ONE_BLAS_THREAD, in_threads
from tercet.trainers.losses import softmax
from tercet.trainers.metrics import positive_log_odds
from tercet.trainers.predictor import Predictor

# A row gets about so many multiplications, with at least one walk from each background row.
BUDGET, MAX_PAIRS = 5e7, 8
CENTRING_BUDGET, MIN_CENTRING_ROWS = 1e10, 240
STEPS_AT_ONCE, CELLS_AT_ONCE = 2**14, 2**19
N_NODES = 32  # of the quadrature that turns effects on logits into effects on log odds


@dataclass(frozen=True)
class Explanation:
    """Of the prediction, its logarithm, or the log odds of the positive class, or else of the predicted one."""

    baseline: Array  # (rows,)
    effects: Array  # (rows, the encoder's columns)

    @staticmethod
    def join(pieces: Sequence["Explanation"]) -> "Explanation":
        return Explanation(
            np.hstack([piece.baseline for piece in pieces]), np.vstack([piece.effects for piece in pieces])
        )

    def as_columns(self, names: Sequence[str]) -> dict[str, Values]:
        return {"baseline": self.baseline, **{f"effect_{name}": self.effects[:, k] for k, name in enumerate(names)}}


class Explainer:
    def __init__(self, predictor: Predictor) -> None:
        assert predictor.background is not None
        self._predictor, self._background = predictor, predictor.background

    @property
    def row_cost(self) -> float:
        """At most how many multiplications it takes to explain a row."""
        if isinstance(self._background, EncodedMeans):
            return self._predictor.cost
        return sum(walks.orders.size * walks.predictor.cost for walks in self._walks)

    def explain(self, columns: Mapping[str, Values]) -> Iterator[Explanation]:
        """A few rows at a time, in at least one piece."""
        encoder = self._predictor.encoder
        if not (n_rows := len(columns[encoder.columns[0]])):
            return iter([Explanation(np.empty(0), np.empty((0, len(encoder.columns))))])
        if isinstance(self._background, EncodedMeans):
            size = CELLS_AT_ONCE // (len(encoder.names) * self._predictor.d_out)
        else:
            size = STEPS_AT_ONCE // self._walks[0].orders.size
        starts = range(0, n_rows, size := max(size, 1))
        blocks = ({name: columns[name][start : start + size] for name in encoder.columns} for start in starts)
        return in_threads(self._explain_block, blocks)

    def mean_effects(self, columns: Mapping[str, Values]) -> Array | None:
        """(columns, d_out) over many rows, each of which takes only one walk. None if too few are affordable."""
        n_given, n_groups = len(next(iter(columns.values()))), len(self._walks)
        affordable = int(CENTRING_BUDGET / (len(columns) * self._walks[0].predictor.cost))
        if affordable < min(n_given, MIN_CENTRING_ROWS):
            return None
        # Every background row is used equally often.
        n_rows = -(-min(n_given, affordable) // N_ROWS) * N_ROWS
        rows = np.resize(np.random.default_rng(0).permutation(n_given), (n_groups, n_rows // n_groups))

        def group_effects(group: int) -> Array:
            walks, chosen = self._walks[group], {name: values[rows[group]] for name, values in columns.items()}
            return np.asarray(walks.effects(chosen, np.arange(rows.shape[1])[:, None] % len(walks.orders)).mean(axis=0))

        with np.errstate(all="ignore"), ONE_BLAS_THREAD:
            return np.asarray(np.mean(list(in_threads(group_effects, range(n_groups))), axis=0))

    def _explain_block(self, columns: Mapping[str, Values]) -> Explanation:
        target = self._predictor.scorer.target
        with np.errstate(all="ignore"):
            if isinstance(self._background, EncodedMeans):
                baseline, effects = _linear_effects(self._predictor, self._background.means, columns)
            else:
                offsets = np.zeros((1, 1)) if self._background.offsets is None else self._background.offsets
                baseline = np.mean([walks.starts.mean(axis=0) for walks in self._walks], axis=0) + offsets.sum(axis=0)
                effects = np.mean([walks.effects(columns) for walks in self._walks], axis=0) - offsets
            if target.d_out > 1:
                return _on_log_odds(baseline, effects)
        baselines = np.full(len(effects), positive_log_odds(target, baseline))
        return Explanation(baselines, positive_log_odds(target, effects) + 0.0)  # which makes -0.0 a plain 0

    @cached_property
    def _walks(self) -> list["Walks"]:
        """Each group of members walks from its own share of the background, at a fraction of the model's cost."""
        assert isinstance(self._background, TypicalRows)
        predictor, names = self._predictor, self._predictor.encoder.columns
        background = {name: stored.values for name, stored in zip(names, self._background.columns, strict=True)}
        n_rows, random = len(background[names[0]]), np.random.default_rng(0)
        groups = _equal_groups(predictor, n_rows)
        n_pairs = min(int(BUDGET / (2 * n_rows * len(names) * groups[0].cost)), MAX_PAIRS)
        walks = []
        for number, group in enumerate(groups):
            rows = np.tile(np.arange(number, n_rows, len(groups)), 2 * n_pairs or 1)
            orders = random.random((-(-len(rows) // 2), len(names))).argsort(axis=1)
            origins = {name: values[rows] for name, values in background.items()}
            walks.append(Walks(group, origins, np.vstack([orders, orders[:, ::-1]])[: len(rows)]))
        return walks


def centred(predictor: Predictor, training_columns: Mapping[str, Values]) -> Predictor:
    """With a background that is corrected for being small and made up.

    Exact Shapley values average zero over the rows that they are measured against. So whatever the estimates average
    over the training rows is their bias, and moves to the baseline.
    """
    assert isinstance(predictor.background, TypicalRows)
    offsets = Explainer(predictor).mean_effects(training_columns)
    return replace(predictor, background=replace(predictor.background, offsets=offsets))


def centred_on(predictor: Predictor, dataset: Dataset) -> Predictor:
    """A linear model's means need no correction."""
    if isinstance(predictor.background, EncodedMeans):
        return predictor
    return centred(predictor, training_rows(dataset, tuple(predictor.encoder.columns))[0])


@dataclass(frozen=True, eq=False)
class Walks:
    predictor: Predictor
    origins: Mapping[str, Values]  # the background row of each walk
    orders: Array  # (walks, steps): the column that each step takes on

    @cached_property
    def starts(self) -> Array:
        return self.predictor.outputs(self.predictor.encoder.encode(self.origins))

    def effects(self, columns: Mapping[str, Values], taken: Array | None = None) -> Array:
        """(rows, columns, d_out), as the mean over all walks, or over those in `taken` (rows, walks of a row)."""
        encoder, n_walks = self.predictor.encoder, len(self.orders)
        ends = self.predictor.outputs(encoder.encode(columns))
        joined = {name: concatenate([self.origins[name], compact(columns[name])]) for name in encoder.columns}
        taken = np.tile(np.arange(n_walks), (len(ends), 1)) if taken is None else taken
        differs = np.stack([_differs(values[n_walks:], values[:n_walks], taken) for values in joined.values()], axis=-1)
        # A step to an equal value changes nothing, and the last step that changes anything arrives at the row itself.
        rows, places, steps = np.nonzero(np.take_along_axis(differs, self.orders[taken], axis=-1))
        walks = taken[rows, places]
        is_first = np.diff(rows * n_walks + walks, prepend=-1) != 0
        on_the_way = ~np.roll(is_first, -1)
        after = ends[rows]
        after[on_the_way] = self._outputs_after(joined, rows[on_the_way], walks[on_the_way], steps[on_the_way])
        before = np.where(is_first[:, None], self.starts[walks], np.roll(after, 1, axis=0))
        effects = np.zeros((len(ends), len(joined), ends.shape[1]))
        np.add.at(effects, (rows, self.orders[walks, steps]), after - before)
        return np.asarray(effects / taken.shape[1])

    def _outputs_after(self, joined: Mapping[str, Values], rows: Array, walks: Array, steps: Array) -> Array:
        encoder, outputs = self.predictor.encoder, np.empty((len(rows), self.predictor.d_out))
        size, step_of_column = max(CELLS_AT_ONCE // len(encoder.names), 1), self.orders.argsort(axis=1).T
        for batch in (slice(start, start + size) for start in range(0, len(rows), size)):
            from_row = step_of_column[:, walks[batch]] <= steps[batch]
            sources = np.where(from_row, len(self.orders) + rows[batch], walks[batch])
            mixed = {name: values[source] for (name, values), source in zip(joined.items(), sources, strict=True)}
            outputs[batch] = self.predictor.outputs(encoder.encode(mixed))
        return outputs


def _differs(rows: Values, origins: Values, taken: Array) -> Array:
    """Whether each row differs from the origins of its walks. Both are parts of one column."""
    left, right = (values.codes if isinstance(values, Labels) else values for values in (rows, origins))
    differs: Array = (left[:, None] != right[taken]) & ~(is_missing(rows)[:, None] & is_missing(origins)[taken])
    return differs


def _equal_groups(predictor: Predictor, n_background_rows: int) -> list[Predictor]:
    """Models whose mean is this one. Each has an equal share of the members of every weight, such as one fold's."""
    weights = predictor.member_weights
    n_groups = math.gcd(n_background_rows, *np.unique(weights, return_counts=True)[1].tolist())
    if n_groups == 1:
        return [predictor]
    group_of_member = np.argsort(weights, kind="stable").argsort() % n_groups
    ends, groups = np.cumsum([part.n_members for part in predictor.parts]), []
    for group in range(n_groups):
        by_part = zip(predictor.parts, np.split(group_of_member == group, ends[:-1]), strict=True)
        parts = tuple(part.select(np.flatnonzero(chosen)) for part, chosen in by_part if chosen.any())
        groups.append(replace(predictor, parts=parts, blend=n_groups * weights[group_of_member == group]))
    return groups


def _linear_effects(predictor: Predictor, means: Array, columns: Mapping[str, Values]) -> tuple[Array, Array]:
    """The outputs at the means (d_out,), and the effects (rows, columns, d_out)."""
    assert predictor.line
    encoder, x = predictor.encoder, predictor.encoder.encode(columns)
    weights = predictor.line.shape.split(predictor.line.weights[0])["weight0"]
    weights = np.vstack([weights, np.ones((len(means) - len(weights), predictor.d_out))])  # for a log exposure
    effects = {name: np.zeros((len(x), predictor.d_out)) for name in encoder.columns}
    starts = {feature: span.start for feature, span in encoder.spans}
    for feature, span in encoder.spans:
        shares = [x[:, span] - means[span]]
        if isinstance(feature, Interaction):
            # The product u·v is shared equally, except for what each factor does with the other at its mean.
            u, v = (np.array(feature.pairs) + [starts[factor] for factor in feature.factors]).T
            lead = x[:, u] * means[v] - means[u] * x[:, v]
            shares = [(shares[0] + lead) / 2, (shares[0] - lead) / 2]
        for name, share in zip(feature.columns, shares, strict=True):
            effects[name] += share @ weights[span]
    return predictor.outputs(means[None])[0], np.stack(list(effects.values()), axis=1)


def _on_log_odds(baseline: Array, effects: Array) -> Explanation:
    """From effects on all logits to those on the log odds of the predicted class.

    Each logit counts with its mean slope along the straight way from the baseline to the row.
    """
    change = effects.sum(axis=1)
    is_predicted = np.arange(len(baseline)) == (baseline + change).argmax(axis=1)[:, None]

    def others(logits: Array) -> Array:
        return np.where(is_predicted, -np.inf, logits)

    def log_odds(logits: Array) -> Array:
        return np.asarray((is_predicted * logits).sum(axis=1) - np.logaddexp.reduce(others(logits), axis=1))

    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    rivals = sum(
        weight / 2 * softmax(others(baseline + (node + 1) / 2 * change))
        for node, weight in zip(nodes, weights, strict=True)
    )
    start, values = log_odds(baseline), np.einsum("ncd,nd->nc", effects, is_predicted - rivals)
    # What the quadrature misses goes to the columns by their size.
    rest, sizes = log_odds(baseline + change) - start - values.sum(axis=1), np.abs(values).sum(axis=1)
    return Explanation(start, values + np.abs(values) * (rest / np.where(sizes, sizes, 1))[:, None])
