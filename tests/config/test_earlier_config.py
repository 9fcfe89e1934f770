"""`--from`, and settings that are given twice."""

from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

from support import ROOT, mixed_table
from tercet.config.text import read_yaml

EXPERIMENTS = [file.stem for file in sorted((ROOT / "conf" / "experiment").glob("*.yaml"))]


def config_of(cli, *words):
    return yaml.safe_load(cli("train", *words, "--cfg", "job").out)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_an_experiment_brings_all_that_it_sets_and_keeps_the_rest(train, cli, experiment):
    run = train(mixed_table(), "seed=5", "data.test_size=0.3")
    alone = config_of(cli, f"experiment={experiment}", "seed=5", "report=false")
    assert config_of(cli, "--from", run.path, f"experiment={experiment}") == alone


def test_a_group_sets_its_keys_also_to_their_defaults(train, cli):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/plain.yaml").write_text("# @package _global_\nseed: 0\n")
    run = train("data=tips", "seed=5", "model.l2=0.5")
    config = config_of(cli, "--from", run.path, "--config-dir", "conf", "experiment=plain")
    assert (config["seed"], config["model"]["l2"], config["data"]["name"]) == (0, 0.5, "tips")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["1e-3", "1E3", "1.5e3", "-2e+2", "'1e3'", "2024-01-31", "[1e-3, 2]", "1e3x"])
def test_a_value_in_a_file_means_what_it_means_to_hydra(tmp_path, text, encoding):
    (tmp_path / "mine.yaml").write_text(f"key: {text}\n", encoding=encoding)
    assert read_yaml(tmp_path / "mine.yaml") == OmegaConf.to_container(OmegaConf.create(f"key: {text}"))


def test_a_short_file_that_names_a_table_gets_nothing_of_the_default_table(train):
    mixed_table().to_csv("table.csv", index=False)
    Path("mine.yaml").write_text("data: {path: table.csv, target: y}\nmodel: {l2: 1e-3}\n")
    assert train("--from", "mine.yaml").result["target"] == "y"


@pytest.mark.parametrize(
    "words",
    [
        "train --target RM -t MEDV",
        "inspect --target RM data.target=MEDV",
        "tune data.target=RM data.target=MEDV",
        "train a.csv data.path=b.csv",
        "train --from one --from other",
        "predict run a.csv -o one.csv -o other.csv",
    ],
)
def test_a_second_value_never_replaces_the_first(cli, words):
    assert "twice" in cli(*words.split(), status=2).err
