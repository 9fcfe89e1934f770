"""Numbers as people write them: grouped digits, either decimal mark, currency, percent and unit signs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, extract, from_numpy, from_strings, matches, to_numpy, tokens
from tercet.data_modules.table import Array

# The patterns are valid both for Python and for Arrow's RE2.
_SYMBOL = "[$¢£¥฿₠-₿]"
_CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CHF|JPY|KRW|CNY|INR|BRL|CAD|AUD|Rs\.?|Rp|kr\.?"
_LETTER = r"""[^\s\d.,:;/()\[\]<>=_#&@*?!|~+'"−–-]"""
_SIGNS = "[-+−–( ]{0,3}"
_INFINITY = "(?i:inf|infinity)"
_POINT = rf"(?:\d+|[1-9]\d{{0,2}}(?:[, '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?|\.\d+|{_INFINITY}"
_COMMA = rf"(?:\d+|[1-9]\d{{0,2}}(?:[. '’]\d{{3}})+)(?:,\d+)?|,\d+|{_INFINITY}"
NUMBER = (
    rf"^(?P<before>{_SIGNS}(?:{_CURRENCY}|%)?{_SIGNS})(?P<digits>{_POINT}|{_COMMA})(?P<exponent>(?:[eE][-+]?\d+)?)"
    rf"(?P<after>\)?(?: ?{_LETTER}{{1,10}}[23.]?(?:/{_LETTER}{{1,4}}[23]?)?)? ?[-)]?)$"
)


@dataclass(frozen=True)
class Numbers:
    """The texts that are numbers. All arrays have one entry for each of `positions`."""

    positions: Array
    digits: Arrow
    exponent: Arrow
    fits_point: Array  # can be read with a decimal point
    fits_comma: Array
    negative: Array
    units: list[str]  # distinct; a unit set off by a space starts with it
    unit_codes: Array

    def ambiguous(self, mark: str) -> Array:
        """Those like 1.234, where `mark` may be the decimal mark or may group thousands."""
        both: Array = self.fits_point & self.fits_comma & matches(self.digits, re.escape(mark))
        return both

    def values(self, decimal: str) -> Array:
        """`decimal` settles only what could be read both ways."""
        by_comma = self.fits_comma if decimal == "," else ~self.fits_point
        values = np.empty(len(by_comma))
        written = pc.binary_join_element_wise(self.digits, self.exponent, pc.utf8_slice_codeunits(self.digits, 0, 0))
        for chosen, grouping in ((by_comma, "[. '’]"), (~by_comma, "[, '’]")):
            if chosen.any():
                plain = pc.replace_substring_regex(written.filter(from_numpy(chosen)), pattern=grouping, replacement="")
                plain = pc.replace_substring(plain, pattern=",", replacement=".")
                values[chosen] = to_numpy(plain.cast(pa.float64()), np.float64, np.nan)
        return np.where(self.negative, -values, values)


def find_numbers(texts: Arrow) -> Numbers:
    positions, parts = extract(texts, NUMBER)
    (befores, before_codes), (afters, after_codes) = tokens(parts.field("before")), tokens(parts.field("after"))
    pairs, pair_codes = np.unique(before_codes.astype(np.int64) * len(afters) + after_codes, return_inverse=True)
    affixes = [(befores[pair // len(afters)], afters[pair % len(afters)]) for pair in pairs.tolist()]
    digits = parts.field("digits")
    return Numbers(
        positions,
        digits,
        parts.field("exponent"),
        fits_point=matches(digits, f"^(?:{_POINT})$"),
        fits_comma=matches(digits, f"^(?:{_COMMA})$"),
        negative=np.array([bool(re.search("[-−–(]", before + after)) for before, after in affixes], bool)[pair_codes],
        units=[unit_of(before, after) for before, after in affixes],
        unit_codes=pair_codes,
    )


def unit_of(before: str, after: str) -> str:
    return before.strip("-+−–( ") + after.lstrip(")").rstrip("-) ")


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which never makes a code of a number as the B in 12B does."""
    return bool(re.fullmatch(f"{_CURRENCY}|[%‰°원円元]", unit.strip()))


def proven_marks(cells: Sequence[str]) -> list[str]:
    """The decimal marks that some of these cells cannot do without."""
    found = find_numbers(from_strings([cell.strip() for cell in cells]))
    return [mark for mark, fits_other in ((".", found.fits_comma), (",", found.fits_point)) if not fits_other.all()]
