"""How one file spells its columns: the order in which settings, training, cells, other files and custom are asked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from tercet.data_modules.reading.source import ReadRequest, Source
from tercet.data_modules.reading.typing import kinds
from tercet.data_modules.reading.typing.dates import ORDERS
from tercet.data_modules.reading.typing.durations import DURATION
from tercet.data_modules.reading.typing.evidence import Evidence
from tercet.data_modules.reading.typing.numbers import OTHER_MARK
from tercet.data_modules.reading.typing.votes import Votes
from tercet.data_modules.table import ColumnType, Kind

_MARKS = tuple(OTHER_MARK)
_FIRST_PART = {"dmy": "day", "mdy": "month", "ymd": "year"}
_MARK_NAME = {".": "point", ",": "comma"}


class Speller:
    def __init__(
        self,
        source: Source,
        request: ReadRequest,
        evidence: Mapping[str, Evidence],
        wholes: Mapping[str, tuple[Kind, Evidence]],
    ) -> None:
        """`evidence` is from this file. `wholes` has each column's kind, and its evidence over all files."""
        self._source, self._options, self._evidence = source, request.options, evidence
        self._trained = request.trained(source.names)
        numbers = [column for name, column in evidence.items() if wholes[name][0] == "number"]
        dates = [column for name, column in evidence.items() if wholes[name][0] == "date"]
        self._file_decimals = sum((column.decimals for column in numbers), Votes())
        self._file_orders = sum((column.orders for column in dates), Votes())
        self._likely_decimals = {_likely_decimal(column, source.separator) for column in numbers} - {None}
        self.refusals: dict[str, str] = {}  # of the ambiguous columns
        spell = {"number": self._spell_number, "date": self._spell_date, "text": self._spell_text}
        self.types = {name: ColumnType(kind, spell[kind](name, whole)) for name, (kind, whole) in wholes.items()}

    def _spell_text(self, name: str, whole: Evidence) -> dict[str, str]:
        return {"levels": self._trained.get(name, {}).get("levels", kinds.marks_that_are_levels(whole))}

    def _spell_number(self, name: str, whole: Evidence) -> dict[str, str]:
        stored, trained = self._source.stored.get(name, pa.null()), self._trained.get(name)
        spelling = self._decimal_spelling(name, whole) if name in self._evidence else {}
        unit = DURATION if pa.types.is_duration(stored) else kinds.unit_of(whole, in_prediction=trained is not None)
        if trained is None:
            spelling |= {"unit": unit, "precision": "float32" if stored == pa.float32() else "float64"}
            if unit == DURATION and kinds.pairs_are_minutes(whole):
                spelling["pairs"] = "minutes"
        else:
            spelling |= {key: trained[key] for key in ("precision", "pairs") if key in trained}
            spelling["unit"] = trained.get("unit") or unit
            if spelling["unit"] == DURATION:  # a spreadsheet counts time in days
                spelling["bare"] = "days" if self._source.is_workbook else "seconds"
        if name in self._source.shown and not (name in self._evidence and self._evidence[name].units["%"]):
            spelling["shown"] = self._source.shown[name]
        return spelling

    def _decimal_spelling(self, name: str, whole: Evidence) -> dict[str, str]:
        column, trained = self._evidence[name], self._trained.get(name, {})
        customary, presumed = _customary_decimal(column, self._source.separator), trained.get("decimal")
        # Commas between fields speak for a decimal point, unless training has seen points between thousands.
        has_commas = self._source.separator == "," and not self._source.in_memory and len(self._source.names) > 1
        if has_commas and trained.get("thousands") != "." and not column.signs["comma"]:
            presumed = "."
        presumed = presumed or (customary if name in self._trained else None)
        marks = self._narrowed(name, _MARKS, presumed, [column.decimals, self._file_decimals, whole.decimals])
        if len(marks) > 1 and not presumed:
            hint = next(iter(self._likely_decimals)) if len(self._likely_decimals) == 1 else customary
            marks = [hint] if hint else marks
        decimal = self._chosen(name, "decimal", marks, column.decimals, "a decimal or a thousand")
        other = OTHER_MARK[decimal]
        thousands = other if column.signs[f"thousands {other}"] > column.decimals.telling[other, decimal] else ""
        if trained.get("decimal") == decimal:
            thousands = trained.get("thousands", thousands)
        return {"decimal": decimal, "thousands": thousands}

    def _spell_date(self, name: str, whole: Evidence) -> dict[str, str]:
        trained = self._trained.get(name)
        if trained is not None:  # a model without a clock was trained on UTC
            spelling = {key: trained[key] for key in ("clock", "form") if key in trained}
        else:
            spelling = {"clock": "local"} | ({"form": "time"} if kinds.are_times_of_day(whole) else {})
        if name not in self._evidence:
            return spelling
        column, presumed = self._evidence[name], (trained or {}).get("order")
        orders = _plausible_orders(column, presumed)
        if not column.orders.doubt(orders) and len({column.orders.fits[order] for order in orders}) == 1 < len(orders):
            # 2024-03-04 says nothing about how a later file means 03/04/2024.
            return spelling | ({"order": self._options.date_order} if self._options.date_order else {})
        customary = _customary_order(column, orders)
        presumed = presumed if presumed in orders else None if trained is None else customary
        orders = self._narrowed(name, orders, presumed, [column.orders, self._file_orders, whole.orders])
        if not presumed and _customary_order(column, orders):
            orders = ["dmy"]
        orders = sorted(orders, key=lambda order: -column.orders.fits[order])
        return spelling | {"order": self._chosen(name, "date_order", orders, column.orders, "several dates")}

    def _narrowed(self, name: str, choices: Sequence[str], presumed: str | None, votes: list[Votes]) -> list[str]:
        """The spellings that are left after the votes of the column, of its file, and of the column in all files."""
        column, file, _ = votes
        if presumed:
            return column.given(presumed, choices, file)
        for witness in votes:
            choices = column.unbeaten(choices, witness, in_prediction=name in self._trained)
        return list(choices)

    def _chosen(self, name: str, setting: str, choices: list[str], votes: Votes, readings: str) -> str:
        """The setting's value, or else the first choice. If the choices differ on a cell, the column is refused."""
        given: str | None = getattr(self._options, setting)
        if not given and (doubt := votes.doubt(choices)):
            place = f"{self._source.label}, {self._source.row_word} {doubt[0]}, column {name!r}"
            settings = " or ".join(f"data.{setting}={choice}" for choice in choices)
            self.refusals[name] = (
                f"{place}: {doubt[1]!r} could be {readings}, and the other cells do not settle it. Set {settings}"
            )
        return given or choices[0]

    def phrases(self, name: str) -> Iterator[str]:
        """What the user is told about a column."""
        spelling = {} if name in self.refusals else self.types[name].spelling
        signs = self._evidence[name].signs if name in self._evidence else Counter[str]()
        if spelling.get("decimal") == "," and signs["comma"]:
            yield "The decimal mark is a comma"
        elif spelling.get("thousands") == ".":
            yield "A point sets off thousands"
        if unit := spelling.get("unit"):
            yield "Durations are in seconds" if unit == DURATION else f"The sign {unit!r} was taken off the numbers"
        if unit == DURATION and signs["pair"]:
            in_hours = "Without mm:ss in the column's name, 3:45 means hours and minutes"
            yield "3:45 means minutes and seconds" if "pairs" in spelling else in_hours
        if order := spelling.get("order"):
            yield f"Dates start with the {_FIRST_PART[order]}"
        if "na" in spelling.get("levels", "") and signs["NA"]:
            yield "'NA' is taken for a category"
        if self.types[name].kind == "text" and name in self._evidence and kinds.are_codes(self._evidence[name]):
            yield "Digits are taken for codes"

    def changes(self, name: str) -> Iterator[str]:
        """How a column's cells are read differently from training's."""
        spelling, trained = self.types[name].spelling, self._trained.get(name, {})
        changed = {key: now for key, now in spelling.items() if trained.get(key, now) != now}
        if "order" in changed:
            yield f"Unlike in training, dates start with the {_FIRST_PART[changed['order']]}"
        if "decimal" in changed and self._evidence[name].signs["mark"]:
            yield f"Unlike in training, the decimal mark is a {_MARK_NAME[changed['decimal']]}"


