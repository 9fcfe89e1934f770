"""Text in a graph: the counterpart of `data_modules.encoding.words`. It needs ONNX Runtime's own Tokenizer."""

from collections.abc import Sequence

import numpy as np

from tercet.data_modules.encoding.effects.terms import WordTerm
from tercet.data_modules.encoding.words import IDEOGRAPHS, MAX_WORD_LENGTH, RUN_LENGTHS, Vocabulary
from tercet.export.graph import RUNTIME, STRING, Tensor

# Any one character that is no space, or a longer run of letters. The Tokenizer takes the longest match.
WORD = rf"(?:[^\PL{IDEOGRAPHS}]|[^\PN{IDEOGRAPHS}]|[\pM'’])+|[^\pZ\t-\r\x1c-\x1f\x85]"
FAR = 2**32  # above the number of any word


def word_flags(texts: Tensor, words: Sequence[str]) -> Tensor:
    places = _places(_tokens(texts.lowered(), WORD), words)
    return places.with_axis().op("Equal", np.arange(len(words))).as_double().op("ReduceSum", [1], keepdims=0).op("Sign")


def run_flags(texts: Tensor, runs: Sequence[str]) -> Tensor:
    """Runs hold only letters, so each is its own pattern."""
    lowered = texts.lowered()
    first_matches = [_tokens(lowered, f"(?i){run}").columns(0, 1) for run in runs]
    return texts.graph.op("Concat", *first_matches, axis=1).look_up([""], [0], 1).as_double()


def word_effect(texts: Tensor, term: WordTerm) -> Tensor:
    """(rows, outputs)"""
    vocabulary, n_words = term.vocabulary, len(term.vocabulary.words)
    coefficients = np.pad(term.coefficients, ((0, 1), (0, 0)))  # the last row is for no term
    words = _tokens(texts.lowered(), WORD)
    distinct, _, inverse = words.op("Reshape", [-1]).unique(3)
    inverse = inverse.op("Reshape", words.op("Shape"))
    known = inverse.pick(_places(distinct, vocabulary.words))
    is_known = known.op("GreaterOrEqual", 0)

    runs = texts.graph.op("Concat", *_run_terms(distinct, vocabulary), axis=1)
    run_weights = _once_each(runs)
    by_runs = _weighted_sum(runs.pick(coefficients).as_double(), run_weights) / _root_of_count(run_weights)
    word_values = is_known.with_axis().where(known.pick(coefficients).as_double(), inverse.pick(by_runs))
    is_word = words.look_up([""], [0], 1).op("Equal", 1)
    word_weights = _once_each(is_word.where(is_known.where(known, inverse + FAR // 2), -1))

    first, second = known.columns(0, -1), known.columns(1, FAR)
    keys = first.op("Min", second).op("Less", 0).where(-1, first * n_words + second)
    pairs = keys.look_up(vocabulary.pairs.tolist(), range(n_words, n_words + len(vocabulary.pairs)), -1)
    by_pairs = _weighted_sum(pairs.pick(coefficients).as_double(), _once_each(pairs))
    return (_weighted_sum(word_values, word_weights) + by_pairs) / _root_of_count(word_weights)


def _tokens(texts: Tensor, pattern: str) -> Tensor:
    """(texts, most tokens + 2), filled up with empty strings."""
    tokens = texts.op("Tokenizer", domain=RUNTIME, tokenexp=pattern, mark=0, mincharnum=1, pad_value="")
    texts.graph.declare(tokens, STRING, 2)
    return tokens.op("Concat", texts.repeated(np.array(["", ""], object)), axis=1)


def _places(lowered: Tensor, known: Sequence[str]) -> Tensor:
    """-1 for an unknown one. Only ASCII was lowered, so the other usual spellings are listed."""
    spellings = {
        spelling.encode().lower(): place
        for place, word in enumerate(known)
        for spelling in (word.upper(), word.title(), word.capitalize(), word)
        if spelling.lower() == word
    }
    return lowered.look_up(list(spellings), list(spellings.values()), -1)


def _run_terms(words: Tensor, vocabulary: Vocabulary) -> list[Tensor]:
    """For each length, (words, places): the term of the run that starts there, or -1."""
    alphabet = sorted({" ", *"".join(vocabulary.runs)})
    space, base = alphabet.index(" "), len(alphabet) + 1
    # Empty strings, which fill up the rows, count as spaces. An unknown letter is the digit 0.
    letters = _places(_tokens(words, "."), [letter.strip() for letter in alphabet]) + 1
    digits = words.repeated([space + 1]).op("Concat", letters, words.repeated([space + 1]), axis=1)
    digits, first_run = digits.columns(0, MAX_WORD_LENGTH), vocabulary.n_terms - len(vocabulary.runs)
    digit_of = {letter: place + 1 for place, letter in enumerate(alphabet)}
    terms = []
    for length in RUN_LENGTHS:
        keys = digits.columns(length - 1, FAR) * base ** (length - 1)
        for place in range(length - 1):
            keys += digits.columns(place, place + 1 - length) * base**place
        known = {
            sum(digit_of[letter] * base**place for place, letter in enumerate(run)): term
            for term, run in enumerate(vocabulary.runs, first_run)
            if len(run) == length
        }
        terms.append(keys.look_up(list(known), list(known.values()), -1))
    return terms


def _once_each(terms: Tensor) -> Tensor:
    """Weights that add up to 1 for each distinct term of a row, and are 0 at -1."""
    rows = terms.graph.op("Range", 0, terms.op("Shape", end=1).op("Squeeze"), 1).with_axis()
    _, _, inverse, counts = (rows * FAR + terms).op("Reshape", [-1]).unique(4)
    counts = inverse.pick(counts).op("Reshape", terms.op("Shape")).as_double()
    return terms.op("GreaterOrEqual", 0).as_double() / counts


def _weighted_sum(values: Tensor, weights: Tensor) -> Tensor:
    """Of values (rows, places, outputs), over their places."""
    return (values * weights.with_axis()).op("ReduceSum", [1], keepdims=0)


def _root_of_count(weights: Tensor) -> Tensor:
    return weights.op("ReduceSum", [1]).op("Max", 1.0).op("Sqrt")
