import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx

import tercet
from support import BACKENDS, ROOT, mixed_table

FORMAT_1 = ROOT / "tests" / "format1"


def predicted(cli, *arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).out), keep_default_na=False, dtype=str)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("model", "n_classes"), [("linear", 0), ("mlp", 3)])
def test_the_saved_model_reproduces_the_test_metrics(train, cli, backend, model, n_classes):
    table = mixed_table(n_classes=n_classes)
    table.loc[::7, ["a", "kind"]] = np.nan
    run = train(table, f"backend={backend}", f"model={model}", "trainer.epochs=5")
    held = run.csv("predictions.csv").query("split == 'test'")
    table.loc[held.row - 1].to_csv("test.csv", index=False)
    shutil.move(run.path / "model", "alone")
    metrics = json.loads(cli("evaluate", "alone", "test.csv", "--json").out)
    assert metrics.pop("rows") == {"read": 60, "scored": 60}
    assert metrics == approx(run.result["metrics"]["test"], rel=1e-12)


def test_loading_needs_no_framework(train):
    run = train("backend=torch", "model=mlp", "trainer.epochs=1")
    code = "import sys, tercet; tercet.load(sys.argv[1]); print({'torch', 'tensorflow', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, run.path], text=True) == "set()\n"


def test_columns_are_matched_by_name_and_the_format_is_worked_out_afresh(train, cli):
    table = mixed_table()
    run = train(table)
    other = (
        table.drop(columns="y")
        .iloc[:, ::-1]
        .rename(columns={"b": " B "})
        .assign(extra="x", kind=table.kind.str.upper())
    )
    other.to_csv("other.csv", sep=";", decimal=",", index=False)
    rows = predicted(cli, run.path, "other.csv")
    np.testing.assert_allclose(rows.prediction.astype(float), tercet.load(run.path).predict(table), rtol=1e-12)
    assert list(rows) == ["kind", "c", "B", "a", "extra", "prediction", "notes"]
    table.drop(columns="c").to_csv("short.csv", index=False)
    assert "lacks 'c'" in cli("predict", run.path, "short.csv", status=2).err


def test_doubtful_rows_are_kept_and_marked(train, cli):
    run = train(mixed_table())
    Path("new.csv").write_text(
        "a,b,c,kind\n0,1000,0.01,east\n,1000,0.01,south\nsoon,99999,inf,east\n,,,\n007,1000,0,west\n"
    )
    rows = predicted(cli, run.path, "new.csv")
    assert list(rows.notes) == [
        "",
        "missing: a; unseen: kind",
        "out of range: b; unreadable: a, c",
        "no prediction; missing: a, b, c, kind",
        "out of range: a",
    ]
    assert [bool(value) for value in rows.prediction] == [True, True, True, False, True] and rows.a[4] == "007"
    assert "1 with no prediction" in cli("predict", run.path, "new.csv").err


def test_an_unseen_level_is_the_average_level(train):
    table = mixed_table()
    model, row = tercet.load(train(table, "data.test_size=0").path), table[:1]
    average = sum(share * model.predict(row.assign(kind=kind)) for kind, share in table.kind.value_counts(True).items())
    assert model.predict(row.assign(kind="south")) == approx(average)


def test_a_table_without_names_is_matched_by_place(train, cli):
    table = mixed_table()[["y", "a", "b", "c"]]
    for name, columns in {"all": table, "features": table.iloc[:, 1:], "few": table.iloc[:, 2:]}.items():
        columns.to_csv(f"{name}.csv", header=False, index=False)
    run = train("all.csv", "--target", "0")
    assert predicted(cli, run.path, "features.csv").prediction.equals(predicted(cli, run.path, "all.csv").prediction)
    assert "by place" in cli("predict", run.path, "few.csv", status=2).err


def test_neither_the_input_nor_its_columns_are_overwritten(train, cli):
    run = train(mixed_table())
    mixed_table(3).assign(prediction="=1+1", Notes="mine").to_csv("new.csv", index=False)
    assert "never overwritten" in cli("predict", run.path, "new.csv", "--output", "./new.csv", status=2).err
    assert "belongs" in cli("predict", run.path, "new.csv", "--output", run.path / "predictions.csv", status=2).err
    cli("predict", run.path, "new.csv", "--output", "out.xlsx")
    header, first, *_ = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert [cell.value for cell in header[-4:]] == ["prediction", "Notes", "prediction_2", "notes_2"]
    assert [(cell.value, cell.data_type) for cell in first[-4:-2]] == [("=1+1", "s"), ("mine", "s")]


@pytest.mark.parametrize("labels", [["No", "yes"], [3, 10], [False, True]])
def test_classes_come_back_as_written(train, cli, labels):
    table = mixed_table(n_classes=2)
    run = train(table.assign(y=table.y.map(dict(zip("pq", labels, strict=True)))))
    rows = predicted(cli, run.path, f"{run.path}.csv")
    assert set(rows.prediction) == set(map(str, labels)) and set(tercet.load(run.path).predict(table)) == set(labels)
    shares = rows[[f"probability_{label}" for label in labels]].astype(float)
    assert (
        np.allclose(shares.sum(axis=1), 1) and ((shares.iloc[:, 1] > 0.5) == (rows.prediction == str(labels[1]))).all()
    )


