"""The ways in which people write that a value is missing, true or false. All are compared in lower case."""

import functools

import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, from_strings, to_mask
from tercet.data_modules.table import Array

_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"]
_SIGNS = ["", "?", "??", "-", "--", "---", "–", "—", ".", "..", "...", "…", "*", "**", "***", "****", "\\n"]
MISSING_TEXT = frozenset(["na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", *_SIGNS, *_ERRORS])
# Among words these are answers of their own: no garage is not an unknown garage.
MISSING_VALUE = MISSING_TEXT | {"none", "nil", "missing", "unknown", "n.d.", "n/d", "k.a.", ":", "$-", "$ -"}
TRUE = frozenset(["true"])
TRUTH_VALUES = TRUE | {"false"}


def is_mark(texts: Arrow, marks: frozenset[str]) -> Array:
    return to_mask(pc.is_in(pc.utf8_lower(texts), value_set=_value_set(marks))) | to_mask(texts.is_null())


@functools.cache
def _value_set(marks: frozenset[str]) -> Arrow:
    return from_strings(list(marks))
