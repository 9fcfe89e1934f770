"""What `train` and `inspect` say of a table's cells."""

import json

import numpy as np
import pandas as pd
import pytest

import tercet
from support import mixed_table


def test_unreadable_cells_are_counted_and_quoted(train, cli):
    table = mixed_table(100)
    run = train(table.assign(y=table.y.astype(str).mask(table.index < 7, "<0.5")))
    sentence = "Column 'y' has 7 unreadable cells, which count as missing: '<0.5'."
    assert sentence in run.result["notices"] and sentence in " ".join((run.out + run.err).split())
    assert sentence in " ".join(cli("inspect", f"{run.path}.csv").out.split())
    column = json.loads(cli("inspect", f"{run.path}.csv", "--json").out)["columns"]["y"]
    assert (column["unreadable"], column["unreadable_examples"]) == (7, ["<0.5"])


def test_clock_times_are_shown_as_such_and_have_no_latest_rows(train, cli):
    table = mixed_table(96).assign(at=[f"{n // 4:02}:{n % 4 * 15:02}" for n in range(96)])
    run = train(table)
    shown = cli("inspect", f"{run.path}.csv").out
    assert "23:45:00" in shown and "1970" not in shown
    assert run.result["columns"]["at"]["role"] == "date" and "latest" not in run.result


@pytest.mark.parametrize("rare", ["4+", "other"])
def test_a_single_row_of_a_class_is_kept(train, rare):
    run = train(mixed_table(61).assign(y=[*["1", "2", "3"] * 20, rare]), "data.task=classification")
    assert run.result["classes"] == ["1", "2", "3", rare]


def test_a_target_padded_with_zeros_is_an_amount(train):
    table = mixed_table(100)
    amounts = (table.y * 10).astype(int)
    padded, plain = train(table.assign(y=amounts.map("{:05}".format))), train(table.assign(y=amounts))
    assert padded.result["metrics"] == plain.result["metrics"]
    assert tercet.load(padded.path).evaluate(table.assign(y=amounts)) == tercet.load(plain.path).evaluate(
        table.assign(y=amounts)
    )


def test_a_dropped_column_may_hold_lists(cli):
    table = pd.DataFrame({"x": np.arange(30.0), "tags": [[1] * (n % 3) for n in range(30)], "y": np.arange(30.0)})
    assert tercet.train(table, "y", ["report=false", "data.drop=[tags]"]).model.features == ["x"]
