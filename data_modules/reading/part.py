"""One file of a table: the pass that gathers its evidence, and the passes that type its rows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tercet.data_modules.reading.arrays import as_arrow, from_numpy
from tercet.data_modules.reading.source import Batch, ReadRequest, Source
from tercet.data_modules.reading.typing.convert import convert
from tercet.data_modules.reading.typing.evidence import GLANCE, Evidence, is_named_date, may_be_dates
from tercet.data_modules.reading.typing.native import native_numbers
from tercet.data_modules.reading.typing.speller import Speller
from tercet.data_modules.table import Array, Chunk, Kind


class Part:
    def __init__(self, source: Source, request: ReadRequest, chunk_rows: int) -> None:
        self.source, self._options, self._chunk_rows = source, request.options, chunk_rows
        self.expected = request.expected(source.names)
        self.stated = self._stated_kinds()
        self.survey(np.empty(0, np.int64))

    def _stated_kinds(self) -> dict[str, Kind]:
        """The kinds that the format states, but for numbers that may be dates."""
        numbers = [name for name, kind in self.source.kinds.items() if kind == "number" and name not in self.expected]
        numbers = [name for name in numbers if name not in self.source.floats or is_named_date(name)]
        first = next(self.source.batches(numbers, GLANCE), None) if numbers else None
        columns = first.columns if first else {}
        doubted = {name for name, column in columns.items() if may_be_dates(name, native_numbers(column[:GLANCE]))}
        return {name: kind for name, kind in self.source.kinds.items() if name not in doubted}

    def survey(self, left_out: Array) -> None:
        """Gathers evidence on the columns that need it. From now on, the rows at these sorted positions are skipped."""
        self._left_out = left_out
        self.evidence = {name: Evidence(name) for name in self.source.names if not self._is_settled(name)}
        if not self.evidence and self.source.n_rows is not None:
            self.n_rows = self.source.n_rows - len(left_out)
            return
        self.n_rows = 0
        for batch in self.batches(list(self.evidence)):
            self.n_rows += len(batch.lines)
            for name, column in batch.columns.items():
                self.evidence[name].add(column, batch.lines, self.source.decimal)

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
        return _without(self.source.batches(names, self._chunk_rows), self._left_out)

    def cells(self) -> Iterator[Batch]:
        return _without(self.source.cells(self._chunk_rows), self._left_out)

    def pieces(self, names: Sequence[str]) -> Iterator[Chunk]:
        """Typed rows, in the source's own batches."""
        for batch in self.batches(names):
            converted = {name: convert(batch.columns[name], self.types[name]) for name in names}
            unreadable = {name: mask for name, (_, mask) in converted.items() if mask is not None}
            yield Chunk(0, len(batch.lines), {name: values for name, (values, _) in converted.items()}, unreadable)


def _without(batches: Iterator[Batch], left_out: Array) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        n_rows = len(batch.lines)
        first, last = np.searchsorted(left_out, [start, start + n_rows])
        if first < last:
            kept = np.delete(np.arange(n_rows), left_out[first:last] - start)
            columns = {name: as_arrow(column).take(from_numpy(kept)) for name, column in batch.columns.items()}
            batch = Batch(columns, np.asarray(batch.lines)[kept].tolist())
        start += n_rows
        if batch.lines:
            yield batch
