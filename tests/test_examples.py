"""The examples, and the Python in the manual, run as they stand."""

import json
import re
import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import tercet
from support import ROOT

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder

EXAMPLES = ROOT / "examples"


def run_blocks(blocks):
    names = {}
    for block in blocks:
        exec(block, names)
    return names


def run_manual(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return run_blocks(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def test_the_python_manual():
    names = run_manual("python.md")
    assert len(names["longer"].history) > len(names["earlier"].history)
    assert names["grid"].best_score_ > 0.85


def test_the_export_manual():
    pytest.importorskip("onnxruntime")
    names = run_manual("export.md")
    dates = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=60, freq="7h", tz="Asia/Seoul"), "y": range(60)})
    model = tercet.train(dates, "y", ["report=false"]).model
    model.export("dates.onnx")
    session = names["onnxruntime"].InferenceSession("dates.onnx")
    assert session.run(None, names["inputs_of"](dates, session))[0] == pytest.approx(model.predict(dates), abs=1e-6)


def test_the_notebook(capfd):
    budgets = pd.DataFrame({"TV": [1, 5, 2, 9, 4, 7], "Radio": [3, 1, 4, 1, 5, 9], "Newspaper": [2, 7, 1, 8, 2, 8]})
    budgets.assign(Sales=budgets["TV"] + 2 * budgets["Radio"]).to_csv("Advertising.csv")
    cells = json.loads((EXAMPLES / "recipes.ipynb").read_text(encoding="utf-8"))["cells"]
    names = run_blocks("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert names["guess"].metrics["train"]["sse"] == pytest.approx(4.2967348)
    assert names["ozone"].result["rows"]["train"] == 86
    assert names["advertising"].metrics["train"]["r2"] == pytest.approx(1)
    assert "largest stable rate" in capfd.readouterr().out


def test_own_file(monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["own_file.py", str(ROOT / "data_modules/tables/ozone.csv"), "Ozone"])
    assert runpy.run_path(EXAMPLES / "own_file.py")["run"].metrics["test"]["r2"] > 0.3
    assert "prediction" in capfd.readouterr().out


def test_sweep(capfd):
    assert runpy.run_path(EXAMPLES / "sweep.py")["sweep"].trials["status"].tolist() == ["finished"] * 6
    assert "Test RMSE" in capfd.readouterr().out


@pytest.fixture
def shop(monkeypatch):
    """The arguments that find the example's data module, with its database made."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    runpy.run_path(EXAMPLES / "own_data/shop.py", run_name="__main__")
    return ["--config-dir", str(EXAMPLES / "own_data/conf")]


def test_own_data_trains_repeats_and_resumes(shop, monkeypatch, cli):
    cli("train", *shop, "data=shop", "trainer.epochs=3", "report=false", "out=first")
    first = tercet.open_run("first")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("train", *shop, "--from", "../first", "out=again")
    assert tercet.open_run("again").metrics == first.metrics
    cli("resume", "../first", *shop, "trainer.epochs=500")
    assert tercet.open_run("../first").result["linear"]["coefficients"]["kg"] == pytest.approx(0.5, abs=0.05)

    Path("../shop.db").rename("moved.db")
    cli("train", *shop, "--from", "../first", "data.path=moved.db", "out=moved")
    assert tercet.open_run("moved").metrics == tercet.open_run("../first").metrics


def test_a_launchers_jobs_find_relative_paths(shop, train):
    sweep = train(*shop, "-m", "data=shop", "data.query='SELECT * FROM orders'", "seed=0,1", "hydra/launcher=joblib")
    assert [trial["status"] for trial in sweep.result["trials"]] == ["finished"] * 2


def test_own_data_from_python_and_its_refusals(shop):
    overrides, folder = ["data=shop", "report=false"], shop[1]
    sweep = tercet.sweep(overrides=[*overrides, "model.l2=0,1"], config_dir=folder)
    assert sweep.model.predict({"region": ["island"], "kg": [4]}) == pytest.approx([42], abs=0.5)
    with pytest.raises(tercet.ConfigError, match="--config-dir"):
        tercet.resume(sweep.path)
    with pytest.raises(tercet.ConfigError, match="no such table: absent"):
        tercet.train(overrides=[*overrides, "data.query='SELECT * FROM absent'"], config_dir=folder)
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("UPDATE orders SET kg = 0 WHERE rowid = 1")
    with pytest.raises(tercet.DataError, match="has changed"):
        tercet.resume(sweep.path, config_dir=folder)
