import html
import json
import os
import re
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

from support import REAL_DATA, ROOT, mixed_table, needs_real_data
from tercet.report import try_report, write_report
from tercet.report.columns import by_relevance
from tercet.report.importance import permutation_importance
from tercet.storage.model_files import load_model
from tercet.storage.row_files import load_sample

SCRIPT, MATH = "<script>alert(1)</script>", "$x^$"
ALWAYS = {"Actual against predicted", "Residuals against prediction", "Distribution of the residuals", "Pair plot"}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


class Page:
    def __init__(self, file):
        self.source = file.read_text(encoding="utf-8")
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.source)).split())
        # The texts inside each picture, by its title. A later picture of one title hides an earlier one.
        self.pictures = {
            html.unescape(title): [html.unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)<", svg)]
            for title, svg in re.findall(r"<h4>([^<]*)</h4>.*?(<svg.*?</svg>)", self.source, re.DOTALL)
        }


def page_of(run):
    return Page(write_report(run.path))


def awkward_table():
    table = mixed_table(80).rename(columns={"a": SCRIPT, "b": MATH, "c": "평균 기온", "kind": "café"})
    table["café"] = table["café"].replace({"east": "</svg><img src=x>", "west": "_$y^$"})
    return table.assign(when=pd.date_range("2020-01-01", periods=80, freq="9D"))


@pytest.mark.parametrize(
    ("words", "pictures", "texts"),
    [
        (
            ["experiment=line", "model.init_weights=[1]", "model.init_intercept=0.5", "trainer.epochs=0"],
            {"The points and the line": "optimum"},
            ["The line set by hand", "SSE 46.3417256"],
        ),
        (
            ["experiment=boston_rooms"],
            {"The points and the line": "RM"},
            ["Harrison and Rubinfeld", "9.102109 0.41903", "6.609606 -23.3459 -2.547477 0.08976267 2.985532 39.43314"],
        ),
        (["experiment=boston_sgd"], {"Loss curve": "optimum 28.297", "Pair plot": "INDUS"}, ["20,000 epochs"]),
        (
            ["experiment=ozone"],
            {"Wind": "before", "Ozone": "after"},
            ["111 training rows before, and 86", "row Solar.R Wind Temp Ozone 1 0.535484 0.256881 0.1 0.377778"],
        ),
        (
            ["experiment=tips"],
            {"Loss curve": "train", "total_bill": "predicted", "Actual against predicted": "test (held out)"},
            ["49 held-out test rows", "for always predicting the mean"],
        ),
        pytest.param(
            ["experiment=advertising", f"data.path={REAL_DATA / 'core' / 'Advertising.csv'}"],
            {"TV": "Sales"},
            ["2.9388894"],
            marks=needs_real_data,
        ),
    ],
)
def test_a_recipe_has_its_pictures_and_summaries(train, words, pictures, texts):
    page = page_of(train(*words))
    assert page.pictures.keys() >= ALWAYS
    for title, label in pictures.items():
        assert label in page.pictures[title]
    for text in texts:
        assert text in page.text


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_has_its_confusion_matrix_roc_and_calibration(train, n_classes):
    run = train(mixed_table(n_classes=n_classes))
    page, rows = page_of(run), run.csv("predictions.csv")
    counts = [int(text) for text in page.pictures["Confusion matrix"] if text.isdigit()]
    assert counts == pd.crosstab(rows.actual, rows.prediction).to_numpy().ravel().tolist()
    areas = [float(text[-5:]) for text in page.pictures["ROC curve"] if "AUC" in text]
    assert np.mean(areas) == pytest.approx(run.result["metrics"]["test"]["auc"], abs=1e-3)
    assert "observed share" in page.pictures["Calibration"]


def test_importance_is_of_the_original_columns_and_finds_a_bend(train):
    table = mixed_table(600).assign(y=lambda rows: rows.a**2 + (rows.kind == "west"))
    bars = page_of(train(table, "model=ensemble", "model.members=2", "trainer.epochs=40")).pictures
    assert [text for text in bars["Permutation importance"] if text in table][:2] == ["a", "kind"]


def test_importance_of_a_line_is_twice_the_variance_of_each_term(train):
    run = train("data=synthetic", "data.columns=3", "data.rows=2000", "data.test_size=0")
    sample = load_sample(run.path)
    rises, n_rows = permutation_importance(load_model(run.path / "model"), sample.columns, sample.y, [*sample.columns])
    slopes = run.result["linear"]["coefficients"]
    assert n_rows == 2000
    assert rises == pytest.approx({name: 2 * slope**2 for name, slope in slopes.items()}, rel=0.15, abs=0.01)


def test_relevance_sees_bends_and_rare_values():
    random = np.random.default_rng(0)
    noise, bend, rare = random.normal(size=500), random.normal(size=500), 1.0 * (random.random(500) < 0.05)
    columns = {"noise": noise, "empty": np.full(500, np.nan), "rare": rare, "bend": bend}
    assert by_relevance(columns, bend**2 + 3 * rare)[:2] == ["bend", "rare"]


def test_a_large_wide_table_is_sampled_and_the_page_stays_small(train):
    page = page_of(train("data=synthetic", "data.columns=300", "data.rows=12000", "model=mlp", "trainer.epochs=1"))
    assert "a sample of 1,000 of the 2,400 held-out test rows" in page.text
    assert "Only the 200 of 300 columns" in page.text and "The first 250 of 301" in page.text
    assert len(page.source.encode()) < 3e6


