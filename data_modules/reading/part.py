"""One file of a table: its evidence, how its columns are spelt, and its typed rows."""

from collections.abc import Iterator, Mapping, Sequence

from tercet.data_modules.reading import spelling
from tercet.data_modules.reading.convert import convert
from tercet.data_modules.reading.evidence import GLANCE, Evidence, may_be_dates
from tercet.data_modules.reading.native import native_numbers
from tercet.data_modules.reading.source import Batch, Request, Source
from tercet.data_modules.table import Chunk, ColumnType, Kind


class Part:
    def __init__(self, source: Source, request: Request, chunk_rows: int) -> None:
        self.source, self._options, self._chunk_rows = source, request.options, chunk_rows
        self.expected = request.expected(source.names)
        self.stated = self._stated_kinds()
        self.types: dict[str, ColumnType] = {}
        self.refusals: dict[str, str] = {}  # of the ambiguous columns
        self.rows = range(source.n_rows or 0)
        self.survey(None)

    def _stated_kinds(self) -> dict[str, Kind]:
        """The kinds that the format states, but for numbers that may be dates."""
        numbers = [name for name, kind in self.source.kinds.items() if kind == "number" and name not in self.expected]
        first = next(self.source.batches(numbers, GLANCE), None) if numbers else None
        columns = first.columns if first else {}
        doubted = {name for name, column in columns.items() if may_be_dates(native_numbers(column[:GLANCE]))}
        return {name: kind for name, kind in self.source.kinds.items() if name not in doubted}

    def survey(self, rows: range | None) -> None:
        """Gathers evidence on the columns that need it, from all rows or from now on only from `rows`."""
        names = [name for name in self.source.names if not self._is_settled(name)]
        self.evidence = {name: Evidence() for name in names}
        if not names and self.source.n_rows is not None:
            self.rows = self.rows if rows is None else rows
            return
        n_rows = 0
        for batch in _within(self.source.batches(names, self._chunk_rows), rows):
            n_rows += len(batch.lines)
            for name, column in batch.columns.items():
                self.evidence[name].add(column, batch.lines)
        self.rows = range(n_rows) if rows is None else rows

    def _is_settled(self, name: str) -> bool:
        expected, stated = self.expected.get(name), self.stated.get(name)
        if expected and expected.kind == "text" and "levels" in expected.spelling:
            return True
        return stated in ("number", "date")

    def settle(self, wholes: Mapping[str, tuple[Kind, Evidence]]) -> None:
        """Fixes each column's spelling, given its kind and its evidence over all files."""
        own = {name: (kind, self.evidence[name]) for name, (kind, _) in wholes.items() if name in self.evidence}
        numbers = [column for kind, column in own.values() if kind == "number"]
        self._decimal = spelling.agreed([self.source.decimal, *map(spelling.proven_decimal, numbers)]) or (
            spelling.agreed(spelling.likely_decimal(column, self.source.separator) for column in numbers)
        )
        self._order = spelling.agreed(spelling.proven_order(column) for kind, column in own.values() if kind == "date")
        self.refusals.clear()
        spell = {"number": self._spell_number, "date": self._spell_date, "text": self._spell_text}
        for name, (kind, whole) in wholes.items():
            if name in own or kind == "text":
                self.types[name] = ColumnType(kind, spell[kind](name, whole))
            else:
                self.types[name] = ColumnType(kind)
        self.source.keep_as_text([name for name, type_ in self.types.items() if type_.kind == "text"])

    def _trained(self, name: str, key: str) -> str | None:
        return self.expected[name].spelling.get(key) if name in self.expected else None

    def _spell_text(self, name: str, whole: Evidence) -> dict[str, str]:
        trained = self._trained(name, "levels")
        return {"levels": spelling.marks_that_are_levels(whole) if trained is None else trained}

    def _spell_number(self, name: str, whole: Evidence) -> dict[str, str]:
        column, separator = self.evidence[name], self.source.separator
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
        return {"decimal": decimal or ".", "unit": spelling.unit_of(whole, self.expected.get(name))}

    def _spell_date(self, name: str, whole: Evidence) -> dict[str, str]:
        column = self.evidence[name]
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
        place = f"{self.source.label}, {self.source.row_word} {doubt[0]}, column {name!r}"
        self.refusals[name] = f"{place}: {doubt[1]!r} could be {readings}, and no other cell tells. Set {settings}"

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return _within(self.source.batches(names, self._chunk_rows), self.rows)

    def cells(self) -> Iterator[Batch]:
        return _within(self.source.cells(self._chunk_rows), self.rows)

    def pieces(self, names: Sequence[str]) -> Iterator[Chunk]:
        """Typed rows, in the source's own batches."""
        for batch in self.batches(names):
            converted = {name: convert(batch.columns[name], self.types[name]) for name in names}
            unreadable = {name: mask for name, (_, mask) in converted.items() if mask is not None}
            yield Chunk(0, len(batch.lines), {name: values for name, (values, _) in converted.items()}, unreadable)


def _within(batches: Iterator[Batch], rows: range | None) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        n_rows = len(batch.lines)
        if rows is not None and (start < rows.start or start + n_rows > rows.stop):
            kept = slice(min(max(rows.start - start, 0), n_rows), max(rows.stop - start, 0))
            batch = Batch({name: column[kept] for name, column in batch.columns.items()}, batch.lines[kept])
        start += n_rows
        if batch.lines:
            yield batch
