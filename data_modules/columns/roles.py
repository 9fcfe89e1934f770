"""What each column is for: a number, a category, free text, a date, an id or a constant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from tercet.data_modules.columns.levels import as_labels, count_spellings, merge_spellings
from tercet.data_modules.table import Array, Labels, Table, Values, leading_rows

ROLE_OF_KIND = {"number": "numeric", "text": "categorical", "date": "date"}
SAMPLE_ROWS = 50_000
# A column is an id when at least this share of its values are distinct. A handful of rows cannot show that.
ID_SHARE = 0.95
MIN_ID_ROWS = 10
MAX_LEVELS = 1_000_000
# An id that repeats has so many values, each in so many rows on average. Without a telling name, more is asked of it.
MIN_IDS, MIN_REPEATS = 10, 1.3
MIN_UNNAMED_IDS, MAX_ID_ROWS = 50, 30
# Sentences are text where at least this share of them are distinct.
SENTENCE_WORDS, TEXT_SHARE = 6, 0.3
# Distinct short strings are text, and not ids, if they have so many words in common with others.
SHARED_WORDS = 1.5
FREQUENT = 20  # texts. One word that stands in so many, such as a brand, is enough.
MAX_TEXTS, MAX_LETTERS = 2000, 300  # that are looked at

_BETWEEN_ITEMS = re.compile(r"[\s,;|]+")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_CODE_OR_ADDRESS = re.compile(r"\d|@|://")
_ID_NAME = re.compile(r"(?i:(?<![a-z])(?:id|uuid|guid))$|[a-z](?:ID|Id)$|^(?i:id)[ _.]|번호$")
_SUBJECT_NAME = re.compile(
    r"(?i)(?:patient|subject|participant|person|customer|client|user|student|household)"
    r"(?:[ _.]?(?:id|no|nr|number|code))?"
)
_ROW_NUMBER_NAME = re.compile(
    r"(?i)unnamed: \d+|_*(?:index|idx|ind)(?:_level_\d+)?_*|row[ _.]?(?:names?|num(?:ber)?|no|nr)?|#|순번|연번"
    r"|(?:(?:s|sl|sr|serial|record|obs|case)[ _.]*)?(?:no|nr|num|number)\.?|obs|record|serial"
)
# What pandas and R call a saved index. Unlike `index` or `number`, these never name a measurement.
_SAVED_INDEX_NAME = re.compile(r"(?i)unnamed: \d+|_*index_level_\d+_*|row[ _.]?names?")


def decide_roles(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Roles from the columns' kinds, names and leading rows. Only all rows can show a constant."""
    roles = {name: ROLE_OF_KIND[table.types[name].kind] for name in names}
    first = next(iter(table.types))
    # Without a header, only the first of several columns may be the row number.
    unnamed = first if first == "0" and len(table.types) > 2 else None
    doubtful = [
        name
        for name, role in roles.items()
        if role == "categorical"
        or (role == "numeric" and (name == unnamed or _ID_NAME.search(name) or _ROW_NUMBER_NAME.fullmatch(name)))
    ]
    for name, values in leading_rows(table, doubtful, SAMPLE_ROWS).items():
        roles[name] = _role(name, values, table.n_rows)
    return roles


def find_repeating_id(table: Table, roles: Mapping[str, str]) -> str | None:
    """The column with the most values of those that name a patient, a customer or the like, each in several rows.

    It counts even if it is dropped, because the other columns may still tell who a row is about.
    """
    named = [name for name in roles if _ID_NAME.search(name) or _SUBJECT_NAME.fullmatch(name)]
    names = [
        name
        for name, role in roles.items()
        if role == "categorical"
        or (name in named and role in ("numeric", "dropped") and table.types[name].kind != "date")
    ]
    found = {}
    for name, values in leading_rows(table, names, SAMPLE_ROWS).items():
        if isinstance(values, Labels) or not np.nansum(values % 1):
            counts = count_spellings(as_labels(values))
            n_rows = counts.total() / max(len(counts), 1)
            is_id = (
                len(counts) >= MIN_IDS if name in named else len(counts) >= MIN_UNNAMED_IDS and n_rows <= MAX_ID_ROWS
            )
            if is_id and n_rows >= MIN_REPEATS:
                found[name] = (name in named, len(counts))
    return max(found, key=found.__getitem__, default=None)


