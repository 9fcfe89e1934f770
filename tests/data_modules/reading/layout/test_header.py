"""Headers of several rows, with blank cells, and below comments."""

import numpy as np
import pytest
from reading_support import values

N_ROWS = 12
FRUIT = ["{n},{number},Apple,,Plum,yes", "{n},{number},,Pear,,no", "{n},{number},Apple,Pear,,yes"]
ANSWERS = ["r{n},Good,Bad,yes", "r{n},Bad,Bad,no", "r{n},Good,Good,yes"]
FIVE = ["{number},{number}.5,{n}7,{n}.25,{number}"]


def body(*patterns, n_rows=N_ROWS):
    numbers = np.random.default_rng(0).integers(100, 999, n_rows)
    return "".join(patterns[n % len(patterns)].format(n=n + 1, number=it) + "\n" for n, it in enumerate(numbers))


def assert_read_alike(read, header, patterns, names, n_rows=N_ROWS):
    """In training, in prediction, and in the prediction of a single row."""
    trained = read(header + body(*patterns, n_rows=n_rows))
    assert (list(trained.types), trained.n_rows) == (names, n_rows)
    assert not any(chunk.unreadable for chunk in trained.chunks(names))
    for n in (n_rows, 1):
        new = read(header + body(*patterns, n_rows=n), trained.types, keep_empty_rows=True)
        assert values(new) == {name: cells[:n] for name, cells in values(trained).items()}


@pytest.mark.parametrize(
    ("header", "patterns", "names"),
    [
        ("y,AM,,PM,\n,in,out,in,out", FIVE, "y,AM in,AM out,PM in,PM out"),
        ("y,AM,,PM\n,in,out,in,out", FIVE, "y,AM in,AM out,PM in,PM out"),
        (",AM,,PM,\ny,in,out,in,out", FIVE, "y,AM in,AM out,PM in,PM out"),
        ("y,AM,AM,PM,PM\ny,in,out,in,out", FIVE, "y,AM in,AM out,PM in,PM out"),
        (",AM,AM,PM,PM\n,in,out,in,out\ny,,,,", FIVE, "y,AM in,AM out,PM in,PM out"),
        ("Traffic,,,,\n\nAM,,PM,,y\nin,out,in,out,", FIVE, "AM in,AM out,PM in,PM out,y"),
        ("Traffic,,,,\ny,AM,,PM,\n,in,out,in,out", FIVE, "y,AM in,AM out,PM in,PM out"),
        ("y,Size,,,\n,w,h,d,kg", FIVE, "y,w,h,d,kg"),
        (",Size,,,Price\nid,w,h,d,y", FIVE, "id,w,h,d,y"),
        ("y,Sales,,Cost,\n,2020,2021,2020,2021", FIVE, "y,Sales 2020,Sales 2021,Cost 2020,Cost 2021"),
        ("y,2020,,2021,\n,men,women,men,women", FIVE, "y,2020 men,2020 women,2021 men,2021 women"),
        ("y,Before,,After,\n,1,2,1,2", FIVE, "y,Before 1,Before 2,After 1,After 2"),
        ("y,Bus,,,\n,AM,,PM,\n,in,out,in,out", FIVE, "y,Bus AM in,Bus AM out,Bus PM in,Bus PM out"),
        ("y,a,b,c,d\nkg,m,m,s,s", FIVE, "y,a,b,c,d"),
        ("Report,,,,\n,a,a,c,d", FIVE, "Unnamed: 0,a,a.1,c,d"),
        ("id,Age,Fruit,,,Again\n,,Apple,Pear,Plum,", FRUIT, "id,Age,Fruit Apple,Fruit Pear,Fruit Plum,Again"),
        (
            "id,Age,Fruit,,,Again\n,Open-Ended Response,Apple,Pear,Plum,Response",
            FRUIT,
            "id,Age,Fruit Apple,Fruit Pear,Fruit Plum,Again",
        ),
        ("id,Rate,,Again\n,Food,Staff,Response", ANSWERS, "id,Rate Food,Rate Staff,Again"),
        ("id,Food,Staff,Again\n,Response,Response,Response", ANSWERS, "id,Food,Staff,Again"),
        (
            "id,Q1,Q2,Q3\nResponse ID,The food?,The staff?,Again?\n" + ",".join(['"{""ImportId"":""a""}"'] * 4),
            ANSWERS,
            "id,Q1,Q2,Q3",
        ),
    ],
)
def test_several_rows_name_the_columns(read, header, patterns, names):
    assert_read_alike(read, header + "\n", patterns, names.split(","))


