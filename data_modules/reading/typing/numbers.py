"""Numbers as people write them: grouped digits, either decimal mark, currency, percent and unit signs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import (
    Arrow,
    bytes_of,
    from_bytes,
    from_numpy,
    from_strings,
    lengths,
    matches,
    to_numpy,
    tokens,
)
from tercet.data_modules.table import Array

# The patterns are valid both for Python and for Arrow's RE2.
_SYMBOL = "[$¢£¥฿₠-₿]"
_CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CHF|JPY|KRW|CNY|INR|BRL|CAD|AUD|Rs\.?|Rp|kr\.?"
_LETTER = r"""[^\s\d.,:;/()\[\]<>=_#&@*?!|~+'"−–-]"""
_SIGNS = "[-+−–( ]{0,3}"
_END = r"(?:[eE][-+]?\d+)?|(?i:inf|infinity)"  # an exponent, or infinity in place of all digits
_POINT = rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[, '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?|\.\d+){_END}"
_COMMA = rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[. '’]\d{{3}})+)(?:,\d+)?|,\d+){_END}"
NUMBER = (
    rf"^(?P<before>{_SIGNS}(?:{_CURRENCY}|%)?{_SIGNS})(?P<digits>{_POINT}|{_COMMA})"
    rf"(?P<after>\)?(?: ?{_LETTER}{{1,10}}[23.]?(?:/{_LETTER}{{1,4}}[23]?)?)? ?[-)]?)$"
)

# What is left of a digit in a number's form. The patterns tell 0, 2 and 3 from 1 only at the start of a run of digits.
_FORM_DIGITS = np.frombuffer(bytes.maketrans(b"456789", b"111111"), np.uint8)


@dataclass(frozen=True)
class Numbers:
    """The texts that are numbers. All arrays have one entry for each of `positions`.

    Taking a text apart is slow, so it is done once for each form: $4,567.89 and $9,876.54 are both $1,111.11.
    """

    positions: Array
    texts: Arrow
    forms: Arrow  # distinct, as the groups of NUMBER
    form_codes: Array
    fits_point: Array  # can be read with a decimal point
    fits_comma: Array
    negative: Array
    units: list[str]  # distinct; a unit set off by a space starts with it
    unit_codes: Array

    def digits_match(self, pattern: str) -> Array:
        """`pattern` must not tell one digit from another."""
        found: Array = matches(self.forms.field("digits"), pattern)[self.form_codes]
        return found

    def ambiguous(self, mark: str) -> Array:
        """Those like 1.234, where `mark` may be the decimal mark or may group thousands."""
        both: Array = self.fits_point & self.fits_comma & self.digits_match(re.escape(mark))
        return both

    def are_bare(self) -> Array:
        """Those without a unit."""
        bare: Array = np.array([not unit for unit in self.units], bool)[self.unit_codes]
        return bare

    def values(self, decimal: str) -> Array:
        """`decimal` settles only what could be read both ways."""
        by_comma = self.fits_comma if decimal == "," else ~self.fits_point
        values, bare = np.empty(len(by_comma)), self._without_affixes()
        for chosen, grouping in ((by_comma, ". '’"), (~by_comma, ", '’")):
            if chosen.any():
                plain = bare.filter(from_numpy(chosen))
                for mark, replacement in (*((mark, "") for mark in grouping), (",", ".")):
                    if matches(self.forms.field("digits"), re.escape(mark)).any():
                        plain = pc.replace_substring(plain, pattern=mark, replacement=replacement)
                values[chosen] = to_numpy(plain.cast(pa.float64()), np.float64, np.nan)
        return np.where(self.negative, -values, values)

    def _without_affixes(self) -> Arrow:
        data, offsets = bytes_of(self.texts)
        before, after = (lengths(self.forms.field(it))[self.form_codes] for it in ("before", "after"))
        cuts = np.column_stack([offsets[:-1] + before, offsets[1:] - after]).ravel()
        return from_bytes(data, np.append(cuts, offsets[-1])).take(from_numpy(np.arange(0, len(cuts), 2)))


def find_numbers(texts: Arrow) -> Numbers:
    is_number = matches(texts, NUMBER)
    texts = texts.filter(from_numpy(is_number))
    encoded = _forms_of(texts).dictionary_encode()
    forms, codes = pc.extract_regex(encoded.dictionary, pattern=NUMBER), to_numpy(encoded.indices, np.int32, -1)
    (befores, before_codes), (afters, after_codes) = tokens(forms.field("before")), tokens(forms.field("after"))
    pairs, pair_codes = np.unique(before_codes.astype(np.int64) * len(afters) + after_codes, return_inverse=True)
    affixes = [(befores[pair // len(afters)], afters[pair % len(afters)]) for pair in pairs.tolist()]
    negative = np.array([bool(re.search("[-−–(]", before + after)) for before, after in affixes], bool)
    return Numbers(
        np.flatnonzero(is_number),
        texts,
        forms,
        codes,
        fits_point=matches(forms.field("digits"), f"^(?:{_POINT})$")[codes],
        fits_comma=matches(forms.field("digits"), f"^(?:{_COMMA})$")[codes],
        negative=negative[pair_codes][codes],
        units=[unit_of(before, after) for before, after in affixes],
        unit_codes=pair_codes[codes],
    )


def _forms_of(texts: Arrow) -> Arrow:
    data, offsets = bytes_of(texts)
    is_digit = (data >= ord("0")) & (data <= ord("9"))
    follows_digit = is_digit & np.roll(is_digit, 1)
    follows_digit[offsets[:-1]] = False
    return from_bytes(np.where(follows_digit, np.uint8(ord("1")), _FORM_DIGITS[data]), offsets)


def unit_of(before: str, after: str) -> str:
    return before.strip("-+−–( ") + after.lstrip(")").rstrip("-) ")


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which never makes a code of a number as the B in 12B does."""
    return bool(re.fullmatch(f"{_CURRENCY}|[%‰°원円元]", unit.strip()))


def proven_marks(cells: Sequence[str]) -> list[str]:
    """The decimal marks that some of these cells cannot do without."""
    found = find_numbers(from_strings([cell.strip() for cell in cells]))
    return [mark for mark, fits_other in ((".", found.fits_comma), (",", found.fits_point)) if not fits_other.all()]
