"""Categories: which spellings are one level, and in what order levels stand."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from tercet.data_modules.table import Array, Labels, Values, fold

_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.0*)?")
_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?: 00:00:00|( \d\d:\d\d:\d\d))(?:\.0+)?")
_PADDED_DECIMAL = re.compile(r"-?\d+\.\d{3}0")  # as `from_objects` writes a number among texts
_SAVED_INTERVAL = re.compile(r"\{'left': (\S+), 'right': (\S+)\}")  # as models of format 1 know an interval
_SAVED_BYTES = re.compile(r"b'([^\\']+)'")  # and a cell of bytes
_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")  # full-width Latin letters and digits, and half-width kana
_TRUTH_ALIASES = {"true": "1", "false": "0", "1": "true", "0": "false"}


@lru_cache(maxsize=2**16)
def level_key(level: str) -> str:
    """Levels with one key are one level. Programs turn 007 into 7, 7 into 7.0, and a day into its midnight."""
    if date := _DATE.fullmatch(level):
        return date[1] + (date[2] or "")
    if whole := _WHOLE_NUMBER.fullmatch(level):
        return whole[1] + whole[2]
    return level[:-1] if _PADDED_DECIMAL.fullmatch(level) else fold(level)


def _usual_key(level: str) -> str:
    """The key of a level in letters of the usual width. It is no `level_key`, as a saved model may know both."""
    if not level.isascii():
        level = _OTHER_WIDTH.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), level)
    return level_key(level)


def as_labels(values: Values) -> Labels:
    """Any column as categories."""
    if isinstance(values, Labels):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    levels = [str(value).removesuffix(".0") for value in distinct[~np.isnan(distinct)]]
    return Labels(np.where(np.isnan(values), -1, codes).astype(np.int32), levels)


def count_spellings(labels: Labels) -> Counter[str]:
    counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]
    spellings: Counter[str] = Counter()
    for code in np.flatnonzero(counts).tolist():
        spellings[labels.levels[code]] += int(counts[code])
    return spellings


def merge_spellings(spellings: Mapping[str, int]) -> Counter[str]:
    """The rows of each level, under its most common spelling."""
    shown: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for spelling, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0])):
        counts[shown.setdefault(_usual_key(spelling), spelling)] += count
    return counts


def in_order(levels: Iterable[str]) -> list[str]:
    """Numbers by size; anything else alphabetically, whatever its letter case."""
    levels = sorted(levels, key=level_key)
    try:
        return sorted(levels, key=float)
    except ValueError:
        return levels


def positions_of(levels: Sequence[str]) -> dict[str, int]:
    """By each level's key, and by its aliases unless these are levels themselves."""
    positions = {level_key(level): position for position, level in enumerate(levels)}
    return {alias: position for key, position in positions.items() for alias in _aliases(key)} | positions


def _aliases(key: str) -> list[str]:
    if ends := _SAVED_INTERVAL.fullmatch(key):
        return [f"{opening}{ends[1]}, {ends[2]}{closing}" for opening in "([" for closing in ")]"]
    if text := _SAVED_BYTES.fullmatch(key):
        return [level_key(text[1])]
    return [_TRUTH_ALIASES[key]] if key in _TRUTH_ALIASES else [] if key.isascii() else [_usual_key(key)]


def locate(labels: Labels, positions: Mapping[str, int], unseen: int, missing: int) -> Array:
    """Each row's position among known levels."""
    keys = (key if (key := level_key(level)) in positions else _usual_key(level) for level in labels.levels)
    lookup = np.array([*(positions.get(key, unseen) for key in keys), missing])
    located: Array = lookup[labels.codes]
    return located
