"""Generated files: any bytes end in a table or a message, and a clean table reads back however it is saved."""

import csv
import datetime
import gzip
import io
import json
import os
import zipfile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tercet.data_modules.reading import read_table
from tercet.data_modules.table import ColumnType, Labels, ReadOptions, concatenate
from tercet.errors import DataError

# TERCET_EXAMPLES=5000 makes a long and random run of it.
quick = settings(
    max_examples=int(os.environ.get("TERCET_EXAMPLES", 60)),
    derandomize="TERCET_EXAMPLES" not in os.environ,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
FRAME = pd.DataFrame({"x": [0.5, None, 3], "y": ["a", "é", "Total"], "z": pd.date_range("2020-03-04", periods=3)})
CELLS = [
    *["1", "2", "3", "2,5", "1.234", "1e999", "-inf", "$3", "7 kg", "20200304", "44929", "٣", "²", "1" * 30],
    *["x", "y", "Total", "Subtotal", "Mean", "", "", " ", "# c", "NA", "-", "é", "(m)", "Note: a", "sep=;"],
    *["3/4/20", "2020-03-04", "2020-13-45 25:61", "0000-00-00", "Mar-24", '"', '"a\nb"', "\r", "\0", "\ufeff", "\x1e"],
]
rows_of_cells = st.integers(1, 4).flatmap(
    lambda width: st.lists(
        st.lists(st.sampled_from(CELLS), min_size=width, max_size=width) | st.lists(st.sampled_from(CELLS), max_size=4)
    )
)
requests = st.fixed_dictionaries(
    {
        "expect": st.dictionaries(st.sampled_from("xy0"), st.sampled_from(["number", "date", "text"]).map(ColumnType)),
        "keep_empty_rows": st.booleans(),
        "options": st.builds(ReadOptions, header=st.sampled_from([None, None, None, True, False, 2])),
    }
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "table"


def read_all(path, content, **request):
    """The table and its columns as lists, with None for missing."""
    path.write_bytes(content)
    table = read_table(path, **request)
    chunks, columns = list(table.chunks(list(table.types))), {}
    assert sum(chunk.n_rows for chunk in chunks) == sum(map(len, table.cells())) == table.n_rows
    for name in table.types if chunks else ():
        column = concatenate([chunk.columns[name] for chunk in chunks])
        if isinstance(column, Labels):
            columns[name] = [column.levels[code] if code >= 0 else None for code in column.codes]
        else:
            columns[name] = [value if value == value else None for value in column.tolist()]
    return table, columns


def table_or_message(path, content, **request):
    try:
        return read_all(path, content, **request)[0]
    except DataError as error:
        assert path.name in str(error)


def saved(write):
    out = io.BytesIO()
    write(out)
    return out.getvalue()


SAMPLES = {
    "csv": FRAME.to_csv(index=False).encode(),
    "tsv": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "gz": gzip.compress(FRAME.to_csv(index=False).encode(), mtime=0),
    "zip": saved(lambda out: FRAME.to_csv(out, compression={"method": "zip", "archive_name": "a.csv"})),
    "json": FRAME.to_json(orient="records", date_format="iso").encode(),
    "jsonl": FRAME.to_json(orient="records", date_format="iso", lines=True).encode(),
    "parquet": saved(lambda out: FRAME.to_parquet(out, compression=None)),
    "feather": saved(FRAME.to_feather),
    "xlsx": saved(lambda out: FRAME.to_excel(out, index=False, engine="xlsxwriter")),
}


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        at, new = (
            draw(st.integers(0, len(content))),
            draw(st.binary(max_size=3) | st.sampled_from(CELLS).map(str.encode)),
        )
        content = content[:at] + new + content[at + draw(st.sampled_from([len(new), len(new), 0, 9, len(content)])) :]
    return content


@quick
@given(st.binary() | st.text().map(str.encode), st.sampled_from(["", ".json", ".parquet"]), requests)
def test_any_bytes_give_a_table_or_a_message(path, content, suffix, asked):
    table_or_message(path.with_suffix(suffix), content, **asked)


@pytest.mark.parametrize("suffix", SAMPLES)
@quick
@given(data=st.data())
def test_a_damaged_file_gives_a_table_or_a_message(path, suffix, data):
    table_or_message(path.with_suffix(f".{suffix}"), data.draw(damaged(SAMPLES[suffix])), **data.draw(requests))


@quick
@given(st.data(), st.sampled_from(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"]))
def test_a_workbook_with_a_damaged_part_gives_a_table_or_a_message(path, data, part):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(SAMPLES["xlsx"])) as whole, zipfile.ZipFile(out, "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, data.draw(damaged(whole.read(name))) if name == part else whole.read(name))
    table_or_message(path, out.getvalue())


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*CELLS, "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(CELLS), inner, max_size=2),
    max_leaves=3,
)


@quick
@given(st.lists(st.dictionaries(st.sampled_from(["x", "y", "", "x.y", "\ud800"]), json_values)), requests)
def test_any_records_give_a_table_or_a_message(path, records, asked):
    table_or_message(path.with_suffix(".json"), json.dumps(records).encode(), **asked)


@quick
@given(rows_of_cells, st.sampled_from(",;\t "), requests)
def test_every_line_is_a_row_or_counted_or_refused(path, rows, separator, asked):
    content = "".join(separator.join(row) + "\n" for row in rows)
    table = table_or_message(path, content.encode(), **asked)
    if table and '"' not in content:
        has_header = not any("no header" in note for note in table.notes)
        assert has_header + table.n_rows + sum(table.skipped.values()) == len(content.encode().splitlines())


WORDS = {"cp949": ["서울 특별시", "부산 광역시"], "cp1252": ["São Paulo", "Zürich"], "utf-8": ["m²", "東京"]}
NUMBERS = st.integers(-(10**6), 10**6).map(lambda cents: cents / 100)
DAYS = st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2060, 1, 1)).map(
    lambda moment: datetime.datetime(*moment.timetuple()[:3])
)


@st.composite
def clean_tables(draw, words):
    """The first and the last row are full, since a lone phrase there may as well be a title or a note."""
    n_rows = draw(st.integers(2, 12))
    kinds = {"amount": NUMBERS, "count": st.integers(0, 999), "day": DAYS, "home town": st.sampled_from(words)}
    names = draw(st.permutations(list(kinds)))[: draw(st.integers(2, 4))]
    gaps = st.lists(st.integers(1, n_rows - 2), max_size=n_rows // 2) if n_rows > 2 else st.just([])
    empty = {name: draw(gaps) for name in names[1:]}
    return {
        name: [None if row in empty.get(name, ()) else draw(kinds[name]) for row in range(n_rows)] for name in names
    }


@quick
@given(
    st.data(),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%Y/%m/%d"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp949", "cp1252"]),
    st.lists(st.sampled_from(["Sales report", "Sales, by town", "As of 2024-03-04", "2024", ""]), unique=True),
    st.booleans(),
)
def test_a_clean_table_reads_back_however_it_is_saved(
    path, data, separator, decimal, date_form, quoting, line_end, encoding, titles, is_padded
):
    def written(value):
        if isinstance(value, datetime.datetime):
            return value.strftime(date_form)
        return str(value).replace(".", decimal) if isinstance(value, float) else value

    words = ["Oslo", "New York", 'the "Bay"', "a, b; c", "two\nlines", *WORDS.get(encoding, WORDS["utf-8"])]
    columns = data.draw(clean_tables(words))
    padding = [""] * (len(columns) - 1) * is_padded
    rows = [list(columns), *(list(map(written, row)) for row in zip(*columns.values(), strict=True))]
    for at in data.draw(st.lists(st.integers(0, len(rows)), max_size=3)):
        rows.insert(at, ["", *padding] if is_padded else [])
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator="\r\n")
    writer.writerows([[title, *padding] if title or is_padded else [] for title in titles] + rows)
    content = out.getvalue().replace("\r\n", line_end).encode(encoding)
    # A few Korean words amid English ones can pass for cp1252.
    options = ReadOptions(encoding=encoding if encoding == "cp949" else None)
    assert read_all(path, content, options=options)[1] == columns
