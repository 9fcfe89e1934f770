"""One run with its folder and logs, as `tercet train` makes it, that prints when its epochs ended."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.network_epochs import make_data
from tercet.config.compose import Groups, Request
from tercet.runs.single import Listener
from tercet.runs.table_cache import TableCache
from tercet.sweeps.single import start_single


class Clock(Listener):
    def __init__(self):
        self.ends, self.loss = [], None

    def stepped(self, trials):
        self.ends.append((trials[0].n_epochs, time.perf_counter()))
        self.loss = trials[0].history(trials[0].n_epochs - 1)["train_loss"][-1]


backend, shape = sys.argv[1], json.loads(sys.argv[2])
x, y = make_data(shape)
settings = {
    "model": "mlp",
    "optimizer": "adam",
    "backend": backend,
    "device": shape["device"],
    "data": "file",
    "data.target": "y",
    "data.task": "classification" if shape["classes"] else "regression",
    "data.test_size": 0,
    "model.hidden": [shape["width"]] * 2,
    "model.dropout": 0,
    "model.members": shape["members"],
    "trainer.batch_size": shape["batch"],
    "trainer.epochs": shape["epochs"],
    "trainer.early_stop": False,
}
folders = []
if shape.get("own"):
    del settings["model.hidden"], settings["model.dropout"], settings["model.members"]
    settings |= {"model": "own", "model.width": shape["width"]}
    Path("model").mkdir(exist_ok=True)
    Path("model/own.yaml").write_text(f"_target_: benchmarks.peers.network_epochs.{backend}_network")
    folders = ["."]
table = pd.DataFrame(np.column_stack([x, y]), columns=[*(f"x{number}" for number in range(x.shape[1])), "y"])
start_single(Request(given=settings, groups=Groups(folders)).config(), TableCache(table), clock := Clock())
print(json.dumps({"ends": clock.ends, "loss": clock.loss}))
