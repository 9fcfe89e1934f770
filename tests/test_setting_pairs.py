"""Any two settings work together, or are refused before any work.

To cover a new setting, add its overrides to a list in `CHOICES`, or add a list. The choices of one list exclude each
other. Columns that they need go into `write_tables`.
"""

import math
import random
import shlex
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tercet
from support import mixed_table
from tercet.cli import main

SMALL_NETWORK = "model.hidden=[4] trainer.epochs=2"
CHOICES = {
    "command": ["train", "train -m seed=0,1", "tune tune.trials=2 seed=interval(0,9)"],
    "target": ["-t y", "-t two", "-t three"],
    "model": ["trainer.epochs=3", f"model=mlp {SMALL_NETWORK}", f"model=ensemble model.members=2 {SMALL_NETWORK}"],
    "test rows": ["", "data.test_size=0", "data.test_path=test.csv"],
    "validation": ["", "data.valid_size=0", "data.valid_size=0.2"],
    "split": ["", "data.group=site", "data.time=day", "data.group=site data.time=day"],
    "weights": ["", "data.weight=w", "data.class_weight=balanced"],
    "rows": ["", "data.missing=drop", "data.outlier_z=2.5"],
    "features": ["", "data.scale=quantile", "data.degree=2", "data.features=[kind]"],
    "target scale": ["", "data.target_transform=log", "data.scale_target=minmax"],
    "loss": ["", "model.loss=mae", "model.loss=huber"],
    "penalty": ["", "model.l2=0.1", "model.l2=auto", "model.intercept=false"],
    "optimizer": ["", "optimizer=exact", "optimizer=adam", "trainer.batch_size=16"],
    "stopping": ["", "trainer.early_stop=false", "trainer.patience=1 trainer.monitor=mae", "trainer.average=0.5"],
    "further fits": ["", "trainer.folds=2", "trainer.refit=true"],
}


def write_tables():
    table, generator = mixed_table(150), np.random.default_rng(0)
    table["two"] = np.where(table.y + generator.normal(0, 2, len(table)) > table.y.median(), "yes", "no")
    table["three"] = pd.qcut(table.y + generator.normal(0, 2, len(table)), 3, ["low", "mid", "high"])
    table["site"], table["w"] = np.arange(len(table)) % 15, generator.uniform(0.5, 2, len(table))
    table["day"] = pd.date_range("2023-01-01", periods=len(table))
    table.loc[::13, ["a", "kind"]] = np.nan
    table[:120].to_csv("train.csv", index=False)
    table[120:].to_csv("test.csv", index=False)


def pairs_of(case):
    return set(combinations([(name, case[name]) for name in CHOICES], 2))


def outcome(case, folder, capfd):
    """Whether it worked. Anything but that or a clear refusal fails the test."""
    command, *words = shlex.split(" ".join(case.values()))
    status = main([command, "train.csv", *words, "report=false", f"out={folder}"])
    message, shown = capfd.readouterr().err, shlex.join([command, "train.csv", *words])
    if status:
        assert (status, message.count("\n"), folder.exists()) == (2, 1, False), f"{shown}\n{message}"
        return False
    run = tercet.open_run(folder)
    for trial in [run] if isinstance(run, tercet.Run) else map(run.trial, run.trials.trial):
        assert trial.result["status"] == "finished" and math.isfinite(trial.metrics["train"]["loss"]), shown
    assert len(trial.model.predict("test.csv")) == 30, shown
    return True


@pytest.mark.usefixtures("cli")
def test_each_pair_of_settings_works_or_is_refused_at_once(capfd):
    """A refusal would hide the other pairs of its case, so a case grows only by choices that leave it working."""
    write_tables()
    generator, folders = random.Random(0), (Path(f"run{number}") for number in range(10**6))
    plain = {name: choices[0] for name, choices in CHOICES.items()}
    every_choice = [[(name, choice) for choice in choices] for name, choices in CHOICES.items()]
    untried = {pair for first, second in combinations(every_choice, 2) for pair in product(first, second)}
    refused = set()
    while untried:
        pair = generator.choice(sorted(untried))
        case = plain | dict(pair)
        for name in generator.sample([name for name in CHOICES if name not in dict(pair)], len(CHOICES) - 2):
            options = [case | {name: choice} for choice in CHOICES[name]]
            case = max(options, key=lambda option: (-len(pairs_of(option) & refused), len(pairs_of(option) & untried)))
        # Take choices back until the case works, or only the pair is left.
        extras = [name for name in CHOICES if name not in dict(pair) and case[name] != plain[name]]
        while not (works := outcome(case, next(folders), capfd)) and extras:
            name = extras.pop()
            case = case | {name: plain[name]}
        untried -= pairs_of(case) if works else {pair}
        refused |= set() if works else {pair}
