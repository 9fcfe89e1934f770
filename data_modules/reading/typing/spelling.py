"""From the evidence to a column's kind and spelling."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from tercet.data_modules.reading.typing.dates import ORDERS
from tercet.data_modules.reading.typing.evidence import MANY, Evidence
from tercet.data_modules.reading.typing.numbers import is_sign
from tercet.data_modules.table import ColumnType, Kind

_STRAY_SHARE = 0.1
_MAGNITUDES = {"k", "m", "b", "bn", "mn", "mio", "mil", "thousand", "million", "billion", "천", "만", "억", "万"}
_OTHER_MARK = {".": ",", ",": "."}


def kind_of(column: Evidence) -> Kind:
    if not column.n_filled:
        return "number"
    unit = unit_of(column, None)
    n_numbers = sum(count for written, count in column.units.items() if plain_unit(written) in ("", unit))
    n_dates = max(column.orders.values(), default=0)
    n_values = max(n_numbers, n_dates)
    n_stray = column.n_filled - n_values
    few_strays = n_stray <= max(1, _STRAY_SHARE * column.n_filled) and n_values >= n_stray
    # Many measurements beside a phrase or two, such as "not measured", however often these occur.
    measured = len(column.numbers) >= MANY and len(column.words) <= 2 and sum(column.units.values()) == n_numbers
    if n_dates >= min(n_numbers, (1 - _STRAY_SHARE) * column.n_filled):  # 20240304 counts as both
        return "date" if few_strays else "text"
    return "number" if few_strays or measured else "text"


def plain_unit(written: str) -> str:
    return written.strip().casefold()


def unit_of(column: Evidence, expected: ColumnType | None) -> str:
    """The one unit that the column's numbers may carry. A cell with another is unreadable: 300 g is not 300 kg."""
    if expected and expected.spelling.get("unit"):
        return expected.spelling["unit"]
    counts = Counter({unit: count for unit, count in column.units.items() if unit and count})
    if not counts:
        return ""
    written, count = counts.most_common(1)[0]
    unit, n_bare = plain_unit(written), column.units[""]
    if is_sign(written):
        return unit
    is_code = not written.startswith(" ") and (expected or 2 * len(column.numbers) <= min(count, 2 * (MANY - 1)))
    scales = unit in _MAGNITUDES and written != " m" and (n_bare or expected)
    return "" if is_code or scales or count < n_bare else unit


def proven_decimal(column: Evidence) -> str | None:
    point, comma = column.decimals["."], column.decimals[","]
    return None if point == comma else "." if point > comma else ","


def likely_decimal(column: Evidence, separator: str | None) -> str | None:
    """Beside 477, 1,395 is a thousand: decimals that are cut short would also come with one or two digits."""
    marks = [mark for mark in (".," if separator == ";" else ",") if mark in column.doubts]
    return _OTHER_MARK[marks[0]] if len(marks) == 1 and column.signs["hundreds"] else None


def customary_decimal(column: Evidence, separator: str | None) -> str | None:
    """Semicolons are the separator of countries with a decimal comma, so only there is 1.234 in doubt."""
    in_doubt = ("." in column.doubts and separator == ";") or ("," in column.doubts and separator != ",")
    return None if in_doubt else "."


def possible_orders(column: Evidence) -> list[str]:
    """The orders under which most cells are dates."""
    most = max(column.orders.values(), default=0)
    orders = [order for order in ORDERS if column.orders[order] == most]
    n_years = {order: len(column.years.get(order, ())) for order in orders}
    is_like_dmy = "dmy" in orders and "dmy ymd" not in column.doubts
    # 01/03/24, 02/03/24, ... are days, not years.
    if "ymd" in orders and (is_like_dmy or n_years["ymd"] > min(n_years.values())):
        orders.remove("ymd")
    return orders


def date_doubt(column: Evidence) -> tuple[int, str] | None:
    """The first cell on which the possible orders disagree."""
    pairs = (f"{one} {other}" for one, other in combinations(possible_orders(column), 2))
    return min((column.doubts[pair] for pair in pairs if pair in column.doubts), default=None)


def proven_order(column: Evidence) -> str | None:
    orders = possible_orders(column)
    return orders[0] if len(orders) == 1 else None


def customary_order(column: Evidence) -> str | None:
    """The day comes first in 03.04.2024, and in 03-Apr-24."""
    orders = possible_orders(column)
    is_dotted = column.signs["dotted"] and "ymd" not in orders
    return "dmy" if orders[:2] == ["dmy", "mdy"] and (is_dotted or "dmy mdy" not in column.doubts) else None


def marks_that_are_levels(column: Evidence) -> str:
    """NA among two-letter codes is Namibia or North America, and - beside + is a sign."""
    is_level = {"na": column.signs["code"] > 0.9 * column.n_filled and len(column.words) > 2, "-": column.signs["plus"]}
    return " ".join(mark for mark, holds in is_level.items() if holds)


def agreed(findings: Iterable[str | None]) -> str | None:
    """What all columns that prove anything agree on."""
    distinct = set(findings) - {None}
    return distinct.pop() if len(distinct) == 1 else None
