"""What the cells of a column look like, counted over the whole column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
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
    dates_of_numbers,
    find_dates,
    have_size_of_dates,
)
from tercet.data_modules.reading.typing.marks import MISSING_VALUE, is_mark
from tercet.data_modules.reading.typing.native import native_kind, native_numbers
from tercet.data_modules.reading.typing.numbers import find_numbers
from tercet.data_modules.table import Array

MANY = 13  # distinct values are counted no further
GLANCE = 200  # the rows that show whether stored numbers need a closer look
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|fecha))$|[a-z]Date$|^(?i:date[ _]of[ _])|날짜$|일자$|日付$|日期$")
# Spares words such as `level3` the large patterns of numbers and dates, which are slow to compile.
_MAY_BE_VALUE = r"(?i)^[-+]?inf|(^|[^a-z0-9])[a-z]{0,3}[0-9]|[０-９]"


@dataclass
class Evidence:
    name: str = ""
    n_filled: int = 0
    units: Counter[str] = field(default_factory=Counter)  # numbers by their unit, "" for none
    decimals: Counter[str] = field(default_factory=Counter)  # numbers that fit only this decimal mark
    orders: Counter[str] = field(default_factory=Counter)  # dates that are possible in this order
    signs: Counter[str] = field(default_factory=Counter)  # other telling cells: hundreds, comma, dotted, code, plus, na
    numbers: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    years: dict[str, set[int]] = field(default_factory=dict)  # by order
    # The first cell that can be read in two ways, as (line, text), by the doubt: ".", "," or two orders.
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, column: Raw, lines: Sequence[int], decimal: str | None) -> None:
        """`decimal` is the mark with which the source has converted numbers, if it has."""
        if kind := native_kind(column):
            self._add_native(as_arrow(column), kind, decimal)
            return
        texts, codes = distinct_texts(column)
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        if (is_missing := is_mark(texts, MISSING_VALUE)).any():
            self.signs["na"] += int(counts[is_mark(texts, frozenset(["na"]))].sum())
            counts[is_missing] = 0
        self.n_filled += int(counts.sum())
        if (lengths(texts) <= 2).any():
            self.signs["code"] += int(counts[matches(texts, "^[A-Z][A-Z]$")].sum())
            self.signs["plus"] += int(counts[matches(texts, r"^\+$")].sum())
        is_word = counts > 0
        if (is_word & matches(texts, _MAY_BE_VALUE)).any():
            plain = normalized(texts)
            for doubt, positions in (
                self._add_numbers(plain, counts, is_word) | self._add_dates(plain, counts)
            ).items():
                if doubt not in self.doubts and (rows := np.flatnonzero(np.isin(codes, positions))).size:
                    self.doubts[doubt] = lines[rows[0]], texts[int(codes[rows[0]])].as_py()
        _add_few(self.words, texts, np.flatnonzero(is_word))

    def _add_native(self, column: Arrow, kind: str, decimal: str | None) -> None:
        n_filled = len(column) - column.null_count
        self.n_filled += n_filled
        if kind == "date":
            self.orders.update(dict.fromkeys(ORDERS, n_filled))
            return
        self.units[""] += n_filled
        first = native_numbers(column[:GLANCE])
        if len(self.numbers) < MANY:
            self.numbers.update(map(str, np.unique(first[~np.isnan(first)])[:MANY].tolist()))
        if decimal == "," and not self.signs["comma"]:
            numbers = native_numbers(column)
            self.signs["comma"] += int((numbers > np.floor(numbers)).sum())
        if may_be_dates(self.name, first):
            self._add_numbers_as_dates(native_numbers(column), np.ones(len(column), np.int64))

    def _add_numbers_as_dates(self, numbers: Array, weights: Array) -> None:
        sized = have_size_of_dates(numbers, is_named_date(self.name))
        n_dates = int(weights[sized][~np.isnat(dates_of_numbers(numbers[sized]))].sum())
        self.orders.update(dict.fromkeys(ORDERS, n_dates))

    def _add_numbers(self, texts: Arrow, counts: Array, is_word: Array) -> dict[str, Array]:
        found = find_numbers(texts)
        weights = counts[found.positions]
        is_word[found.positions] = False
        for unit, count in zip(found.units, np.bincount(found.unit_codes, weights).tolist(), strict=True):
            self.units[unit] += int(count)
        self.decimals["."] += int(weights[~found.fits_comma].sum())
        self.decimals[","] += int(weights[~found.fits_point].sum())
        self.signs["hundreds"] += int(weights[found.digits_match(r"^\d{3}$")].sum())
        self.signs["comma"] += int(weights[found.digits_match(",")].sum())
        form = r"^(\d{8}([.,]\d)?|\d{5}([.,]\d+)?)$" if is_named_date(self.name) else r"^\d{8}([.,]\d)?$"
        if (is_plain := found.digits_match(form) & found.are_bare()).any():
            self._add_numbers_as_dates(found.values("."), weights * is_plain)
        _add_few(self.numbers, texts, found.positions[weights > 0])
        return {mark: found.positions[found.ambiguous(mark)] for mark in ".,"}

    def _add_dates(self, texts: Arrow, counts: Array) -> dict[str, Array]:
        found = find_dates(texts)
        weights = counts[found.positions]
        self.signs["dotted"] += int(weights[found.dotted].sum())
        readings = {order: found.values(order) for order in ORDERS}
        for order, moments in readings.items():
            possible = ~np.isnat(moments)
            self.orders[order] += int(weights[possible].sum())
            years = np.unique(moments[possible].astype("datetime64[Y]").astype(np.int64))
            self.years.setdefault(order, set()).update(years.tolist())
        return {
            f"{one} {other}": found.positions[np.abs(readings[one] - readings[other]) > np.timedelta64(0)]
            for one, other in combinations(ORDERS, 2)
        }


def merged(parts: Iterable[Evidence]) -> Evidence:
    """The evidence of one column over several files."""
    whole = Evidence()
    for part in parts:
        whole.n_filled += part.n_filled
        whole.units.update(part.units)
        whole.decimals.update(part.decimals)
        whole.orders.update(part.orders)
        whole.signs.update(part.signs)
        whole.numbers |= part.numbers
        whole.words |= part.words
        whole.doubts = part.doubts | whole.doubts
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
    """With full-width digits and no-break spaces made plain."""
    return texts if to_mask(pc.string_is_ascii(texts)).all() else pc.utf8_normalize(texts, form="NFKC")


def _add_few(seen: set[str], texts: Arrow, positions: Array) -> None:
    if len(seen) < MANY:
        seen.update(texts.take(from_numpy(positions[:MANY])).to_pylist())
