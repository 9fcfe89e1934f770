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
from tercet.data_modules.reading.typing.votes import is_proof
from tercet.data_modules.table import Array

OTHER_MARK = {".": ",", ",": "."}
# The patterns are valid both for Python and for Arrow's RE2.
_SYMBOL = "[$¢£¥฿₠-₿]"
_CURRENCY = rf"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CHF|JPY|KRW|CNY|INR|BRL|CAD|AUD|Rs\.?|Rp|kr\.?"
_LETTER = r"""[^\s\d.,:;/()\[\]<>=_#&@*?!|~+'"−–-]"""
_SIGNS = "[-+−–( ]{0,3}"
_END = r"(?:[eE][-+]?\d+)?|(?i:inf|infinity)"  # an exponent, or infinity in place of all digits
_POINT = rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[, '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?|\.\d+){_END}"
_COMMA = rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[. '’]\d{{3}})+)(?:,\d+)?|,\d+){_END}"
_DIGITS = {".": _POINT, ",": _COMMA}
NUMBER = (
    rf"^(?P<before>{_SIGNS}(?:{_CURRENCY}|%)?{_SIGNS})(?P<digits>{_POINT}|{_COMMA})"
    rf"(?P<after>\)?(?: ?{_LETTER}{{1,10}}[23.]?(?:/{_LETTER}{{1,4}}[23]?)?)? ?[-)]?)$"
)
_PADDED_OR_LONG = re.compile(r"0\d+|-?\d{16,}")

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
    fits: dict[str, Array]  # by decimal mark: which can be read with it
    negative: Array
    units: list[str]  # distinct; a unit set off by a space starts with it
    unit_codes: Array

    def digits_match(self, pattern: str) -> Array:
        """`pattern` must not tell one digit from another."""
        found: Array = matches(self.forms.field("digits"), pattern)[self.form_codes]
        return found

    def written_as(self, pattern: str) -> Array:
        """Like `digits_match`, for numbers without any sign or unit. A first digit of 0 may be told from others."""
        has_affix = (lengths(self.forms.field("before")) + lengths(self.forms.field("after")) > 0)[self.form_codes]
        found: Array = self.digits_match(pattern) & ~has_affix
        return found

    def are_bare(self) -> Array:
        """Those without a unit."""
        bare: Array = np.array([not unit for unit in self.units], bool)[self.unit_codes]
        return bare

    def values(self, decimal: str) -> Array:
        """`decimal` settles only what could be read both ways."""
        by_comma = self.fits[","] if decimal == "," else ~self.fits["."]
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
        fits={mark: matches(forms.field("digits"), f"^(?:{digits})$")[codes] for mark, digits in _DIGITS.items()},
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


def plain_unit(written: str) -> str:
    return written.strip().casefold()


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which never makes a code of a number as the B in 12B does."""
    return bool(re.fullmatch(f"{_CURRENCY}|[%‰°원円元]", unit.strip()))


def proven_marks(cells: Sequence[str]) -> list[str]:
    """The decimal marks that more than a stray few of these cells cannot do without."""
    found = find_numbers(from_strings([cell.strip() for cell in cells]))
    n_ambiguous = int((found.fits["."] & found.fits[","] & found.digits_match("[.,]")).sum())
    return [mark for mark, other in OTHER_MARK.items() if is_proof(int((~found.fits[other]).sum()), n_ambiguous)]


def are_too_long(whole_numbers: Array) -> Array:
    """Which have more digits than a float64 keeps."""
    too_long: Array = np.abs(whole_numbers) >= 2**53
    return too_long


def may_be_codes(cells: Sequence[str]) -> bool:
    """Whether a column that starts with these cells may have leading zeros or too many digits, here or further down."""
    cells = [cell.strip() for cell in cells]
    has_one_short_width = len(set(map(len, cells))) == 1 and 2 <= len(cells[0]) <= 5 and all(map(str.isdigit, cells))
    return not cells or has_one_short_width or any(map(_PADDED_OR_LONG.fullmatch, cells))