@pytest.mark.parametrize("file", ["model.json", "weights.safetensors"])
@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda of: of[: len(of) // 2], lambda of: of[:-9] + b"123456789", None]
)
def test_a_damaged_model_names_its_file(cli, file, damage):
    path = Path(shutil.copytree(FORMAT_1 / "linear", "model"), file)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert file in cli("predict", "model", FORMAT_1 / "rows.csv", status=2).err


def test_a_row_takes_reading_settings(train, cli):
    run = train(pd.DataFrame({"day": pd.date_range("2023-01-01", periods=200), "y": np.arange(200.0)}))
    clear = predicted(cli, run.path, "--row", "day=2023-04-03").prediction[0]
    assert predicted(cli, run.path, "--row", "day=03/04/2023", "data.date_order=dmy").prediction[0] == clear
    assert predicted(cli, run.path, "data.date_order=mdy", "--row", "day=04/03/2023").prediction[0] == clear
    assert "twice" in cli("predict", run.path, "--row", "day=2023-04-03", "day=2023-04-04", status=2).err


def test_the_row_names_of_a_sampled_table_are_not_needed(train, cli):
    numbers = np.random.default_rng(0).permutation(5000)[:50]
    run = train(pd.DataFrame({"rownames": numbers, "x": np.arange(50.0), "y": 2 * np.arange(50.0)}))
    assert float(predicted(cli, run.path, "--row", "x=3").prediction[0]) == approx(6)


def test_evaluate_counts_doubtful_rows(train, cli):
    run = train(mixed_table())
    mixed_table(20).assign(a="unclear").to_csv("new.csv", index=False)
    assert "20 with unreadable values" in cli("evaluate", run.path, "new.csv").err


def test_a_header_without_rows_is_named(train, cli):
    run = train(mixed_table())
    mixed_table().head(0).to_csv("empty.csv", index=False)
    assert "the table has none" in cli("evaluate", run.path, "empty.csv", status=2).err
    assert "no rows" in cli("inspect", "empty.csv", status=2).err


@pytest.fixture
def shares():
    """The same rows with percent signs, as percent cells on a second sheet, and as plain cells."""
    table = pd.DataFrame({"rate": np.arange(1, 41) / 20, "y": np.arange(40) / 2 + np.sin(np.arange(40))})
    table.assign(rate=table.rate.astype(str) + "%").to_csv("text.csv", index=False)
    table.to_excel("plain.xlsx", index=False)
    with pd.ExcelWriter("book.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"note": [1]}).to_excel(writer, sheet_name="About", index=False)
        table.assign(rate=table.rate / 100).to_excel(writer, sheet_name="Data", index=False, startcol=2)
        for cell in writer.sheets["Data"]["C"]:
            cell.number_format = "0.0%"
        for cell in writer.sheets["Data"]["D"]:
            cell.number_format = '0.0"%"'


@pytest.mark.parametrize("other", ["book.xlsx", "plain.xlsx"])
@pytest.mark.parametrize("order", [1, -1])
def test_percentages_keep_the_scale_of_training(cli, shares, train, other, order):
    trained, other = ["text.csv", other][::order]
    run, tested = (train(trained, "-t", "y", f"data.test_path={file}") for file in (trained, other))
    assert tested.result["metrics"]["test"] == pytest.approx(run.result["metrics"]["test"])
    np.testing.assert_allclose(tercet.load(run.path).predict(other), tercet.load(run.path).predict(trained))


def test_fractions_of_an_unknown_format_are_refused(cli, shares, train, monkeypatch):
    monkeypatch.setattr("tercet.data_modules.reading.formats.workbook.percent_columns", lambda *_: None)
    assert "Save it as xlsx" in cli("predict", train("text.csv", "-t", "y").path, "book.xlsx", status=2).err


def test_a_unit_that_training_never_had_is_named(train, cli):
    assert "'km' in 'x'" in cli("predict", train("data=line").path, "--row", "x=3 km").err


def test_a_dict_of_single_values_is_one_row(train):
    table = mixed_table()
    model = tercet.load(train(table).path)
    row = table.iloc[0].to_dict()
    for given in (row, {name: str(value) for name, value in row.items()}, row | {"a": [row["a"]]}):
        assert model.predict(given) == pytest.approx(model.predict(table[:1]))


def test_dates_as_pandas_writes_them_to_json(train):
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=200, freq="25h"), "y": np.arange(200.0)})
    model = tercet.load(train(table).path)
    table.assign(day=table.day.astype("datetime64[ms]").astype("int64")).to_json("new.json", orient="records")
    np.testing.assert_allclose(model.predict("new.json"), model.predict(table))
