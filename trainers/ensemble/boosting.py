"""Grows boosted trees with LightGBM, for any loss, and takes them out as arrays."""

import math
import re
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.ensemble.forest import Forest
from tercet.trainers.losses import Loss

# Each fold's trees grow on one thread, so that they do not depend on the number of cores.
FIXED = {"objective": "none", "metric": "none", "verbosity": -1, "num_threads": 1, "deterministic": True}
FIXED |= {"force_col_wise": True, "use_missing": False}
# A cut is only as sharp as the bins are fine, and the columns share about ALL_BINS of them.
ALL_BINS, BINS_RANGE = 8000, (127, 255)
BINNING = {"min_data_in_leaf": 5, "bin_construct_sample_cnt": 50_000}
GROWTH = {"num_leaves": 31, "max_depth": 12, "lambda_l2": 3.0}
COLUMN_SHARE, LEAST_COLUMNS = 0.45, 5  # that each tree sees
RATE, MAX_ROUNDS, PATIENCE = 0.08, 700, 35
# Many classes take a tree each in every round. They get fewer rounds, at a rate that adds up to LEAST_PROGRESS.
MAX_TREES, LEAST_PROGRESS, MAX_RATE = 1400, 10, 0.3
MAX_LOG_STEP = 4.0  # of a leaf, where outputs are logarithms


@dataclass(frozen=True)
class Cuts:
    """Each distinct cut `x[:, column] > threshold`, with its gain."""

    columns: Array
    thresholds: Array
    gains: Array


@dataclass(frozen=True)
class Grown:
    forest: Forest  # of one member, up to its best round
    held_out: Array  # its outputs (rows, d_out) on the rows that it stopped by
    loss: float  # on those rows
    cuts: Cuts


