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


def files_of(folder):
    return {name: Path(folder, name).read_bytes() for name in ("checkpoint.safetensors", "result.json", "history.csv")}


@pytest.mark.parametrize(("name", "model"), [("run", "mlp"), ("ensemble_run", "ensemble")])
def test_a_lost_log_costs_no_model(cli, name, model):
    Path(name, "history.csv").unlink()
    cli("resume", name)
    np.testing.assert_allclose(tercet.load(name).predict("rows.csv"), pd.read_csv(f"{model}.csv").prediction, rtol=1e-6)
    assert Path(name, "history.csv").exists() == (model == "mlp")


@pytest.mark.parametrize(("name", "steps"), [("half_plain", [5]), ("refit_run", [3, 4])])
def test_a_run_ends_as_it_would_have_in_its_release(cli, name, steps):
    for n_epochs in steps:
        cli("resume", name, f"trainer.epochs={n_epochs}")
    np.testing.assert_allclose(tercet.load(name).predict("wild.csv"), pd.read_csv("continued.csv")[name], rtol=1e-4)
    assert tercet.open_run(name).result.get("retrained") == (
        ["main", "fold1", "fold2"] if name == "refit_run" else None
    )


@pytest.mark.parametrize("name", ["half_trained", "half_wild", "ensemble_run"])
def test_a_checkpoint_that_no_longer_fits_is_kept_and_trained_again(cli, name):
    shutil.rmtree(f"{name}/model", ignore_errors=True)
    earlier = files_of(name)
    assert "was trained again" in cli("resume", name).err
    assert files_of(f"{name}/before-resume") == earlier
    cli("train", "--from", name, "out=fresh")
    assert Path(name, "model/weights.safetensors").read_bytes() == Path("fresh/model/weights.safetensors").read_bytes()


def test_an_extended_ensemble_is_trained_again_beside_its_old_model(cli):
    assert "was trained again" in cli("resume", "ensemble_run", "trainer.epochs=5").err
    assert "trees" in tercet.open_run("ensemble_run").result["styles"]
    kept = tercet.load("ensemble_run/before-resume").predict("rows.csv")
    np.testing.assert_allclose(kept, pd.read_csv("ensemble.csv").prediction, rtol=1e-9)


def test_a_refused_resume_changes_nothing(cli):
    earlier = files_of("ensemble_run")
    assert "already" in cli("resume", "ensemble_run", "trainer.epochs=1", status=2).err
    assert files_of("ensemble_run") == earlier


def test_a_model_whose_columns_now_have_other_names_is_not_extended(cli):
    description = Path("run/model/model.json")
    description.write_text(description.read_text().replace('"b"', '"Unnamed: 2"'))
    assert "The run was trained again" in cli("resume", "run", "trainer.epochs=5").err
