import re
from pathlib import Path

import pytest

from support import mixed_table
from tercet.runs.names import trial_label


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["experiment=line"], "line-linear"),
        (["data=tips", "model=mlp"], "tips-tip-mlp"),
        (["날씨 2020.csv", "--target", "気温"], "날씨-2020-気温-linear"),
        (["-m", "model=linear,mlp"], "boston-MEDV-sweep"),
    ],
)
def test_a_folder_is_named_after_its_run(cli, words, name):
    mixed_table().rename(columns={"y": "気温"}).to_csv("날씨 2020.csv", index=False)
    cli("train", *words, "trainer.epochs=1", "report=false")
    [folder] = Path("runs").iterdir()
    assert re.fullmatch(rf"[\d_-]{{20}}{name}", folder.name)


@pytest.mark.parametrize(
    ("point", "label"),
    [
        ({"optimizer.lr": 0.01, "model.hidden": [64, 64]}, "lr=0.01 hidden=[64,64]"),
        ({"seed": 1, "data.seed": 2, "model.name": "mlp"}, "seed=1 data.seed=2 model.name=mlp"),
        ({"data.path": "/far/away/날씨.csv", "data.target": "../a:b."}, "path=날씨.csv target=.._a_b"),
    ],
)
def test_a_trial_is_labelled_with_its_values(point, label):
    assert trial_label(point) == label


def test_a_label_fits_in_a_file_name():
    assert len(trial_label({f"data.{number}": "가" * 100 for number in range(9)}).encode()) < 255


def test_a_trial_resumed_alone_keeps_its_label(cli, train):
    sweep = train("-m", "seed=0,1", "trainer.epochs=2")
    cli("resume", sweep.path / "1", "trainer.epochs=4")
    assert [file.parent.name for file in (sweep.path / "1").rglob("events.*")] == ["seed=1"]
