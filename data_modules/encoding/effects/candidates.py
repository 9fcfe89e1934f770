"""The terms that a table offers the regression, each with its sparse matrix of the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from tercet.data_modules.columns.levels import as_labels
from tercet.data_modules.columns.roles import count_words
from tercet.data_modules.encoding.dates import COUNTS, date_part
from tercet.data_modules.encoding.effects.terms import Factor, LevelTerm, NumberLevels, Term, WordTerm, cell_keys
from tercet.data_modules.encoding.features import Levels
from tercet.data_modules.encoding.profile import DateProfile
from tercet.data_modules.encoding.words import fit_vocabulary
from tercet.data_modules.lookup import find_sorted, one_hot
from tercet.data_modules.table import Array, Labels, Values, distinct_texts

# With more levels than this, a column or a pair gets an effect. Networks and trees learn fewer by themselves.
MANY_LEVELS = 20
MIN_CODES = 100  # distinct values, for a number to be tried as a code
N_BINS, GLANCED_ROWS = 32, 1000
LEAST_SHARED_WORDS = 0.3  # in the average level of a category, for its words to be tried
MAX_VOCABULARY_TEXTS = 100_000
LEVEL_PENALTY, WORD_PENALTY = 10.0, 1.0
# Words are far from the independent normal effects that tuning assumes, and predict better with larger penalties.
WORD_CAUTION = 2.5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `term` without its coefficients. One that is None only keeps the others from taking its credit."""

    term: Term | None
    rows: Any  # sparse
    spread: Any  # as in `Design`
    groups: Array  # of its coefficients, from 0
    penalty: float  # where the tuning starts
    caution: float = 1.0  # the tuned penalties are multiplied by it


@dataclass(frozen=True, eq=False)
class Coded:
    """A factor with its code in each training row."""

    factor: Factor
    codes: Array


@dataclass(frozen=True)
class Offer:
    candidates: list[Candidate]  # that always take part
    possible_codes: list[Coded]  # numbers with many repeated whole values
    factors: list[Coded]  # that may form pairs

    @property
    def has_terms(self) -> bool:
        return any(candidate.term for candidate in self.candidates) or bool(self.possible_codes)


def offer_of(
    columns: Mapping[str, Values], categories: Mapping[str, Levels], dates: Mapping[str, DateProfile]
) -> Offer:
    """A column of labels that is not among the `categories` is free text."""
    offer = Offer([], [], [])
    if all(_needs_no_effect(values, categories.get(name)) for name, values in columns.items()):
        return offer  # without binning every number
    for name, values in columns.items():
        if levels := categories.get(name):
            factors = [Coded(levels, levels.codes(values))]
            offer.candidates.extend(word_candidates(name, values) if _has_telling_words(levels) else ())
        elif isinstance(values, Labels):
            factors = []
            offer.candidates.extend(word_candidates(name, values))
        elif name in dates:
            skipped = () if dates[name].shows_weekdays else ("weekday", "day_of_month")
            factors = _number_factors(name, values, [part for part in COUNTS if part not in skipped])
        else:
            factors = [] if _is_measurement(values) else _number_factors(name, values, [None])
            if not factors or factors[0].factor.n_codes > MANY_LEVELS:
                offer.candidates.append(_cell_candidate(bins_of(values))[1])
                if factors and not np.nansum(values % 1):
                    (offer.possible_codes if factors[0].factor.n_codes > MIN_CODES else offer.factors).extend(factors)
                continue
        offer.candidates.extend(map(level_candidate, factors))
        offer.factors.extend(factors)
    return offer


def _needs_no_effect(values: Values, levels: Levels | None) -> bool:
    return levels.n_codes <= MANY_LEVELS if levels else _is_measurement(values)


def _is_measurement(values: Values) -> bool:
    """Whether its first rows show that it is a number with fractions and many values."""
    if isinstance(values, Labels) or values.dtype.kind != "f":
        return False
    leading = values[:GLANCED_ROWS]
    return bool(np.nansum(leading % 1)) and len(np.unique(leading[~np.isnan(leading)])) > MANY_LEVELS


def _number_factors(name: str, values: Array, parts: Sequence[str | None]) -> list[Coded]:
    """Of the number, or of each part of the date, whose values repeat and tell more than the parts before."""
    found: list[Coded] = []
    for part in parts:
        numbers = date_part(values, part) if part else values
        factor = NumberLevels(name, part, np.unique(numbers[~np.isnan(numbers)]))
        if 1 < factor.n_codes <= 0.8 * len(values) and all(factor.n_codes != other.factor.n_codes for other in found):
            found.append(Coded(factor, find_sorted(factor.values, numbers)))
    return found


def level_candidate(*coded: Coded) -> Candidate:
    factors = tuple(one.factor for one in coded)
    cells, candidate = _cell_candidate(cell_keys(factors, [one.codes for one in coded]))
    if len(cells) <= MANY_LEVELS:
        return candidate
    name = " × ".join(dict.fromkeys(map(_effect_name, factors)))
    return replace(candidate, term=LevelTerm(name, factors, cells, np.zeros(0)))


def bins_of(values: Array) -> Array:
    """By the quantiles. Missing values sort into a bin of their own."""
    edges = np.append(np.sort(values)[:: -(-len(values) // N_BINS)], np.nan)
    return np.searchsorted(np.unique(edges), values, side="right")


def word_candidates(name: str, values: Values) -> list[Candidate]:
    """One, or none if no term repeats. Each term is weighted by its inverse document frequency."""
    texts, codes = distinct_texts(as_labels(values))
    vocabulary = fit_vocabulary(texts[:: -(-len(texts) // MAX_VOCABULARY_TEXTS) or 1])
    if not vocabulary.n_terms:
        return []
    terms, n_words, n_terms = vocabulary.terms_of([*texts, ""], np.float32), len(vocabulary.words), vocabulary.n_terms
    runs = vocabulary.runs_of_known_words()
    spread = sparse.eye_array(n_terms) + sparse.vstack([runs, sparse.csr_array((n_terms - n_words, n_terms))])
    n_texts = (spread != 0).T @ np.bincount(terms.indices, minlength=n_terms)
    rarity = 1 + np.log(np.maximum((1 + len(texts)) / (1 + n_texts), 1))
    spread = (spread * (rarity / rarity.mean())).astype(np.float32).tocsr()
    groups = np.repeat([0, 1, 2], [n_words, len(vocabulary.pairs), len(vocabulary.runs)])
    return [
        Candidate(
            WordTerm(name, name, vocabulary, np.zeros(0)), terms[codes], spread, groups, WORD_PENALTY, WORD_CAUTION
        )
    ]


def _has_telling_words(levels: Levels) -> bool:
    """Job titles and product names do, and codes do not."""
    return len(levels.known) > MANY_LEVELS and bool(count_words(levels.known)[1].mean() > LEAST_SHARED_WORDS)


def _effect_name(factor: Factor) -> str:
    """Terms of one name add up to one input. A date has two: what is particular to the day, and what comes again."""
    part = factor.part if isinstance(factor, NumberLevels) else None
    return f"{factor.column}:cycles" if part and COUNTS[part].cycle else factor.column


def _cell_candidate(keys: Array) -> tuple[Array, Candidate]:
    """The distinct keys, and a candidate of their indicators. A key of -1 has none."""
    cells = np.unique(keys[keys >= 0])
    rows = one_hot(find_sorted(cells, keys), len(cells))
    spread = sparse.eye_array(len(cells), dtype=np.float32, format="csr")
    return cells, Candidate(None, rows, spread, np.zeros(len(cells), np.intp), LEVEL_PENALTY)
