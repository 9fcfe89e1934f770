import re
import shlex
import shutil

import numpy as np
import pytest

from pages import page_of
from support import REAL_DATA, mixed_table, needs_real_data

ALWAYS = {"Actual against predicted", "Residuals against prediction", "Distribution of the residuals", "Pair plot"}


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


def test_the_curve_of_one_epoch_ends_at_the_optimum(train):
    page = page_of(train("experiment=boston_rooms"))
    assert "1 epoch;" in page.text and "1 epochs" not in page.text
    assert "A star marks the saved model: train 43.6." in page.text
    assert {"end", "kept weights"} <= set(page.pictures["Loss curve"])
    assert not re.search(r"\d\.\d{3,}e-\d", page.text) and "train 506 0 6.609606" in page.text


@pytest.mark.parametrize(
    ("words", "part"),
    [
        (["model=mlp", "optimizer.lr=0.03", "trainer.patience=3"], "valid"),
        (["model=ensemble", "model.members=2"], "out of fold"),
    ],
)
def test_the_kept_weights_are_marked_with_their_loss(train, words, part):
    run = train("data=tips", "trainer.epochs=30", *words)
    scores = run.result["metrics"]["valid"] if part == "valid" else run.result["out_of_fold"]
    assert f"train {run.result['metrics']['train']['loss']:.4g}, {part} {scores['loss']:.4g}." in page_of(run).text


def test_long_names_many_categories_large_numbers_and_a_log_target(cli, monkeypatch, tmp_path):
    names = {
        name: f"서울특별시 아파트의 평균 매매 가격 중에서 <{name}> 부분을 분기마다 조사해 모은 지수" for name in "abc"
    }
    table = mixed_table().assign(y=lambda rows: 1e6 * np.exp(rows.y / 20), kind=np.resize(list("abcdefghijkl"), 300))
    table.rename(columns=names).to_csv("table.csv", index=False)
    run = cli("train", "table.csv", "--target", "y", "data.target_transform=log", "report=false", "out=my run")
    run.path = tmp_path.joinpath("my run").relative_to(tmp_path)
    page = page_of(run)
    assert len({text for text in page.pictures["Correlations"] if "…" in text}) >= 3
    assert set(page.tooltips("Correlations")) == set(names.values())
    assert "Only the 8 most common of 12 categories" in page.text
    assert "In the logarithm of y" in page.text and "units of the table" not in page.text
    assert f"{run.result['baseline']['metrics']['rmse']:,.0f}" in page.text
    monkeypatch.chdir(run.path)
    cli(*shlex.split(page.commands[0])[1:], "report=false")