class Booster:
    """Bins the rows once, for the trees of all folds. Only the columns in `used` are cut."""

    def __init__(self, data: Rows, used: Array, loss: Loss, d_out: int) -> None:
        self._lightgbm = _import_lightgbm()
        self._data, self._used, self._loss, self._d_out = data, used, loss, d_out
        self._weight = np.ones(len(data.y)) if data.weight is None else data.weight / data.weight.mean()
        x = data.x[:].take(used, axis=1).astype(np.float32, copy=False)
        self._settings = FIXED | BINNING | {"max_bin": int(np.clip(ALL_BINS // len(used), *BINS_RANGE))}
        self._binned = self._lightgbm.Dataset(x, np.zeros(len(x)), params=self._settings).construct()
        self._can_cut = any(self._binned.feature_num_bin(column) > 1 for column in range(len(used)))

    def grow(
        self, train: Array, held: Array, seed: int, max_trees: int = MAX_TREES, seconds: float = math.inf
    ) -> Grown:
        """Until the loss on the `held` rows stops falling."""
        loss, d_out, deadline = self._loss, self._d_out, time.perf_counter() + seconds
        y, weight = self._data.y[train].astype(np.float64), self._weight[train, None]
        start = loss.best_constant(y, weight[:, 0], d_out)
        # With the mean curvature at 1, the penalty on leaves counts in rows, whatever the loss.
        weight = weight / np.mean(_curvatures(loss, np.tile(start, (len(y), 1)), y))

        def derivatives(sums: Array, _: Any) -> tuple[Array, Array]:
            outputs = start + sums.reshape(-1, d_out)
            first, second = weight * loss.first_derivatives(outputs, y), weight * _curvatures(loss, outputs, y)
            return (first, second) if d_out > 1 else (first[:, 0], second[:, 0])

        held_y, held_weight = self._data.y[held], self._weight[held] / self._weight[held].sum()
        best_outputs = np.tile(start, (len(held), 1))
        best_loss, best_round, n_rounds = held_weight @ loss.values(best_outputs, held_y), 0, 0

        def validate(sums: Array, _: Any) -> list[Any]:
            nonlocal best_outputs, best_loss, best_round
            outputs = start + sums.reshape(-1, d_out)
            if (value := held_weight @ loss.values(outputs, held_y)) < best_loss:
                best_outputs, best_loss, best_round = outputs, value, n_rounds
            return []

        def grown(model: str) -> Grown:
            trees = _parse(model)
            return Grown(_forest(trees, start, self._used), best_outputs, float(best_loss), _cuts(trees, self._used))

        if not self._can_cut:
            return grown("")
        most_rounds = min(MAX_ROUNDS, max(max_trees // d_out, 1))
        settings = self._settings | GROWTH | {"num_class": d_out, "seed": seed}
        settings["learning_rate"] = min(max(RATE, LEAST_PROGRESS / most_rounds), MAX_RATE)
        settings["feature_fraction"] = min(max(COLUMN_SHARE, LEAST_COLUMNS / len(self._used)), 1)
        settings["max_delta_step"] = 0 if loss.link == "identity" else MAX_LOG_STEP
        booster = self._lightgbm.Booster(settings, self._binned.subset(train))
        booster.add_valid(self._binned.subset(held), "held out")
        while n_rounds < min(best_round + PATIENCE, most_rounds) and time.perf_counter() < deadline:
            booster.update(fobj=derivatives)
            n_rounds += 1
            booster.eval_valid(validate)
        return grown(booster.model_to_string(num_iteration=best_round) if best_round else "")


def _curvatures(loss: Loss, outputs: Array, y: Array) -> Array:
    """A loss with a corner has none of its own, and takes steps of about the mean error."""
    if loss.smooth:
        return loss.curvatures(outputs, y)
    return np.full_like(outputs, 1 / (np.mean(np.abs(outputs[:, 0] - y)) or 1))


def _import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise ConfigError(
            "model=ensemble needs LightGBM, which cannot load the system's OpenMP library. Install that: "
            f"`brew install libomp` on macOS, or `apt install libgomp1` on Debian and Ubuntu. ({error})"
        ) from error
    return lightgbm


def _parse(model: str) -> dict[str, Array]:
    """The arrays in LightGBM's text format, each joined over all trees. A negative child c is the leaf ~c."""
    keys = "num_leaves", "split_feature", "split_gain", "threshold", "left_child", "right_child", "leaf_value"
    trees = {key: np.array(" ".join(re.findall(rf"\n{key}=(.*)", model)).split(), np.float64) for key in keys}
    # These float32 numbers divide float32 values as the exact thresholds do.
    rounded = trees["threshold"].astype(np.float32)
    return trees | {"threshold": np.where(rounded > trees["threshold"], np.nextafter(rounded, -np.inf), rounded)}


def _forest(trees: dict[str, Array], start: Array, used: Array) -> Forest:
    n_cuts = trees["num_leaves"].astype(np.intp) - 1
    tree_of_node, tree_of_cut = (np.arange(len(n_cuts)).repeat(counts) for counts in (2 * n_cuts + 1, n_cuts))
    nodes, roots = np.arange(len(tree_of_node), dtype=np.uint32), np.cumsum(2 * n_cuts + 1) - (2 * n_cuts + 1)
    is_cut = nodes < (roots + n_cuts)[tree_of_node]
    columns, children = np.zeros_like(nodes), np.column_stack([nodes, nodes])
    thresholds, values = np.zeros((2, len(nodes)), np.float32)
    below = np.column_stack([trees["left_child"], trees["right_child"]]).astype(np.intp)
    children[is_cut] = roots[tree_of_cut, None] + np.where(below < 0, n_cuts[tree_of_cut, None] + ~below, below)
    columns[is_cut], thresholds[is_cut] = used[trees["split_feature"].astype(np.intp)], trees["threshold"]
    values[~is_cut] = trees["leaf_value"]
    depths, level = np.zeros(len(roots), np.uint32), roots
    while len(level := level[is_cut[level]]):
        depths[tree_of_node[level]] += 1  # once for each tree, however often it is named
        level = children[level].ravel()
    places = np.arange(len(roots), dtype=np.uint32) % len(start)
    return Forest(start[None], roots.astype(np.uint32), depths, places, columns, thresholds, children, values)


def _cuts(trees: dict[str, Array], used: Array) -> Cuts:
    # Complex numbers sort by both parts, and much faster than rows do.
    distinct, which = np.unique(trees["split_feature"] + 1j * trees["threshold"], return_inverse=True)
    gains = np.bincount(which, trees["split_gain"], len(distinct))
    return Cuts(used[distinct.real.astype(np.intp)], distinct.imag, gains)