def _likely_decimal(column: Evidence, separator: str | None) -> str | None:
    """Beside 477, 1,395 is a thousand: decimals that are cut short would also come with one or two digits."""
    marks = [mark for mark in (".," if separator == ";" else ",") if column.signs[f"ambiguous {mark}"]]
    is_open = len(column.decimals.unbeaten(_MARKS, column.decimals, in_prediction=False)) > 1
    return OTHER_MARK[marks[0]] if len(marks) == 1 and column.signs["hundreds"] and is_open else None


def _customary_decimal(column: Evidence, separator: str | None) -> str | None:
    """Semicolons are the separator of countries with a decimal comma, so only there is 1.234 in doubt."""
    signs = column.signs
    return None if (signs["ambiguous ."] and separator == ";") or (signs["ambiguous ,"] and separator != ",") else "."


def _plausible_orders(column: Evidence, presumed: str | None) -> list[str]:
    """Without `ymd` where it adds nothing to `dmy`, or where 01/03/24, 02/03/24, ... would be years and not days."""
    votes = column.orders
    is_like_dmy = not (votes.ambiguous["ymd", "dmy"] or votes.telling["ymd", "dmy"])
    n_years = {order: len(column.years.get(order, ())) for order in votes.unbeaten(ORDERS, votes, False)}
    has_more_years = presumed != "ymd" and n_years.get("ymd", 0) > min(n_years.values())
    return list(ORDERS[:2] if is_like_dmy or has_more_years else ORDERS)


def _customary_order(column: Evidence, orders: list[str]) -> str | None:
    """The day comes first in 03.04.2024, and in 03-Apr-24."""
    is_dotted = column.signs["dotted"] and "ymd" not in orders
    names_month = column.orders.doubt(orders) and not column.orders.doubt(ORDERS[:2])
    return "dmy" if orders[:2] == ["dmy", "mdy"] and (is_dotted or names_month) else None
