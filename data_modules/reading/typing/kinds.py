"""From a column's evidence to its kind and its unit."""

import re
from collections import Counter

from tercet.data_modules.reading.typing.durations import DURATION
from tercet.data_modules.reading.typing.evidence import MANY, Evidence
from tercet.data_modules.reading.typing.numbers import is_sign, plain_unit
from tercet.data_modules.table import Kind

_STRAY_SHARE = 0.1
_MAGNITUDES = {"k", "m", "b", "bn", "mn", "mio", "mil", "thousand", "million", "billion", "천", "만", "억", "万"}
_LIMIT = re.compile(r"[<>≤≥]")
_REGION = re.compile(r"(?i)europe|asia|africa|oceania|emea|apac|latam")
_DURATION_NAME = re.compile(r"(?i)duration|elapsed|length|wait|delay|spent|taken|run_?time|dauer|durée|duración")
_MINUTES_NAME = re.compile(r"(?i)(?<![a-z:])(mm?:ss|min\w*[:/_. ]*sec|pace(?![a-z])|lap(?![a-z])|laptime)")


def kind_of(column: Evidence) -> Kind:
    if not column.n_filled:
        return "text" if column.signs["stars"] else "number"
    unit = unit_of(column, in_prediction=False)
    n_numbers, n_dates = count_numbers(column, unit), max(column.orders.fits.values(), default=0)
    n_values = max(n_numbers, n_dates)
    n_stray = column.n_filled - n_values
    few_strays = _are_few(n_stray, column) and n_values >= n_stray
    if n_dates >= min(n_numbers, (1 - _STRAY_SHARE) * column.n_filled):  # 20240304 counts as both
        return "date" if few_strays else "text"
    if unit == DURATION:
        return "text" if not few_strays else "date" if are_times_of_day(column) else "number"
    if are_codes(column):
        return "text"
    has_other_units = sum(column.units.values()) > n_numbers
    if len(column.numbers) >= MANY:
        # Measurements may have limits and a phrase or two beside them, such as "not measured", however often.
        phrases = [word for word in column.words if not _LIMIT.match(word)]
        are_remarks = len(phrases) <= 2 and (len(column.words) < MANY or n_values >= n_stray)
        return "number" if few_strays or (are_remarks and not has_other_units) else "text"
    # Beside a few numbers, a repeated 4+ or 5more is one more level.
    has_digit = has_other_units or any(re.search(r"\d", word) for word in column.words)
    return "number" if few_strays and not (has_digit and n_stray > max(1, len(column.words))) else "text"


def _are_few(n_cells: int, column: Evidence) -> bool:
    return n_cells <= max(1, _STRAY_SHARE * column.n_filled)


def count_numbers(column: Evidence, unit: str) -> int:
    """The cells that are numbers in a column with this unit."""
    if unit == DURATION:
        return column.signs["duration"]
    n_numbers = sum(count for written, count in column.units.items() if plain_unit(written) in ("", unit))
    are_flags = column.numbers and column.numbers <= {"0", "1", "0.0", "1.0"}
    return n_numbers + (column.signs["true or false"] if are_flags else 0)


def are_codes(column: Evidence) -> bool:
    """Whether the digits name things: they are padded with zeros, or are too many to calculate with."""
    n_padded = column.signs["leading zero"]
    have_one_width = _are_few(column.n_filled - max(column.widths.values(), default=0), column)
    is_padded = not _are_few(n_padded, column) or (n_padded > 1 and have_one_width)
    are_whole = _are_few(column.n_filled - column.widths.total(), column)
    return (is_padded and are_whole) or column.signs["too long"] > _STRAY_SHARE * column.n_filled


def are_times_of_day(column: Evidence) -> bool:
    """01:23:45 may be either. Times of day reach the afternoon, and do not pass midnight."""
    signs = column.signs
    is_named_duration = _DURATION_NAME.search(column.name) or _MINUTES_NAME.search(column.name)
    is_likely = signs["am or pm"] or (signs["afternoon"] and not is_named_duration)
    return bool(is_likely) and signs["time of day"] >= max(signs["duration"] - 1, column.n_filled / 2)


def pairs_are_minutes(column: Evidence) -> bool:
    """Whether 3:45 is minutes and seconds: the name says so, or 59:30 stands beside 1:02:10."""
    return bool(_MINUTES_NAME.search(column.name) or (column.signs["long pair"] and column.signs["triple"]))


def unit_of(column: Evidence, in_prediction: bool) -> str:
    """The one unit that the column's numbers may carry. A cell with another is unreadable: 300 g is not 300 kg."""
    counts = Counter({unit: count for unit, count in column.units.items() if unit and count})
    written, count = counts.most_common(1)[0] if counts else ("", 0)
    unit, n_bare = plain_unit(written), column.units[""]
    n_alike = count + 1 if count and unit not in ("am", "pm") else 0  # a column of one unit, with one stray cell
    if not in_prediction and column.signs["duration"] > max(n_alike, n_bare):
        return DURATION
    if not unit or is_sign(written):
        return unit
    is_code = not written.startswith(" ") and (in_prediction or 2 * len(column.numbers) <= min(count, 2 * (MANY - 1)))
    scales = unit in _MAGNITUDES and written != " m" and (n_bare or in_prediction)
    return "" if is_code or scales or count < n_bare else unit


def marks_that_are_levels(column: Evidence) -> str:
    """NA among abbreviations or regions is Namibia or North America, - beside + is a sign, and stars are ratings."""
    signs = column.signs
    is_place = signs["abbreviation"] > 0.9 * column.n_filled or any(map(_REGION.fullmatch, column.words))
    is_level = {"na": is_place, "-": signs["plus"], "* ** *** ****": signs["stars"]}
    return " ".join(mark for mark, holds in is_level.items() if holds)
