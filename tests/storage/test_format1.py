"""What the released version wrote still opens, predicts and resumes."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tercet
from support import ROOT


@pytest.fixture(autouse=True)
def released_folders(cli):
    shutil.copytree(ROOT / "tests" / "format1", Path.cwd(), dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["linear", "classifier", "mlp", "ensemble"])
def test_a_model_predicts_what_it_predicted(cli, name):
    interval = [] if name == "classifier" else ["--interval", "0.8"]
    now = pd.read_csv(io.StringIO(cli("predict", name, "rows.csv", *interval).out))
    pd.testing.assert_frame_equal(now, pd.read_csv(f"{name}.csv"), rtol=1e-9)


@pytest.mark.parametrize("name", ["run", "ensemble_run", "half_trained", "search"])
def test_a_folder_reports(cli, name):
    assert Path(cli("report", name).out.strip()).stat().st_size > 5_000


@pytest.mark.parametrize(("name", "more", "n_epochs"), [("run", ["trainer.epochs=5"], 5), ("half_trained", [], 8)])
def test_a_run_goes_on(cli, name, more, n_epochs):
    cli("resume", name, *more)
    assert list(tercet.open_run(name).history.epoch) == list(range(1, n_epochs + 1))


@pytest.mark.parametrize(("name", "model"), [("run", "mlp"), ("ensemble_run", "ensemble")])
def test_resuming_a_finished_run_keeps_its_predictions(cli, name, model):
    cli("resume", name)
    np.testing.assert_allclose(tercet.load(name).predict("rows.csv"), pd.read_csv(f"{model}.csv").prediction, rtol=1e-6)


def test_a_search_keeps_its_models_and_goes_on(cli):
    before = tercet.load("search/1").predict("rows.csv")
    cli("resume", "search", "tune.trials=3")
    np.testing.assert_array_equal(tercet.load("search/1").predict("rows.csv"), before)
    cli("resume", "search", "trainer.epochs=2000")
    assert list(tercet.open_run("search").trials.status) == ["finished"] * 3
