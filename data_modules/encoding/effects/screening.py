"""Finds the pairs of columns, and the numbers that are really codes, that explain what the other terms leave."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from tercet.data_modules.encoding.effects.candidates import MANY_LEVELS, Candidate, Coded, Offer, level_candidate
from tercet.data_modules.encoding.effects.terms import cell_keys
from tercet.data_modules.table import Array

MAX_PAIRED_FACTORS = 24
MAX_EXTRA_TERMS, N_RESCREENED = 8, 32
LEAST_EVIDENCE = 4.5  # standard deviations above chance
PRIOR_ROWS = 5  # a cell's mean is shrunk as if so many further rows had none of it


def screened_candidates(offer: Offer, residuals: Array, rows: slice) -> Iterator[Candidate]:
    """The single factors, and the pairs, whose `rows` agree in their residuals far more than by chance."""
    residuals = residuals.astype(np.float64)

    def cells_of(coded: tuple[Coded, ...]) -> Array:
        keys = cell_keys(tuple(one.factor for one in coded), [one.codes[rows] for one in coded])
        return keys % (4 * len(keys) + 1)  # a few cells collide, which is cheaper than sorting them

    paired = sorted(offer.factors, key=lambda one: -one.factor.n_codes)[:MAX_PAIRED_FACTORS]
    options = [(one,) for one in offer.possible_codes] + [
        (first, second)
        for first, second in combinations(paired, 2)
        if first.factor.n_codes * second.factor.n_codes > 2 * MANY_LEVELS
    ]
    for _ in range(MAX_EXTRA_TERMS):
        evidence = {option: agreement(cells_of(option), residuals) for option in options}
        options = sorted((one for one in options if evidence[one] > LEAST_EVIDENCE), key=evidence.__getitem__)
        if not options:
            return
        best, options = options[-1], options[-N_RESCREENED:-1]
        yield level_candidate(*best)
        cells = cells_of(best)
        shrunk = np.column_stack([np.bincount(cells, column) for column in residuals.T])
        residuals = residuals - shrunk[cells] / (np.bincount(cells)[cells, None] + PRIOR_ROWS)


def agreement(cells: Array, residuals: Array) -> float:
    """The sum of products of residuals that share a cell, in standard deviations of what chance gives."""
    counts = np.bincount(cells)
    shared = np.flatnonzero(counts > 1)
    shrink, products, variance = 1 / (counts[shared] + PRIOR_ROWS), 0.0, 0.0
    for column in residuals.T:
        square = column * column
        sums, squares, fourths = (np.bincount(cells, power)[shared] for power in (column, square, square * square))
        products += float(shrink @ (sums**2 - squares))
        variance += float(2 * shrink**2 @ (squares**2 - fourths))
    return float(products / np.sqrt(variance)) if variance > 0 else 0.0
