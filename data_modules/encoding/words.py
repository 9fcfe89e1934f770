"""Splits texts into words, and looks up their terms: words, pairs of words, and runs of letters within a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.lookup import find_sorted, indicators
from tercet.data_modules.table import Array

# Signs, and the characters of Chinese and Japanese, are each a word of their own.
IDEOGRAPHS = r"\p{Han}\p{Hiragana}\p{Katakana}"
STANDS_ALONE = rf"[^\pL\pN\pM\s'’]|[{IDEOGRAPHS}]"
RUN_LENGTHS = (3, 4)
MAX_WORD_LENGTH = 200  # letters beyond it give no runs. In scripts such as Thai, a whole phrase is one word.
MIN_TEXTS = 2  # that a term must stand in
MAX_WORDS, MAX_PAIRS, MAX_RUNS = 100_000, 200_000, 100_000
TEXTS_AT_ONCE = 20_000
PHRASE_LENGTH = 12  # words that are longer on average are phrases of a script without spaces


@dataclass(frozen=True)
class Words:
    """The words of several texts, one after another."""

    distinct: Any  # an Arrow array of strings
    codes: Array  # each word's place in `distinct`
    texts: Array  # the text that each word stands in

    @property
    def n_texts_by_word(self) -> Array:
        return _count_texts(self.codes, self.texts, len(self.distinct))


def _lowered(texts: Sequence[str]) -> Any:
    return pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFC"))


def split_words(texts: Sequence[str]) -> Words:
    spaced = pc.replace_substring_regex(_lowered(texts), f"({STANDS_ALONE})", r" \1 ")
    trimmed = pc.utf8_trim_whitespace(spaced)
    lists = pc.utf8_split_whitespace(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
    words = pc.list_flatten(lists).dictionary_encode()
    return Words(words.dictionary, words.indices.to_numpy(), pc.list_parent_indices(lists).to_numpy())


def letter_runs(words: Any) -> Words:
    """The character n-grams of each word, with a space on either side of it. Here the words are the texts."""
    padded = pc.replace_substring_regex(words, "^(.*)$", r" \1 ")
    lengths, runs, places = pc.utf8_length(padded).to_numpy(), [padded[:0]], [np.zeros(0, np.intp)]
    for length in RUN_LENGTHS:
        for start in range(min(lengths.max(initial=0), MAX_WORD_LENGTH) - length + 1):
            places.append(np.flatnonzero(lengths >= start + length))
            runs.append(pc.utf8_slice_codeunits(padded.take(places[-1]), start, start + length))
    encoded = pa.concat_arrays(runs).dictionary_encode()
    return Words(encoded.dictionary, encoded.indices.to_numpy(), np.concatenate(places))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Terms are numbered: the words, then the pairs, then the runs."""

    words: tuple[str, ...]
    pairs: Array  # first word · number of words + second word, in order
    runs: tuple[str, ...]

    @property
    def n_terms(self) -> int:
        return len(self.words) + len(self.pairs) + len(self.runs)

    @cached_property
    def _arrow(self) -> tuple[Any, Any]:
        return pa.array(self.words, pa.large_string()), pa.array(self.runs, pa.large_string())

    def phrase(self, term: int) -> str:
        """The text of a word or a pair."""
        if term < len(self.words):
            return self.words[term]
        return " ".join(self.words[word] for word in divmod(int(self.pairs[term - len(self.words)]), len(self.words)))

    def runs_of(self, words: Any) -> Any:
        """A sparse (words, terms) matrix of each word's known runs, in rows of length 1."""
        runs = letter_runs(words)
        known = _places(runs.distinct, self._arrow[1])[runs.codes]
        first = self.n_terms - len(self.runs)
        present = indicators(runs.texts[known >= 0], first + known[known >= 0], (len(words), self.n_terms))
        return _divided(present, np.diff(present.indptr))

    def runs_of_known_words(self) -> Any:
        return self.runs_of(self._arrow[0])

    def terms_of(self, texts: Sequence[str], dtype: type = np.float64) -> Any:
        """A sparse (texts, terms) matrix. In a text of n distinct words, each word and pair counts 1/√n.

        A known word counts as itself, and any other as its runs.
        """
        from scipy import sparse

        starts = range(0, max(len(texts), 1), TEXTS_AT_ONCE)
        return sparse.vstack(
            [self._terms_of(texts[start : start + TEXTS_AT_ONCE]).astype(dtype) for start in starts], "csr"
        )

    def _terms_of(self, texts: Sequence[str]) -> Any:
        from scipy import sparse

        found = split_words(texts)
        known = _places(found.distinct, self._arrow[0])
        unknown = np.flatnonzero(known < 0)
        keys, pair_texts = _pair_keys(known[found.codes], found.texts, len(self.words))
        pairs = find_sorted(self.pairs, keys)
        # Unknown words first get columns of their own, after all terms.
        known[unknown] = self.n_terms + np.arange(len(unknown))
        rows = np.concatenate([found.texts, pair_texts[pairs >= 0]])
        columns = np.concatenate([known[found.codes], len(self.words) + pairs[pairs >= 0]])
        present = indicators(rows, columns, (len(texts), self.n_terms + len(unknown)))
        present = _divided(present, np.diff(indicators(found.texts, found.codes, (len(texts), len(known))).indptr))
        runs = self.runs_of(found.distinct.take(unknown))
        return present @ sparse.vstack([sparse.eye_array(self.n_terms), runs], "csr")


