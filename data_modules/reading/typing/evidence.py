"""What the cells of a column look like, counted over the whole column."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import (
    Arrow,
    Raw,
    as_arrow,
    distinct_texts,
    from_numpy,
    lengths,
    matches,
    to_mask,
)
from tercet.data_modules.reading.typing.dates import (
    ORDERS,
    are_open_ends,
    dates_of_numbers,
    find_dates,
    have_size_of_dates,
)
from tercet.data_modules.reading.typing.durations import find_durations
from tercet.data_modules.reading.typing.marks import MISSING_VALUE, TRUTH_VALUES, is_mark
from tercet.data_modules.reading.typing.native import native_dates, native_kind, native_numbers
from tercet.data_modules.reading.typing.numbers import OTHER_MARK, are_too_long, find_numbers, is_sign
from tercet.data_modules.reading.typing.votes import Place, Votes
from tercet.data_modules.table import Array

MANY = 13  # distinct values are counted no further
GLANCE = 200  # the rows that show whether stored numbers need a closer look
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|fecha))$|[a-z]Date$|^(?i:date[ _]of[ _])|날짜$|일자$|日付$|日期$")
# Spares words such as `level3` the large patterns of numbers and dates, which are slow to compile.
_MAY_BE_VALUE = r"(?i)^[-+]?inf|(^|[^a-z0-9])[a-z]{0,3}[0-9]|[０-９]"
_HALVES_OF_DAY = {"am": "오전|午前|上午", "pm": "오후|午後|下午"}  # they stand before the time
_FirstPlace = Callable[[Array], Place]  # of the first cell that has one of the distinct texts at these positions


@dataclass
class Evidence:
    name: str = ""
    n_filled: int = 0
    units: Counter[str] = field(default_factory=Counter)  # numbers by their unit, "" for none
    widths: Counter[int] = field(default_factory=Counter)  # cells of nothing but digits, by their length
    signs: Counter[str] = field(default_factory=Counter)  # other telling cells, by what they show
    decimals: Votes = field(default_factory=Votes)
    orders: Votes = field(default_factory=Votes)
    numbers: set[str] = field(default_factory=set)  # the first few distinct ones
    words: set[str] = field(default_factory=set)  # the first few distinct cells that are not numbers
    years: dict[str, set[int]] = field(default_factory=dict)  # by order

    def add(self, column: Raw, lines: Sequence[int], decimal: str | None) -> None:
        """`decimal` is the mark with which the source has converted numbers, if it has."""
        if kind := native_kind(column):
            self._add_native(as_arrow(column), kind, decimal)
            return
        texts, codes = distinct_texts(column)
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        if (is_missing := is_mark(texts, MISSING_VALUE)).any():
            self._count("NA", counts, is_mark(texts, frozenset(["na"])))
            if (are_stars := matches(texts, r"^\*+$")).sum() > 1:
                self._count("stars", counts, are_stars)
            counts[is_missing] = 0
        self.n_filled += int(counts.sum())
        if (lengths(texts) <= 5).any():
            is_truth = is_mark(texts, TRUTH_VALUES)
            self._count("true or false", counts, is_truth)
            self._count("abbreviation", counts, matches(texts, "^[A-Z]{2,5}$") & ~matches(texts, "^YES$") & ~is_truth)
            self._count("plus", counts, matches(texts, r"^\+$"))

        def first_place(positions: Array) -> Place:
            row = int(np.argmax(np.isin(codes, positions)))
            return lines[row], texts[int(codes[row])].as_py()

        is_word = counts > 0
        if (is_word & matches(texts, _MAY_BE_VALUE)).any():
            plain = normalized(texts)
            is_word[self._add_numbers(plain, counts, first_place)] = False
            n_dates = self._add_dates(plain, counts, first_place)
            if is_word.sum() > n_dates or any(unit and not is_sign(unit) for unit in self.units):
                self._add_durations(plain, counts)
        _add_few(self.words, texts, np.flatnonzero(is_word))

    def _count(self, sign: str, counts: Array, mask: Array) -> None:
        self.signs[sign] += int(counts[mask].sum())

    def _add_native(self, column: Arrow, kind: str, decimal: str | None) -> None:
        n_filled = len(column) - column.null_count
        self.n_filled += n_filled
        if kind == "date":
            self.orders.fits.update(dict.fromkeys(ORDERS, n_filled))
            self.signs["open end"] += int(are_open_ends(native_dates(column, local=False)).sum())
            return
        self.units[""] += n_filled
        first = native_numbers(column[:GLANCE])
        if len(self.numbers) < MANY:
            self.numbers.update(map(str, np.unique(first[~np.isnan(first)])[:MANY].tolist()))
        if decimal:
            n_fractions = int((first > np.floor(first)).sum())
            self.decimals.telling[decimal, OTHER_MARK[decimal]] += n_fractions
            self.signs.update(mark=n_fractions, comma=n_fractions * (decimal == ","))
        if not pa.types.is_floating(column.type) and are_too_long(first).any():
            self.signs["too long"] += int(are_too_long(native_numbers(column)).sum())
        if may_be_dates(self.name, first):
            self._add_numbers_as_dates(native_numbers(column), np.ones(len(column), np.int64))

    def _add_numbers_as_dates(self, numbers: Array, counts: Array) -> None:
        sized = have_size_of_dates(numbers, is_named_date(self.name))
        n_dates = int(counts[sized][~np.isnat(dates_of_numbers(numbers[sized]))].sum())
        self.orders.fits.update(dict.fromkeys(ORDERS, n_dates))

    def _add_numbers(self, texts: Arrow, counts: Array, first_place: _FirstPlace) -> Array:
        """Returns the positions of the numbers."""
        found = find_numbers(texts)
        counts = counts[found.positions]
        for unit, count in zip(found.units, np.bincount(found.unit_codes, counts).tolist(), strict=True):
            self.units[unit] += int(count)
        has_mark = found.digits_match("[.,]")
        self.decimals.add(found.fits, lambda *_: has_mark, counts, lambda mask: first_place(found.positions[mask]))
        for decimal, other in OTHER_MARK.items():
            has_thousands = found.fits[decimal] & found.digits_match(re.escape(other))
            self._count(f"thousands {other}", counts, has_thousands)
            self._count(f"ambiguous {other}", counts, has_thousands & found.fits[other])
        self._count("mark", counts, has_mark)
        self._count("hundreds", counts, found.digits_match(r"^\d{3}$"))
        self._count("comma", counts, found.digits_match(","))
        is_whole = found.written_as(r"^\d+$")
        self._count("leading zero", counts, found.written_as(r"^0\d+$"))
        self.widths.update(dict(enumerate(np.bincount(lengths(found.texts)[is_whole], counts[is_whole]).astype(int))))
        if (is_long := found.digits_match(r"^\d{16,}$") & found.are_bare()).any():
            self._count("too long", counts, is_long & are_too_long(found.values(".")))
        form = r"^(\d{8}([.,]\d)?|\d{5}([.,]\d+)?)$" if is_named_date(self.name) else r"^\d{8}([.,]\d)?$"
        if (is_plain := found.digits_match(form) & found.are_bare()).any():
            self._add_numbers_as_dates(found.values("."), counts * is_plain)
        _add_few(self.numbers, texts, found.positions[counts > 0])
        return found.positions

    def _add_dates(self, texts: Arrow, counts: Array, first_place: _FirstPlace) -> int:
        """Returns how many of the texts look like dates."""
        found = find_dates(texts)
        counts = counts[found.positions]
        readings = {order: found.values(order, local=True) for order in ORDERS}
        fits = {order: ~np.isnat(moments) for order, moments in readings.items()}
        self.orders.add(
            fits,
            lambda one, other: readings[one] != readings[other],
            counts,
            lambda mask: first_place(found.positions[mask]),
        )
        self._count("dotted", counts, found.dotted)
        for order, moments in readings.items():
            self._count("open end", counts, are_open_ends(moments))
            years = np.unique(moments[fits[order]].astype("datetime64[Y]").astype(np.int64))
            self.years.setdefault(order, set()).update(years.tolist())
        return len(found.positions)

    def _add_durations(self, texts: Arrow, counts: Array) -> None:
        found = find_durations(texts)
        counts, is_time = counts[found.positions], found.are_times_of_day()
        self.signs["duration"] += int(counts.sum())
        self._count("time of day", counts, is_time)
        self._count("am or pm", counts, found.has_half)
        self._count("afternoon", counts, is_time & (found.fields[0] >= 12))
        self._count("pair", counts, (found.n_fields == 2) & (found.fields[1] % 1 == 0))
        self._count("long pair", counts, (found.n_fields == 2) & (found.fields[0] > 24))
        self._count("triple", counts, found.n_fields == 3)


_NO_EVIDENCE = Evidence()


def merged(parts: Sequence[Evidence]) -> Evidence:
    """The evidence of one column over several files."""
    if len(parts) < 2:
        return parts[0] if parts else _NO_EVIDENCE
    whole = Evidence(parts[0].name)
    for part in parts:
        whole.n_filled += part.n_filled
        whole.units.update(part.units)
        whole.widths.update(part.widths)
        whole.signs.update(part.signs)
        whole.decimals += part.decimals
        whole.orders += part.orders
        whole.numbers |= part.numbers
        whole.words |= part.words
        for order, years in part.years.items():
            whole.years.setdefault(order, set()).update(years)
    return whole


def may_be_dates(name: str, first: Array) -> bool:
    """Whether a column that starts with these numbers could hold dates."""
    return bool(have_size_of_dates(first, is_named_date(name)).any() or np.isnan(first).all())


def is_named_date(name: str) -> bool:
    """Nothing else tells a spreadsheet's serial numbers from prices."""
    return bool(_DATE_NAME.search(name))


def normalized(texts: Arrow) -> Arrow:
    """With full-width digits, no-break spaces and the halves of the day made plain."""
    if to_mask(pc.string_is_ascii(texts)).all():
        return texts
    texts = pc.utf8_normalize(texts, form="NFKC")
    for half, words in _HALVES_OF_DAY.items():
        texts = pc.replace_substring_regex(texts, pattern=rf"(?:{words}) ?(\d\d?:[\d:]+)$", replacement=rf"\1 {half}")
    return texts


def _add_few(seen: set[str], texts: Arrow, positions: Array) -> None:
    if len(seen) < MANY:
        seen.update(texts.take(from_numpy(positions[:MANY])).to_pylist())
