import re
import shlex

import numpy as np
import pytest

from pages import page_of
from support import mixed_table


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
