"""How one file spells its columns: the order in which settings, cells, other files and custom are asked."""

from collections.abc import Iterator, Mapping

from tercet.data_modules.reading.source import Source
from tercet.data_modules.reading.typing import spelling
from tercet.data_modules.reading.typing.evidence import Evidence
from tercet.data_modules.table import ColumnType, Kind, ReadOptions


class Speller:
    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        expected: Mapping[str, ColumnType],
        evidence: Mapping[str, Evidence],
        wholes: Mapping[str, tuple[Kind, Evidence]],
    ) -> None:
        """`evidence` is from this file. `wholes` has each column's kind, and its evidence over all files."""
        self._source, self._options, self._expected, self._evidence = source, options, expected, evidence
        numbers = [column for name, column in evidence.items() if wholes[name][0] == "number"]
        dates = [column for name, column in evidence.items() if wholes[name][0] == "date"]
        self._decimal = spelling.agreed([source.decimal, *map(spelling.proven_decimal, numbers)]) or (
            spelling.agreed(spelling.likely_decimal(column, source.separator) for column in numbers)
        )
        self._order = spelling.agreed(map(spelling.proven_order, dates))
        self.refusals: dict[str, str] = {}  # of the ambiguous columns
        spell = {"number": self._spell_number, "date": self._spell_date, "text": self._spell_text}
        self.types = {
            name: ColumnType(kind, spell[kind](name, whole) if name in evidence or kind == "text" else {})
            for name, (kind, whole) in wholes.items()
        }
        for name, shown in source.shown.items():
            if self.types[name].kind == "number" and not (name in evidence and evidence[name].units["%"]):
                self.types[name] = ColumnType("number", {**self.types[name].spelling, "shown": shown})

    def _trained(self, name: str, key: str) -> str | None:
        return self._expected[name].spelling.get(key) if name in self._expected else None

    def _spell_text(self, name: str, whole: Evidence) -> dict[str, str]:
        trained = self._trained(name, "levels")
        return {"levels": spelling.marks_that_are_levels(whole) if trained is None else trained}

    def _spell_number(self, name: str, whole: Evidence) -> dict[str, str]:
        column, separator = self._evidence[name], self._source.separator
        decimal = (
            self._options.decimal
            or spelling.proven_decimal(column)
            or self._decimal
            or spelling.proven_decimal(whole)
            or ("." if separator == "," and "," not in column.doubts else None)
            or self._trained(name, "decimal")
            or spelling.customary_decimal(column, separator)
        )
        if decimal is None:
            doubt = min(column.doubts[mark] for mark in ".," if mark in column.doubts)
            self._refuse(name, doubt, "a decimal or a thousand", "data.decimal=. or data.decimal=,")
        return {"decimal": decimal or ".", "unit": spelling.unit_of(whole, self._expected.get(name))}

    def _spell_date(self, name: str, whole: Evidence) -> dict[str, str]:
        column = self._evidence[name]
        possible = spelling.possible_orders(column)
        hints = (
            spelling.proven_order(column),
            self._order,
            spelling.proven_order(whole),
            spelling.customary_order(column),
            self._trained(name, "order"),
        )
        order = self._options.date_order or next((hint for hint in hints if hint in possible), None)
        if doubt := spelling.date_doubt(column):
            if order is None:
                self._refuse(name, doubt, "several dates", " or ".join(f"data.date_order={it}" for it in possible))
        elif len(possible) > 1:  # 2024-03-04 says nothing about how a later file means 03/04/2024
            return {"order": self._options.date_order} if self._options.date_order else {}
        return {"order": order or possible[0]}

    def _refuse(self, name: str, doubt: tuple[int, str], readings: str, settings: str) -> None:
        place = f"{self._source.label}, {self._source.row_word} {doubt[0]}, column {name!r}"
        self.refusals[name] = f"{place}: {doubt[1]!r} could be {readings}, and no other cell tells. Set {settings}"

    def phrases(self, name: str) -> Iterator[str]:
        """What the user is told about a column."""
        spelt = {} if name in self.refusals else self.types[name].spelling
        if spelt.get("decimal") == ",":
            if self._evidence[name].signs["comma"]:
                yield "The decimal mark is a comma"
            elif "." in self._evidence[name].doubts:
                yield "A point sets off thousands"
        if unit := spelt.get("unit"):
            yield f"The sign {unit!r} was taken off the numbers"
        if order := spelt.get("order"):
            yield f"Dates start with the { {'d': 'day', 'm': 'month', 'y': 'year'}[order[0]] }"
        if "na" in spelt.get("levels", "") and name in self._evidence and self._evidence[name].signs["na"]:
            yield "'NA' is taken for a category"
