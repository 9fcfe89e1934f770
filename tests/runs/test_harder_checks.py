"""A random split is checked against the latest rows, and against ids that training never saw."""

import numpy as np
import pandas as pd
import pytest
from time_tables import SMALL, daily

import tercet
from pages import page_of
from support import mixed_table


def patients(name="patient", label="P{}".format):
    """Five visits each. A patient's value is all that there is to learn."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: map(label, range(80)), "age": random.uniform(20, 80, 80), "y": random.normal(size=80)})
    table = table.loc[table.index.repeat(5)]
    return table.assign(y=table.y + random.normal(0, 0.2, 400))


def test_the_score_on_new_patients_stands_beside_the_random_one(train):
    run = train(patients(), *SMALL, "model.members=4")
    unseen = run.result["unseen"]
    assert run.result["metrics"]["test"]["r2"] > 0.7 and unseen["metrics"]["r2"] < 0.2
    assert (unseen["column"], unseen["rows"], unseen["quick_fit"]) == ("patient", 80, {"members": 2, "rows": 320})
    assert "data.group=patient" in run.out + run.err
    assert "On unseen values of patient, the RMSE is" in page_of(run).text


@pytest.mark.parametrize(
    ("table", "more", "column"),
    [
        (patients("subject", int), [], "subject"),
        (patients("code"), [], "code"),
        (patients(), ["data.drop=[patient]"], "patient"),
        (patients(), ["data.group=patient"], None),
        (mixed_table(), [], None),
    ],
)
def test_which_column_is_an_id(train, table, more, column):
    assert train(table, *more).result.get("unseen", {}).get("column") == column


def test_a_clearly_worse_score_on_the_latest_rows_is_in_the_headline(train):
    noise = np.random.default_rng(0).normal(size=200)
    assert "RMSE on the latest rows" in page_of(train(daily(np.arange(200) ** 2 / 100 + noise))).text
    assert "on the latest rows" not in page_of(train(daily(np.arange(200) + noise))).text.lower()


def test_predict_notes_rows_after_the_training_dates(train):
    table, rows = daily(np.random.default_rng(0).normal(size=100)), {"date": ["2020-02-01", "2020-04-20"]}
    with pytest.warns(UserWarning, match="1 of 2 rows lie after the training dates.*data.time=date"):
        notes = tercet.load(train(table).path).predict_table(rows).notes
    assert notes.tolist() == ["", "after the training dates: date"]
    assert not tercet.load(train(table, "data.time=date").path).predict_table(rows).notes.any()
