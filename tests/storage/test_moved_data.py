from contextlib import chdir
from pathlib import Path

import pytest

from support import mixed_table

FILES = ["data/*.csv", "--target", "y", "data.test_path=test.csv", "trainer.epochs=3", "report=false", "out=runs/first"]


def start_and_move(cli, *command):
    Path("here/data").mkdir(parents=True)
    with chdir("here"):
        for seed, name in enumerate(["data/a.csv", "data/b.csv", "test.csv"]):
            mixed_table(40, seed).to_csv(name, index=False)
        cli(*command, *FILES)
    Path("here").rename("there")


@pytest.mark.parametrize(
    ("command", "more"),
    [
        (["train"], []),
        (["train", "-m", "seed=0,1"], []),
        (["tune", "tune.trials=2"], ["tune.trials=3"]),
    ],
)
def test_a_moved_project_resumes_and_repeats(cli, command, more):
    start_and_move(cli, *command)
    assert "there" in cli("train", "--from", "there/runs/first", "--cfg", "job").out
    assert "failed" not in cli("resume", "there/runs/first", "trainer.epochs=5", *more).out
    assert all("/here/" not in file.read_text() for file in Path("there").rglob("config.yaml"))


def test_a_sweep_over_files_follows_each(cli):
    Path("here").mkdir()
    for seed in (0, 1):
        mixed_table(40, seed).to_csv(f"here/{seed}.csv", index=False)
    cli("train", "-m", "data.path=here/0.csv,here/1.csv", "-t", "y", "trainer.epochs=3", "report=false", "out=here/run")
    Path("here").rename("there")
    cli("resume", "there/run", "trainer.epochs=5")
    assert "there/1.csv" in Path("there/run/1/config.yaml").read_text()


def test_another_file_of_the_same_name_is_not_taken(cli):
    start_and_move(cli, "train")
    mixed_table(40, seed=9).to_csv("there/test.csv", index=False)
    for command in (["resume"], ["train", "--from"]):
        assert "No such file" in cli(*command, "there/runs/first", status=2).err
