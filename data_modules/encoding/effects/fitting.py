"""Fits the effects of a table's training rows, each row's from the folds that it is not in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tercet.data_modules.dataset import Dataset
from tercet.data_modules.encoding.effects.candidates import Candidate, Offer, bins_of, offer_of
from tercet.data_modules.encoding.effects.ridge import Design, solve_folds, tune_penalties
from tercet.data_modules.encoding.effects.screening import agreement, screened_candidates
from tercet.data_modules.encoding.effects.terms import Effects, Term
from tercet.data_modules.encoding.features import Levels
from tercet.data_modules.encoding.profile import Profile
from tercet.data_modules.memory import affordable_rows
from tercet.data_modules.sample import sample_of_folds
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array

MIN_ROWS = 10
MAX_NUMBERS = 32  # that take part, of a wide table
SCREENED_ROWS = 10_000
MAX_OUTPUTS = 32
# The fit holds about so many bytes for each row, and for each of its cells.
ROW_BYTES, COLUMN_BYTES, OUTPUT_BYTES, TEXT_BYTES = 100, 50, 12, 2000
MAX_TUNING_ROWS, MAX_TUNING_OUTPUTS = 100_000, 5
# An effect is kept if it lowers the out-of-fold squared error by so many noise variances.
LEAST_GAIN = 4.0


class FittedTerm(NamedTuple):
    term: Term  # without its coefficients
    by_fold: Array  # (coefficients, folds, outputs), each from the rows outside the fold
    out_of_fold: Array  # its effect in the fitted rows


def regression_targets(y: Array, n_classes: int, weight: Array) -> Array:
    """(rows, outputs), centred and of variance 1. Very many classes share outputs, each class by a random code."""
    targets = y[:, None]
    if n_classes > 2:
        targets = class_codes(n_classes)[y.astype(np.intp)]
    targets = targets - np.average(targets, axis=0, weights=weight)
    return np.asarray(targets / (np.sqrt(np.average(targets**2, axis=0, weights=weight).mean()) or 1), np.float32)


def class_codes(n_classes: int) -> Array:
    if n_classes <= MAX_OUTPUTS:
        return np.eye(n_classes, dtype=np.float32)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(n_classes, MAX_OUTPUTS)))[0].astype(np.float32)


def fit_effects(
    dataset: Dataset, profile: Profile, categories: Mapping[str, Levels], rows: Array, n_folds: int
) -> tuple[Effects, Array] | None:
    """The feature, and its out-of-fold values in these rows. None if no effect is better than chance."""
    if len(rows) < MIN_ROWS or not (folds := dataset.splitter.inner_folds(rows, n_folds)).any():
        return None
    chosen = sample_of_folds(folds, affordable_effect_rows(dataset, profile), 0)
    weight = dataset.weight if dataset.target.classes else dataset.loss_weight
    weight = np.ones(len(chosen)) if weight is None else weight[rows[chosen]]
    weight = np.maximum(weight / weight.mean(), 1e-6).astype(np.float32)
    targets = regression_targets(dataset.training_targets(rows[chosen]), len(dataset.target.classes), weight)
    columns = dataset.gather(rows[chosen], _offered_columns(dataset, profile, rows[chosen], targets))
    offer = offer_of(columns, categories, profile.dates)
    if not (offer.has_terms and (found := _fit(offer, targets, weight, folds[chosen]))):
        return None
    effects = Effects(tuple(replace(term, coefficients=by_fold.mean(axis=1)) for term, by_fold, _ in found))
    values = np.zeros((len(rows), len(effects.names)), np.float32)
    if len(chosen) < len(rows):
        _write_out_of_fold(dataset, found, rows, folds, values)
    else:
        for term, _, out_of_fold in found:
            effects.add(values, term.name, out_of_fold)
    return effects, values


def affordable_effect_rows(dataset: Dataset, profile: Profile) -> int:
    n_texts = sum(dataset.roles[name] == "text" for name in dataset.inputs)
    n_columns = len(dataset.inputs) - max(len(profile.numbers) - MAX_NUMBERS, 0)
    n_outputs = min(dataset.target.d_out, MAX_OUTPUTS)
    row_bytes = ROW_BYTES + n_columns * (COLUMN_BYTES + OUTPUT_BYTES * n_outputs) + n_texts * TEXT_BYTES
    return affordable_rows(row_bytes, dataset.memory_limit)


def _write_out_of_fold(dataset: Dataset, found: list[FittedTerm], rows: Array, folds: Array, out: Array) -> None:
    """For all the rows, if only a sample was fitted."""
    by_fold = [
        Effects(tuple(replace(fitted.term, coefficients=fitted.by_fold[:, fold]) for fitted in found))
        for fold in range(folds.max() + 1)
    ]

    def write(block: Block) -> None:
        places = np.searchsorted(rows, block.rows)
        for fold, effects in enumerate(by_fold):
            if len(held := np.flatnonzero(folds[places] == fold)):
                values = np.empty((len(held), out.shape[1]))
                effects.write(values, *(block.columns[name][held] for name in effects.columns))
                out[places[held]] = values

    wanted = np.zeros(len(dataset.part), dtype=bool)
    wanted[rows] = True
    list(dataset.scan(wanted, write, by_fold[0].columns, out.shape[1]))


def _offered_columns(dataset: Dataset, profile: Profile, rows: Array, targets: Array) -> list[str]:
    """Of many numbers, those that agree best with the target in some of the rows."""
    names = [name for name in dataset.inputs if not profile.is_constant(name)]
    if len(numbers := [name for name in names if name in profile.numbers]) <= MAX_NUMBERS:
        return names
    some = slice(None, None, -(-len(rows) // SCREENED_ROWS))
    sample = dataset.gather(rows[some], numbers)
    relevance = {name: agreement(bins_of(np.asarray(values)), targets[some]) for name, values in sample.items()}
    weakest = set(sorted(numbers, key=lambda name: -relevance[name])[MAX_NUMBERS:])
    return [name for name in names if name not in weakest]


def _fit(offer: Offer, targets: Array, weight: Array, folds: Array) -> list[FittedTerm]:
    """The terms that are better than chance."""
    candidates = list(offer.candidates)
    penalties = _starting_penalties(candidates)
    rows = slice(None, None, -(-len(targets) // MAX_TUNING_ROWS))
    leading = targets[rows][:, np.argsort(-targets.var(axis=0), kind="stable")[:MAX_TUNING_OUTPUTS]]
    penalties, residuals = tune_penalties(_design(candidates, rows), leading, weight[rows], penalties)
    if extra := list(screened_candidates(offer, residuals, rows)):
        candidates += extra
        penalties = np.append(penalties, _starting_penalties(extra))
        penalties, _ = tune_penalties(_design(candidates, rows), leading, weight[rows], penalties)
    if not any(candidate.term for candidate in candidates):
        return []
    penalties *= np.array([candidate.caution for candidate in candidates for _ in range(_n_groups(candidate))])
    coefficients = solve_folds(_design(candidates, slice(None, None, 1)), targets, weight, penalties, folds)
    by_candidate = np.split(coefficients, np.cumsum([candidate.rows.shape[1] for candidate in candidates])[:-1])

    errors, found = targets.copy(), list[FittedTerm]()
    for candidate, by_fold in zip(candidates, by_candidate, strict=True):
        out_of_fold = np.empty_like(targets)
        for fold in range(by_fold.shape[1]):
            out_of_fold[folds == fold] = candidate.rows[folds == fold] @ by_fold[:, fold]
        errors -= out_of_fold
        if candidate.term:
            found.append(FittedTerm(candidate.term, by_fold, out_of_fold))

    def squared(errors: Array) -> float:
        return float(weight @ np.square(errors - errors.mean(axis=0), dtype=np.float64).sum(axis=1))

    enough = squared(errors) * (1 + LEAST_GAIN / errors.size)
    return [fitted for fitted in found if squared(errors + fitted.out_of_fold) > enough]


def _starting_penalties(candidates: Sequence[Candidate]) -> Array:
    return np.array([candidate.penalty for candidate in candidates for _ in range(_n_groups(candidate))])


def _n_groups(candidate: Candidate) -> int:
    return int(candidate.groups.max(initial=0)) + 1


def _design(candidates: Sequence[Candidate], rows: slice) -> Design:
    firsts = np.cumsum([0, *map(_n_groups, candidates)])
    return Design(
        sparse.hstack([candidate.rows[rows] if rows.step > 1 else candidate.rows for candidate in candidates], "csr"),
        sparse.block_diag([candidate.spread for candidate in candidates], "csr"),
        np.concatenate([first + candidate.groups for first, candidate in zip(firsts, candidates, strict=False)]),
    )
