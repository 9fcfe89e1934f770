"""What the tests of reading share."""

import csv
import io

import pandas as pd

from tercet.data_modules.table import Labels

XY = {"x": [1, 3, 5], "y": [2.5, 4, 6]}


def values(table):
    """Each column as a list, with None for missing."""
    columns = {name: [] for name in table.types}
    for chunk in table.chunks(list(table.types)):
        for name, column in chunk.columns.items():
            if isinstance(column, Labels):
                columns[name] += [column.levels[code] if code >= 0 else None for code in column.codes]
            else:
                columns[name] += [value if value == value else None for value in column.tolist()]
    return columns


def as_frame(table):
    def plain(column):
        if isinstance(column, Labels):
            return [column.levels[code] if code >= 0 else None for code in column.codes]
        return column

    chunks = table.chunks(list(table.types))
    frames = [pd.DataFrame({name: plain(column) for name, column in chunk.columns.items()}) for chunk in chunks]
    return pd.concat(frames, ignore_index=True)


def one_column(cells, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("x", "n"), *((cell, 7) for cell in cells)])
    return out.getvalue()