def fit_vocabulary(texts: Sequence[str]) -> Vocabulary:
    found = split_words(texts)
    n_texts = found.n_texts_by_word
    words = found.distinct.take(_most_common(n_texts, MAX_WORDS))
    keys, pair_texts = _pair_keys(_places(found.distinct, words)[found.codes], found.texts, len(words))
    pairs, codes = np.unique(keys, return_inverse=True)
    pairs = pairs[_most_common(_count_texts(codes, pair_texts, len(pairs)), MAX_PAIRS)]
    runs = letter_runs(found.distinct)
    common_runs = runs.distinct.take(_most_common(runs.n_texts_by_word, MAX_RUNS))
    return Vocabulary(tuple(words.to_pylist()), pairs, tuple(common_runs.to_pylist()))


def common_words(texts: Sequence[str], limit: int) -> tuple[str, ...]:
    """The words of letters that stand in the most texts, but not in all. None if the texts have only phrases."""
    found = split_words(texts)
    if pc.utf8_length(found.distinct).to_numpy()[found.codes].sum() > PHRASE_LENGTH * len(found.codes):
        return ()
    n_texts = found.n_texts_by_word
    telling = np.asarray(pc.match_substring_regex(found.distinct, r"\pL")) & (n_texts < len(texts))
    return tuple(sorted(found.distinct.take(_most_common(n_texts * telling, limit)).to_pylist()))


def common_runs(texts: Sequence[str], limit: int) -> tuple[str, ...]:
    """The runs of letters that stand in the most texts, but not in all. Of those that always come together, one."""
    texts = texts[:: len(texts) // TEXTS_AT_ONCE + 1]
    runs = letter_runs(_lowered(texts))
    present = indicators(runs.codes, runs.texts, (len(runs.distinct), len(texts)))
    n_texts = np.diff(present.indptr)
    telling = np.asarray(pc.match_substring_regex(runs.distinct, r"^\pL[\pL\pM]+$")) & (n_texts < len(texts))
    candidates = np.flatnonzero(telling)[::-1]  # the longer ones first
    fingerprints = present[candidates] @ np.random.default_rng(0).random(len(texts))
    candidates = candidates[np.unique(fingerprints, return_index=True)[1]]
    return tuple(sorted(runs.distinct.take(candidates[_most_common(n_texts[candidates], limit)]).to_pylist()))


def has_runs(texts: Sequence[str], runs: Sequence[str]) -> Array:
    """A (texts, runs) mask."""
    lowered = _lowered(texts)
    return np.column_stack([pc.match_substring(lowered, run) for run in runs])


def has_words(texts: Sequence[str], words: Sequence[str]) -> Array:
    """A (texts, words) mask."""
    found = split_words(texts)
    places = _places(found.distinct, pa.array(words, pa.large_string()))[found.codes]
    present = np.zeros((len(texts), len(words)), dtype=bool)
    present[found.texts[places >= 0], places[places >= 0]] = True
    return present


def _places(strings: Any, known: Any) -> Array:
    return np.array(pc.index_in(strings, known).fill_null(-1), dtype=np.int64)


def _pair_keys(words: Array, texts: Array, n_words: int) -> tuple[Array, Array]:
    """The key of each two known words that follow one another, and their text."""
    first = np.flatnonzero((texts[:-1] == texts[1:]) & (words[:-1] >= 0) & (words[1:] >= 0))
    return words[first] * n_words + words[first + 1], texts[first]


def _count_texts(codes: Array, texts: Array, n_codes: int) -> Array:
    present = indicators(texts, codes, (texts.max(initial=0) + 1, n_codes))
    return np.bincount(present.indices, minlength=n_codes)


def _most_common(counts: Array, limit: int) -> Array:
    order = np.argsort(-counts, kind="stable")[:limit]
    return np.sort(order[counts[order] >= MIN_TEXTS])


def _divided(marked: Any, counts: Array) -> Any:
    """Each row by the root of its count."""
    marked.data = np.repeat(1 / np.sqrt(np.maximum(counts, 1)), np.diff(marked.indptr))
    return marked
