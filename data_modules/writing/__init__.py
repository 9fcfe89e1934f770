"""Writes tables as CSV, Parquet or xlsx, so that a spreadsheet shows them as they are."""

import secrets
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from tercet.data_modules.reading.arrays import Arrow, from_numpy, from_strings
from tercet.data_modules.table import Labels, Values, is_missing
from tercet.data_modules.writing.delimited import print_csv, write_csv
from tercet.data_modules.writing.workbook import write_xlsx
from tercet.errors import StorageError
from tercet.machine import replace_file


def write_table(batches: Iterable[pa.Table], output: Path | None) -> None:
    """Writes in the format that the suffix names, or CSV to standard output. The file appears whole or not at all."""
    if output is None:
        print_csv(batches)
        return
    writers = {".csv": write_csv, ".parquet": _write_parquet, ".xlsx": write_xlsx}
    write = writers.get(output.suffix.lower())
    if write is None:
        raise StorageError(f"Cannot write {str(output)!r}: its name must end in one of {', '.join(writers)}.")
    partial = output.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            write(batches, partial)
            replace_file(partial, output)
        finally:
            partial.unlink(missing_ok=True)
    except (OSError, pa.ArrowException) as error:
        raise StorageError(f"Cannot write {str(output)!r}: {getattr(error, 'strerror', None) or error}.") from error


def arrow_column(values: Values) -> Arrow:
    """Typed values as a column to write, with nulls for the missing ones. Unlike `pa.array`, it needs no pandas."""
    present = ~is_missing(values)
    if isinstance(values, Labels):
        return from_strings(values.levels).take(from_numpy(values.codes, present))
    return from_numpy(values, present)


def _write_parquet(batches: Iterable[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = iter(batches)
    first = next(tables, pa.Table.from_arrays([], names=[]))
    with path.open("wb") as file, ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