def count_words(texts: Sequence[str]) -> tuple[Array, Array]:
    """For a sample of the texts: how many words each has, and how many that some of the others, but not all, share.

    A code such as `AB-123`, or an address such as `a@b.org`, is not taken apart into words.
    """
    found = [_words(text[:MAX_LETTERS].casefold()) for text in texts[:: len(texts) // MAX_TEXTS + 1]]
    n_texts = Counter(word for words in found for word in words)
    credits = {word: SHARED_WORDS if n >= FREQUENT else 1 for word, n in n_texts.items() if 1 < n < 0.9 * len(found)}
    shared = [sum(size * credits.get(word, 0) for word, size in words.items()) for words in found]
    return np.array([sum(words.values()) for words in found]), np.array(shared)


def _words(text: str) -> dict[str, float]:
    """With what each counts for. Emojis and scripts without letter case, which may lack spaces, count in pairs."""
    caseless = [] if text.isascii() else [sign for sign in text if unicodedata.category(sign) in ("Lo", "So")]
    words = {first + second: 0.5 for first, second in pairwise(caseless)}
    for item in _BETWEEN_ITEMS.split(text):
        if not _CODE_OR_ADDRESS.search(item):
            cased = [word for word in _WORD.findall(item) if word != word.upper()]
            words |= {word: 1.0 if len(word) > 2 else 0.5 for word in cased}  # two letters may be part of a code
        elif item.isalnum() and not item.isdecimal():  # such as 64gb
            words[item] = 0.5
    return words


def _repeat_later(leading: Array, n_rows: int) -> bool:
    """Whether values that seldom repeat in the leading rows will do so in all rows, as a million customers do."""
    first, second = np.array_split(leading, 2)
    # Two random draws from L levels have about len(first) · len(second) / L in common.
    n_levels = len(first) * len(second) / max(len(np.intersect1d(first, second)), 1e-9)
    return n_rows > SAMPLE_ROWS and n_levels < min(2 * MAX_LEVELS, 5 * n_rows)


def _role_of_strings(values: Labels, n_rows: int) -> str:
    counts = merge_spellings(count_spellings(values))
    if counts.total() < MIN_ID_ROWS or len(counts) < TEXT_SHARE * counts.total():
        return "categorical"
    n_words, n_shared = map(np.median, count_words(list(counts)))
    if n_words >= SENTENCE_WORDS and len(counts) >= MIN_ID_ROWS:
        return "text"
    if len(counts) < ID_SHARE * counts.total() or _repeat_later(values.codes[values.codes >= 0], n_rows):
        return "categorical"
    return "text" if n_shared >= SHARED_WORDS else "id"


def _role(name: str, values: Values, n_rows: int) -> str:
    if isinstance(values, Labels):
        return _role_of_strings(values, n_rows)
    present = values[~np.isnan(values)]
    if not len(present) or (present != np.round(present)).any():
        return "numeric"
    distinct = len(np.unique(present)) >= ID_SHARE * len(present)
    if _ID_NAME.search(name):
        return "id" if distinct and not _repeat_later(present, n_rows) else "categorical"
    steps = np.diff(present)
    if name == "0":
        return "id" if present[0] in (0, 1) and (steps == 1).all() else "numeric"
    # A saved index survives filtering, sampling, shuffling and the joining of files.
    counts_up = len(steps) > 0 and np.mean(steps == 1) >= ID_SHARE
    dense = np.ptp(present) < 2 * len(present)
    is_index = dense or (steps > 0).all() or _SAVED_INDEX_NAME.fullmatch(name)
    return "id" if counts_up or (distinct and is_index) else "numeric"