def test_a_refit_is_named_and_its_optimum_is_not_drawn(train):
    page = page_of(train("experiment=boston_rooms", "data.test_size=0.2", "trainer.refit=true"))
    assert "from the refit on all rows" in page.text and "The line is the refit's" in page.text
    assert not any("optimum" in text for text in page.pictures["Loss curve"])


def test_a_run_without_a_model_skips_what_needs_one(train):
    run = train("data=tips")
    shutil.rmtree(run.path / "model")
    pictures = page_of(run).pictures
    assert "total_bill" in pictures and "Permutation importance" not in pictures


def test_a_diverged_run_has_its_cause_and_curve(train):
    page = page_of(train("optimizer.lr=5", status=3))
    assert "largest stable rate" in page.text and list(page.pictures) == ["Loss curve"]


def test_a_sweep_has_its_ranking_curves_effects_and_command(train):
    run = train("-m", "optimizer.lr=0.001,0.1,50", "data.drop=[B],[absent]", "trainer.epochs=30")
    page, best = page_of(run), run.result["best"]["trial"]
    assert list(page.pictures) == ["Validation loss", "Training loss", "optimizer.lr", "data.drop"]
    assert f"trial {best}" in page.pictures["Validation loss"]
    assert f"epochs {best} 0.1 [B] finished" in page.text and "diverged" in page.text
    assert f"tercet train --from {run.path / str(best)}" in page.text
    assert not list(run.path.glob("*tfevents*"))
    assert "no column 'absent'" in Page(write_report(run.path / "1")).text  # this trial could not begin


def test_a_comparison_has_the_curves_together(train, monkeypatch):
    monkeypatch.setattr("tercet.trainers.backends.installed", lambda: ["numpy", "absent"])
    page = page_of(train("data=line", command="compare"))
    assert "numpy" in page.pictures["Training loss"]
    assert "1 of 2 backends finished" in page.text and "absent:" in page.text


def test_inspect_writes_the_data_part_alone(cli, tmp_path):
    cli("inspect", "experiment=ozone", "--output", "page.html")
    page = Page(tmp_path / "page.html")
    assert set(page.pictures) == {"Correlations", "Pair plot", "Ozone", "Solar.R", "Wind", "Temp"}
    assert "Ozone numeric target 37 42.129" in page.text and "111 training rows before, and 86" in page.text
    table = pd.read_csv(ROOT / "data_modules/tables/ozone.csv")
    assert f"{table.Ozone.corr(table.Temp):.2f}" in page.pictures["Correlations"]


def test_the_report_is_written_again_after_the_data_has_gone(cli, train):
    run = train(mixed_table(), "data.features=[a]")
    first = page_of(run).source
    run.path.with_suffix(".csv").unlink()
    (run.path / "report.html").unlink()
    assert cli("report", run.path).out.strip() == str(run.path / "report.html")
    assert Page(run.path / "report.html").source == first
    assert len(list(run.path.glob("*.pictures"))) == 1


@pytest.mark.parametrize("name", ["result.json", "config.yaml", "history.csv", "sample.safetensors"])
def test_a_damaged_folder_is_refused(cli, train, name):
    run = train("data=line")
    (run.path / name).write_text(json.dumps({"format": 1, "kind": "run", "status": "finished"}))
    assert "is damaged" in cli("report", run.path, status=2).err


def test_a_failure_to_draw_never_loses_the_run(cli, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no\ncanvas")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", fail)
    ended = cli("train", "data=line", "out=run")
    assert "rmse" in ended.out and "could not be drawn. RuntimeError: no canvas. This is a bug" in ended.err
    assert (tmp_path / "run/model/model.json").exists() and not (tmp_path / "run/report.html").exists()
    assert try_report(tmp_path / "run")[0] is None


def test_matplotlib_is_imported_only_to_draw_and_may_be_broken(tmp_path):
    program = """if True:
        import sys, tercet.report
        from tercet.cli import main
        assert main(["train", "data=line", "report=false", "out=first"]) == 0 and "matplotlib" not in sys.modules
        sys.modules["matplotlib"] = None
        assert main(["train", "data=line", "out=second"]) == 0
    """
    process = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    assert "could not be drawn (ModuleNotFoundError" in process.stderr


def test_names_are_text_whatever_the_fonts_and_settings(train, monkeypatch, recwarn):
    monkeypatch.setattr("tercet.report.canvas.CJK_FONTS", ())
    run = train(awkward_table())
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        settings = dict(matplotlib.rcParams.copy().items())
        page = page_of(run)
        assert dict(matplotlib.rcParams.copy().items()) == settings
    for name in (SCRIPT, MATH, "평균 기온", "café"):
        assert name in page.pictures[name]
    assert "<script" not in page.source and "<img" not in page.source
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_the_page_opens_in_chromium_with_no_request_or_error(train):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    address, seen = write_report(train(awkward_table(), "data.outlier_z=3").path).as_uri(), []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0, args=OFFLINE)
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        for event in ("console", "pageerror", "requestfailed", "dialog"):
            tab.on(event, lambda happened: seen.append(happened))
        tab.on("request", lambda request: request.url.startswith((address, "data:")) or seen.append(request))
        tab.goto(address)
        assert SCRIPT in tab.inner_text("main") and MATH in tab.inner_text("main")
        assert tab.locator("figure svg").count() > 12
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        browser.close()
    assert not seen
