"""One file of a table: the pass that gathers its evidence, and the passes that type its rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from tercet.data_modules.reading.arrays import as_arrow, distinct_texts, from_numpy
from tercet.data_modules.reading.source import Batch, ReadRequest, Source
from tercet.data_modules.reading.speller import Speller
from tercet.data_modules.reading.typing.convert import convert
from tercet.data_modules.reading.typing.evidence import GLANCE, Evidence, is_named_date, may_be_dates
from tercet.data_modules.reading.typing.kinds import count_numbers
from tercet.data_modules.reading.typing.native import native_numbers
from tercet.data_modules.reading.typing.numbers import are_too_long
from tercet.data_modules.table import Array, Chunk, Kind, Unreadable


class Part:
    def __init__(self, source: Source, request: ReadRequest, chunk_rows: int) -> None:
        self.source, self.request, self._chunk_rows = source, request, chunk_rows
        self.expected = request.expected(source.names)
        self.stated = self._stated_kinds()
        # The source must not convert numbers early with another decimal mark than training had.
        trained = request.trained(source.names)
        marks = {name: trained[name].get("decimal", ".") for name in trained if self.expected[name].kind == "number"}
        source.keep_as_text([name for name, mark in marks.items() if mark != (source.decimal or ".")])
        self.survey(np.empty(0, np.int64))

    def _stated_kinds(self) -> dict[str, Kind]:
        """The kinds that the format states, except for numbers that may be dates or codes."""
        numbers = [name for name, kind in self.source.kinds.items() if kind == "number" and name not in self.expected]
        floats = {name for name in numbers if pa.types.is_floating(self.source.stored[name])}
        if not self.source.in_memory:  # in a file, even a glance takes time
            numbers = [name for name in numbers if name not in floats or is_named_date(name)]
        first = next(self.source.batches(numbers, GLANCE), None) if numbers else None
        heads = {name: native_numbers(column[:GLANCE]) for name, column in first.columns.items()} if first else {}
        doubted = {
            name
            for name, head in heads.items()
            if not pa.types.is_duration(self.source.stored[name])
            and (may_be_dates(name, head) or (name not in floats and are_too_long(head).any()))
        }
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
        speller = Speller(self.source, self.request, self.evidence, wholes)
        self.types, self.refusals = speller.types, speller.refusals
        self.phrases, self.changes = speller.phrases, speller.changes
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

    def unreadable(self) -> Iterator[tuple[str, Unreadable]]:
        """The unreadable cells of each batch, by column."""
        names = [name for name in self.source.names if name not in self.refusals and self._may_be_unreadable(name)]
        for batch in self.batches(names) if names else ():
            for name, column in batch.columns.items():
                if (mask := convert(column, self.types[name])[1]) is not None:
                    texts, codes = distinct_texts(as_arrow(column).filter(from_numpy(mask)))
                    counts = Counter(codes.tolist())
                    examples = tuple(texts[code].as_py() for code, _ in counts.most_common(Unreadable.N_EXAMPLES))
                    yield name, Unreadable(counts.total(), examples)

    def _may_be_unreadable(self, name: str) -> bool:
        """Spares clean columns a pass."""
        type_, column = self.types[name], self.evidence.get(name)
        if column is None or type_.kind == "text":
            return type_.kind == "date"
        if type_.kind == "date":
            n_dates = column.orders.fits[type_.spelling.get("order", "dmy")]
            return n_dates < column.n_filled or column.signs["open end"] > 0
        has_both_marks = column.decimals.telling[type_.spelling["thousands"], type_.spelling["decimal"]] > 0
        return has_both_marks or count_numbers(column, type_.spelling["unit"]) < column.n_filled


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
