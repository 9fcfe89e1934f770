import numpy as np
import pandas as pd


def test_only_rows_equal_in_every_cell_are_duplicates(train):
    table = pd.DataFrame({"town": [f"town {n}" for n in np.arange(3000) // 5], "y": np.arange(3000) % 5 * 1.5})
    assert train(table).result["duplicate_test_rows"] == 0
    doubled = pd.concat([table, table.assign(town=table.town.str.upper())], ignore_index=True)
    run = train(doubled)
    tested = run.csv("predictions.csv").query("split == 'test'").row - 1
    assert run.result["duplicate_test_rows"] == np.count_nonzero(~np.isin((tested + 3000) % 6000, tested))


def test_a_class_that_the_test_rows_lack_is_named_and_raises_no_alarm(train):
    y = np.where(np.arange(300) < 2, "fraud", "fine")
    notices = train(pd.DataFrame({"x": np.random.default_rng(0).normal(size=300), "y": y})).result["notices"]
    assert any("test rows have no 'fraud'" in note for note in notices)
    assert not any("near perfect" in note for note in notices)


def test_a_class_with_few_test_rows_is_named(train):
    y = np.where(np.arange(300) < 10, "fraud", "fine")
    notices = train(pd.DataFrame({"x": np.random.default_rng(0).normal(size=300), "y": y})).result["notices"]
    assert any("fewer than 5 of 'fraud'" in note for note in notices)


def test_one_rare_row_found_raises_no_alarm_of_leakage(train):
    y = np.arange(300) < 5
    result = train(pd.DataFrame({"x": np.random.default_rng(0).normal(size=300) + 9 * y, "y": y})).result
    assert result["metrics"]["test"]["accuracy"] == 1
    assert not any("near perfect" in note for note in result["notices"])


def test_unreadable_and_wild_cells_of_a_test_file_are_named(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 2))
    (tmp_path / "test.csv").write_text("X,y\n1,1\noops,2\n0,tbd\n1,99999\n")
    run = train(pd.DataFrame({"x": x[:, 0], "y": x.sum(axis=1)}), f"data.test_path={tmp_path / 'test.csv'}")
    for words in (("'X' of the test file", "'oops'"), ("'y' of the test file", "'tbd'"), ("99999", "not the model")):
        assert any(all(word in note for word in words) for note in run.result["notices"]), words


def test_a_mark_that_may_be_a_class_is_not_dropped_in_silence(train):
    notices = train(pd.DataFrame({"x": np.arange(90) % 7, "y": ["yes", "no", "NA"] * 30})).result["notices"]
    assert any(note.startswith("30 rows have no class in 'y'") for note in notices)
