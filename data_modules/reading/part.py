"""One file of a table: the pass that gathers its evidence, and the passes that type its rows."""

from collections.abc import Iterator, Mapping, Sequence

from tercet.data_modules.reading.convert import convert
from tercet.data_modules.reading.evidence import GLANCE, Evidence, may_be_dates
from tercet.data_modules.reading.native import native_numbers
from tercet.data_modules.reading.source import Batch, Request, Source
from tercet.data_modules.reading.speller import Speller
from tercet.data_modules.table import Chunk, Kind


class Part:
    def __init__(self, source: Source, request: Request, chunk_rows: int) -> None:
        self.source, self._options, self._chunk_rows = source, request.options, chunk_rows
        self.expected = request.expected(source.names)
        self.stated = self._stated_kinds()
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
                self.evidence[name].add(column, batch.lines, self.source.decimal)
        self.rows = range(n_rows) if rows is None else rows

    def _is_settled(self, name: str) -> bool:
        expected, stated = self.expected.get(name), self.stated.get(name)
        if expected and expected.kind == "text" and "levels" in expected.spelling:
            return True
        return stated in ("number", "date")

    def settle(self, wholes: Mapping[str, tuple[Kind, Evidence]]) -> None:
        """Fixes each column's spelling, given its kind and its evidence over all files."""
        speller = Speller(self.source, self._options, self.expected, self.evidence, wholes)
        self.types, self.refusals, self.phrases = speller.types, speller.refusals, speller.phrases
        self.source.keep_as_text([name for name, type_ in self.types.items() if type_.kind == "text"])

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
