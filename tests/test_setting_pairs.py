"""Any two settings work together, or are refused before any work.

To cover a new setting, add its overrides to a list in `CHOICES`, or add a list that starts with "". Name what it cannot
go with in `REFUSED`, and put any column that it needs into `tables`.
"""

import math
import random
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tercet
from support import mixed_table

NETWORKS = [f"{model} model.hidden=[4] trainer.epochs=2" for model in ("model=mlp", "model=ensemble model.members=2")]
SEARCH = "tune tune.trials=2 seed=interval(0,9)"
CLASSES = ["-t two", "-t three"]
LOG_LINKS = ["model.loss=poisson data.exposure=w", "model.loss=gamma"]
LOSSES = ["model.loss=mae", "model.loss=huber", "model.loss=quantile model.quantile=0.8", *LOG_LINKS]
DECISIONS = ["data.positive=no model.miss_cost=4", "model.threshold=0.3", "model.threshold=f1"]
INTERACTION = "data.interactions=[[kind,a]]"
PLATEAU = "optimizer.schedule=plateau"
OWN_CODE = "trainer.metrics=[numpy.array_equal] trainer.callbacks=[builtins.callable]"  # they take any target
# A command takes one choice from each list.
CHOICES = {
    "command": ["train", "train -m seed=0,1", SEARCH],
    "target": ["-t y", *CLASSES],
    "model": ["trainer.epochs=3", *NETWORKS],
    "own code": ["", OWN_CODE],
    "test rows": ["", "data.test_size=0", "data.test_path=test.csv"],
    "validation": ["", "data.valid_size=0", "data.valid_size=0.2"],
    "split": ["", "data.group=site", "data.time=day", "data.group=site data.time=day"],
    "weights": ["", "data.weight=w", "data.class_weight=balanced"],
    "rows": ["", "data.missing=drop", "data.outlier_z=2.5"],
    "features": ["", "data.scale=quantile", "data.degree=2", "data.features=[kind]", INTERACTION],
    "target scale": ["", "data.target_transform=log", "data.scale_target=minmax"],
    "loss": ["", *LOSSES],
    "penalty": ["", "model.l2=0.1", "model.l2=auto", "model.l1=auto", "model.intercept=false", "model.errors=robust"],
    "optimizer": ["", "optimizer=exact", "optimizer=adam", "trainer.batch_size=16", PLATEAU],
    "stopping": ["", "trainer.early_stop=false", "trainer.patience=1", "trainer.monitor=mae", "trainer.average=0.5"],
    "decision": ["", *DECISIONS],
    "further fits": ["", "trainer.folds=2", "trainer.refit=true"],
}
# No choice on the left goes with a choice on the right.
REFUSED = [
    ([SEARCH, "model.threshold=f1"], ["data.valid_size=0"]),
    (["-t y"], ["data.class_weight=balanced"]),
    (CLASSES, ["data.target_transform=log", *LOSSES, "trainer.monitor=mae"]),
    (["optimizer=exact", "model.l2=auto", "model.l1=auto", "model.intercept=false", "model.errors=robust"], NETWORKS),
    (["model.l1=auto"], ["optimizer=adam", "trainer.batch_size=16", PLATEAU]),
    (["-t y", "-t three"], DECISIONS),
    (DECISIONS[:1], ["data.class_weight=balanced"]),
    (LOG_LINKS, ["data.target_transform=log"]),
]
REFUSED_PAIRS = [pair for left, right in REFUSED for pair in product(left, right)]


@pytest.fixture
def tables(cli):
    table, generator = mixed_table(150), np.random.default_rng(0)
    table["two"] = np.where(table.y + generator.normal(0, 2, len(table)) > table.y.median(), "yes", "no")
    table["three"] = pd.qcut(table.y + generator.normal(0, 2, len(table)), 3, ["low", "mid", "high"])
    table["site"], table["w"] = np.arange(len(table)) % 15, generator.uniform(0.5, 2, len(table))
    table["day"] = pd.date_range("2023-01-01", periods=len(table))
    table.loc[::13, ["a", "kind"]] = np.nan
    table[:120].to_csv("train.csv", index=False)
    table[120:].to_csv("test.csv", index=False)


def pairs_of(case):
    return set(combinations(sorted(case.items()), 2))


def covering_cases():
    """A few commands that together hold every pair of choices that can work."""
    generator, refused = random.Random(0), set(map(frozenset, REFUSED_PAIRS))
    by_list = [[(name, choice) for choice in CHOICES[name]] for name in sorted(CHOICES)]
    untried = {pair for first, second in combinations(by_list, 2) for pair in product(first, second)}
    while untried:
        untried.remove(pair := generator.choice(sorted(untried)))
        case = dict(pair)
        for name, choices in CHOICES.items():
            options = [case | {name: choice} for choice in ([case[name]] if name in case else choices)]
            options = [option for option in options if not any(bad <= set(option.values()) for bad in refused)]
            if not options:
                break
            case = max(options, key=lambda option: len(pairs_of(option) & untried))
        else:
            untried -= pairs_of(case)
            yield command_of(case)


def command_of(case):
    """A list that the case leaves open gives its first choice."""
    command, *words = " ".join(case.get(name, choices[0]) for name, choices in CHOICES.items()).split()
    return " ".join([command, "train.csv", *words, "report=false", "out=run"])


@pytest.mark.parametrize("command", list(covering_cases()))
def test_every_other_pair_works(cli, tables, command):
    cli(*command.split())
    run = tercet.open_run("run")
    for trial in [run] if isinstance(run, tercet.Run) else map(run.trial, run.trials.trial):
        assert trial.result["status"] == "finished" and math.isfinite(trial.metrics["train"]["loss"])
    predictions = trial.model.predict("test.csv")
    if "data.features=[kind]" not in command:  # a row without its only feature gets none
        assert not pd.isna(predictions).any()
        assert np.isfinite(trial.model.explain(pd.read_csv("test.csv")[:2])).all(axis=None)
    cli("resume", "run", "--config-dir", ".")
    np.testing.assert_array_equal(tercet.load(trial.path).predict("test.csv"), predictions)
    if command.startswith("train train.csv") and "ensemble" not in command and not trial.model.predictor.forecast:
        tuned = cli("train", "--from", "run", "--config-dir", ".", "model.start_from=run", "out=tuned")
        assert "starting model" in tuned.out


@pytest.mark.parametrize("pair", REFUSED_PAIRS, ids=" ".join)
def test_a_pair_that_makes_no_sense_is_refused_before_any_work(cli, tables, pair):
    case = {name: choice for name, choices in CHOICES.items() for choice in pair if choice in choices}
    assert cli(*command_of(case).split(), status=2).err.count("\n") == 1
    assert not Path("run").exists()
