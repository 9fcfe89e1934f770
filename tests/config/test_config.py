import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from support import ROOT, mixed_table
from tercet.config.compose import Request
from tercet.config.text import as_override, to_yaml
from tercet.config.validation import known_keys

AWKWARD = [
    "매출",
    "café",
    "2019",
    "a (b)",
    "~x",
    "${oc.env:HOME}",
    "[red]",
    "$a$",
    "<b>",
    "=1+1",
    "Men's",
    "1e3",
    "x=y",
]


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_stays_text_from_the_command_to_the_saved_config(cli, train, name):
    mixed_table(40).rename(columns={"y": name, "a": f"{name} 2"}).to_csv(file := "표 (1).csv", index=False)
    run = train(file, "--target", name, f"data.features=[{name} 2,b]")
    assert name in run.out and list(run.result["linear"]["coefficients"]) == [f"{name} 2", "b"]
    assert OmegaConf.load(run.path / "config.yaml").data.target == name
    assert train(f"data.path={file}", f"data.target={name}", f"data.features=[{name} 2,b]").weights == run.weights
    assert train("--from", run.path).weights == run.weights


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text("ab ,'\"\\${}[]()=:한1.", min_size=1, max_size=8), min_size=1, max_size=3))
def test_any_names_survive_an_override_and_yaml(names):
    config = Request([as_override("data.features", names), as_override("data.target", names[0])]).config()
    assert (list(config.settings.data.features), config.settings.data.target) == (names, names[0])
    assert list(OmegaConf.create(to_yaml(config.values)).data.features) == names


def test_control_characters_do_not_reach_the_terminal(train):
    run = train(mixed_table(40).rename(columns={"a": "\x1b[31mred"}))
    assert "\x1b" not in run.out and "\\x1b[31mred" in run.out


@pytest.mark.parametrize(("typed", "meant"), [(";", ";"), (",", ","), ("|", "|"), ("\\t", "\t"), ("' '", " ")])
def test_separators_need_no_quotes(typed, meant):
    assert Request([f"data.separator={typed}"], sweeping=True).config().settings.data.separator == meant


def test_a_models_optimizer_does_not_leak_into_another():
    assert Request(["model=mlp"]).config().settings.optimizer.name == "adamw"
    assert Request(["model=mlp", "optimizer=sgd"]).config().settings.optimizer == Request().config().settings.optimizer


def test_cfg_job_prints_the_composed_config(cli):
    printed = yaml.safe_load(cli("train", "+experiment=tips", "seed=3", "data.split_seed=${seed}", "--cfg", "job").out)
    assert (printed["data"]["split_seed"], printed["optimizer"]["lr"]) == (3, 1e-4)
    assert not Path("runs").exists()


def test_a_config_folder_of_ones_own(train):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /data: tips\ntrainer: {epochs: 7}\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: 'range(3)'}}}\n"
    )
    Path("conf/main.yaml").write_text("defaults: [config, _self_]\ntrainer: {epochs: 9}\n")
    assert [trial["epochs"] for trial in train("--config-dir", "conf", "experiment=mine").result["trials"]] == [7] * 3
    assert train("--config-dir", "conf", "--config-name", "main").result["epochs"] == 9


def test_from_repeats_a_run_and_takes_new_groups(train):
    first = train("data=tips", "model=mlp", "trainer.epochs=4", "seed=5", "data.test_size=0.3")
    assert train("--from", first.path).history.equals(first.history)
    other = train("--from", first.path, "model=linear").result
    assert (other["model"], other["rows"]["test"], other["stopped_by"]) == ("linear", 74, "converged")


def test_every_key_is_documented():
    reference = (ROOT / "docs" / "config.md").read_text()
    assert [key for key in known_keys() if f"`{key}`" not in reference and not key.endswith(".name")] == []


HEAVY = ["pandas", "torch", "tensorflow", "matplotlib", "numba", "sklearn", "optuna", "lightgbm", "distributed"]
OTHER_WORK = ["tercet.sweeps.sweep", "tercet.trainers.ensemble.boosting", "tercet.trainers.linear.quasi_newton"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["numpy", "pandas", "hydra"]),
        (["train", "report=false"], HEAVY + OTHER_WORK),
        (["train", "report=false", "data=tips", "data.target=smoker"], [*HEAVY, "scipy"]),
        (["train", "report=false", "backend=torch"], ["tensorflow"]),
        (["train", "report=false", "backend=tensorflow"], ["torch"]),
    ],
)
def test_nothing_needless_is_imported(tmp_path, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "tercet", *arguments]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "tercet.cli" in imported and not imported & set(unwanted)


def test_a_plain_prediction_loads_neither_the_config_nor_scipy(train):
    run = train("experiment=boston_rooms")
    command = [sys.executable, "-X", "importtime", "-m", "tercet", "predict", run.path, "--row", "RM=6"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported and not any(f" {name}\n" in imported for name in ("scipy", "omegaconf", *HEAVY))