@pytest.mark.parametrize(
    "content",
    [
        "name,,y\nBob,Smith,\nAl,Jones,3\nCy,Lee,4\n",
        "name,a,a,b,b\nBob,0,1,0,1\nAl,1,1,0,0\nCy,1,0,0,1\n",
        "id,Fruit,\n1,Apple,Pear\n2,Apple,\n3,,Pear\n",
        "tag,y\n# 5,\n#tea,2\n% off,\n",
        "text,reply\nWhy?,And you?\nWho?,Me\nWhere?,Here\n",
    ],
)
def test_a_first_row_of_data_is_no_second_header(read, content):
    assert read(content).n_rows == 3


def test_a_model_keeps_the_names_of_a_single_header_row(read):
    content = ",AM,,PM,\ny,in,out,in,out\n" + body(*FIVE)
    trained = read(content, header=2)
    assert list(trained.types) == list(read(content, trained.types).types) == ["y", "in", "out", "in.1", "out.1"]


def test_joined_files_repeat_both_rows_of_the_header(read):
    table = read(("y,AM,,PM,\n,in,out,in,out\n" + body(*FIVE)) * 2)
    assert (table.n_rows, table.skipped) == (2 * N_ROWS, {"label": 1, "repeated header": 2})


@pytest.mark.parametrize(
    ("header", "pattern", "names"),
    [
        ("Week\t", "March {n}, 2020\t1,{number},000", "Week,Unnamed: 1"),
        ("Week of sale,", "2020-03-{n:02},{number}", "Week of sale,Unnamed: 1"),
        ("Country;", "land{n};{number}", "Country,Unnamed: 1"),
        (",Sales", "land{n},{number}", "Unnamed: 0,Sales"),
        (",,,y", "{n},a,{n}.5,{number}", "Unnamed: 0,Unnamed: 1,Unnamed: 2,y"),
        ("Sales,\nx,", "{n},{number}", "x,Unnamed: 1"),
        ("a,,c", "{n},b,{number}", "a,Unnamed: 1,c"),
    ],
)
def test_a_header_may_have_blank_cells(read, header, pattern, names):
    assert_read_alike(read, header + "\n", [pattern], names.split(","))


@pytest.mark.parametrize("separator", " ,;\t")
@pytest.mark.parametrize("names", ["", "t|n|y", "# t|n|y"])
@pytest.mark.parametrize(("mark", "n_copies"), [("# ", 130), ("#", 1), ("% ", 1), ("// ", 1)])
def test_a_block_of_comments_stands_above_the_table(read, separator, names, mark, n_copies):
    lines = ["one two three", "a, b, c", "", 'he said, "so', "1 2 3", "x; y; z", "the gaps have a negative code"]
    header = (
        "".join(f"{mark}{line}\n" for line in lines) * n_copies + names.replace("|", separator) + "\n" * bool(names)
    )
    first = "# t" if "#" in names and separator != " " else "t"
    pattern = separator.join(["{n}", "7", "{number}.5"])
    assert_read_alike(read, header, [pattern], [first, "n", "y"] if names else ["0", "1", "2"])


@pytest.mark.parametrize("separator", " ,")
@pytest.mark.parametrize(
    "comment", ["# new sensor", "# a, b, c", "# from here on, a, b, c and d are new", "#", "# x,,"]
)
@pytest.mark.parametrize("n_above", [0, 5, N_ROWS])
def test_comments_may_stand_amid_the_rows(read, separator, comment, n_above):
    pattern = separator.join(["{n}", "7", "{number}.5"])
    rows = body(pattern, n_rows=n_above) + f"{comment}\n" * 2 + body(pattern, n_rows=N_ROWS - n_above)
    table = read(separator.join("tny") + "\n" + rows)
    assert (list(table.types), table.n_rows, sum(table.skipped.values())) == (["t", "n", "y"], N_ROWS, 2)


def test_a_model_without_names_takes_a_word_above_its_columns_for_a_title(read):
    rows = body("{n},{number}")
    assert list(read("Sales,\n" + rows, read(rows).types, keep_empty_rows=True).types) == ["0", "1"]


def test_a_sentence_with_as_many_commas_as_the_header_is_a_title(read):
    table = read("These were counted, in spring, by us.\n\na,b,y\n" + "1,2,3\n4,5,7\n" * 10)
    assert (list(table.types), table.n_rows) == (["a", "b", "y"], 20)
