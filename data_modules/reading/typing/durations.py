"""Lengths of time, such as 2h 50m and 01:23:45, and times of day, which are the time since midnight."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tercet.data_modules.reading.arrays import Arrow, extract, lengths, matches, to_numpy
from tercet.data_modules.table import Array

DURATION = "duration"  # the unit of a column whose cells each name their own. Its values are seconds.
SECONDS_PER_DAY = 86_400
_UNITS = {
    7 * SECONDS_PER_DAY: "w wk wks week weeks",
    SECONDS_PER_DAY: "d day days",
    3600: "h hr hrs hour hours",
    60: "m min mins minute minutes",
    1: "s sec secs second seconds",
    0.001: "ms millisecond milliseconds",
}
# Alone, m is rather metres and w is watts.
UNIT_SECONDS = {DURATION: 1.0} | {
    name: seconds for seconds, names in _UNITS.items() for name in names.split() if name not in ("m", "w")
}
_AMOUNTS = [
    rf"(?:(?P<amount{place}>\d+(?:\.\d+)?) ?(?:{names.replace(' ', '|')})\.?,? ?)?"
    for place, names in enumerate(_UNITS.values())
]
_CLOCK = (
    r"\+?(?P<first>\d+)(?::(?P<second>[0-5]\d(?:\.\d+)?)(?::(?P<third>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[ap]\.?m\.?)?"
)
# For lower-case text. The p and the t are those of ISO 8601, as in PT2H50M.
_PATTERN = rf"^(?P<sign>-)?p?{''.join(_AMOUNTS[:2])}t?{''.join(_AMOUNTS[2:])}(?:{_CLOCK})?$"
_SHORT_HOURS = r"^(\d+) ?h ?([0-5]\d)$"  # 1h30


@dataclass(frozen=True)
class Durations:
    """The texts that are durations or times of day. All arrays have one entry for each of `positions`."""

    positions: Array
    named: Array  # the seconds that are given with units
    fields: Array  # (3, n): the numbers between the colons, with 0 for those that are absent
    n_fields: Array
    negative: Array
    has_half: Array  # ends in am or pm

    def seconds(self, pairs_are_minutes: bool) -> Array:
        """3:45 is hours and minutes unless `pairs_are_minutes`. 3:45.6 is always minutes and seconds."""
        in_minutes = (self.n_fields == 2) & (pairs_are_minutes | (self.fields[1] % 1 > 0)) & ~self.has_half
        clock = (self.fields[0] * 3600 + self.fields[1] * 60 + self.fields[2]) / np.where(in_minutes, 60, 1)
        # Python and pandas write one minute less than nothing as -1 day, 23:59:00.
        negated = np.where(self.named > 0, clock - self.named, -clock)
        return np.asarray(np.where(self.negative, negated, self.named + clock))

    def are_times_of_day(self) -> Array:
        is_clock = (self.n_fields > 0) & (self.named == 0) & ~self.negative & (self.fields[1] % 1 == 0)
        within_day: Array = is_clock & (self.seconds(False) <= SECONDS_PER_DAY)
        return within_day


def find_durations(texts: Arrow) -> Durations:
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), pattern=_SHORT_HOURS, replacement=r"\1:\2")
    positions, groups = extract(texts, _PATTERN)

    def numbers(group: str) -> Array:
        padded = pc.utf8_lpad(groups.field(group), width=1, padding="0")
        return to_numpy(padded.cast(pa.float64()), np.float64, 0)

    fields = np.stack([numbers(group) for group in ("first", "second", "third")])
    n_fields = np.sum([lengths(groups.field(group)) > 0 for group in ("first", "second", "third")], axis=0)
    has_half = lengths(groups.field("half")) > 0
    fields[0] = np.where(has_half, fields[0] % 12 + 12 * matches(groups.field("half"), "p"), fields[0])
    named = np.sum([seconds * numbers(f"amount{place}") for place, seconds in enumerate(_UNITS)], axis=0)
    negative = lengths(groups.field("sign")) > 0
    # All parts of the pattern are optional, so it also takes a lone letter or a bare number.
    has_amount = np.any([lengths(groups.field(f"amount{place}")) > 0 for place in range(len(_UNITS))], axis=0)
    kept = np.where(n_fields == 0, has_amount, (n_fields > 1) | has_half)
    return Durations(positions[kept], named[kept], fields[:, kept], n_fields[kept], negative[kept], has_half[kept])
