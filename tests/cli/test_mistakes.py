"""Bad input ends with status 2 and a message that names the cause, and leaves nothing behind."""

import importlib.util
from pathlib import Path

import pytest

from support import mixed_table


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("optimizer.lrr=1", "'optimizer.lr'"),
        ("lr=1", "'optimizer.lr'"),
        ("+trainer.epoch=1", "'trainer.epochs'"),
        ("bakend=torch", "'backend'"),
        ("backend=pytorch", "'torch'"),
        ("experiment=ozon", "'ozone'"),
        ("optimizer.lr=-1", "above 0"),
        ("optimizer.lr=nan", "a number"),
        ("optimizer.lr=1,2", "-m"),
        ("trainer.epochs=1.5", "whole number"),
        ("trainer.epochs=[", "Cannot read"),
        ("data.test_size=1", "below 1"),
        ("data.scale=standrd", "'standard'"),
        ("data.target=MEDX", "'MEDV'"),
        ("data.features=[RM,MEDV]", "give the answer away"),
        ("data.drop=[nothing]", "'nothing'"),
        ("data.rows=5", "data=synthetic"),
        ("data=file", "No table"),
        ("absent.csv --target y", "absent.csv"),
        ("model.hidden=[8]", "model=mlp"),
        ("model=mlp optimizer=exact", "model=linear"),
        ("model=mlp model.hidden=[60000,60000]", "weights"),
        ("model=ensemble model.hidden=[1000,1000] trainer.max_memory=1", "takes about 2.1 GB"),
        ("model.init_weights=[1]", "12 values"),
        ("trainer.monitor=auc", "no metric of regression"),
        ("data.class_weight=balanced", "for classes"),
        ("data.target=CHAS model.loss=mae", "data.task=regression"),
        ("data.target=ZN data.target_transform=log", "row 2"),
        ("device=cuda", "backend=torch"),
        ("device=cuda:7 backend=torch", "not available"),
        ("device=gpu", "cuda"),
        ("seed=${nothing}", "nothing"),
        ("--from nowhere", "does not exist"),
        ("--config-dir nowhere", "does not exist"),
        ("-m optimizer.lrr=1,2", "'optimizer.lr'"),
        ("-m optimizer.lr=1,-2", "above 0"),
        ("-m seed=0,1 data.target=nothing", "'nothing'"),
        ("-m seed=range(1000000000)", "limit"),
        ("-m seed=range(1000) data.split_seed=range(1000)", "1,000,000 trials"),
        ("-m optimizer.lr=interval(1,2)", "tercet tune"),
    ],
)
def test_a_mistake_in_the_command(cli, arguments, words):
    ended = cli("train", *arguments.split(), status=2)
    assert words in ended.err and not ended.out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,5\n2,5\n3,5\n4,5\n", "constant"),
        ("x,y\n1,\n2,\n3,\n", "no values"),
        ("x,y\n1,5\n2,7\n", "Too few rows"),
        ("x,y\n1,5\n", "Too few rows"),
        ("x,z\n1,5\n2,7\n3,1\n", "no column 'y'"),
        ("x,y\n1,5\n1,7\n1,1\n1,2\n", "No column is left"),
        ("x,y\n1,5\n2,7\n3,inf\n4,2\n", "infinite value in row 3"),
    ],
)
def test_a_mistake_in_the_table(cli, content, words):
    Path("table.csv").write_text(content)
    assert words in cli("train", "table.csv", "--target", "y", status=2).err
    assert not Path("runs").exists()


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("row", range(1, 11, 3))
def test_an_infinite_feature_is_refused_in_any_part(train, model, row):
    table = mixed_table(12)
    table.loc[row - 1, "b"] = float("inf")
    assert f"'b' has an infinite value in row {row}" in train(table, f"model={model}", status=2).err


def test_a_backend_that_is_not_installed(cli, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "torch" else find(name))
    assert 'pip install ".[torch]"' in cli("train", "backend=torch", status=2).err


def test_too_many_encoded_columns(train):
    assert (
        "limit is 20,000"
        in train("data=synthetic", "data.rows=10", "data.columns=1000", "data.degree=30", status=2).err
    )
