"""Optuna with pruning around a PyTorch DataLoader loop, over tercet's space and on its validation rows."""

import sys
import time

import numpy as np
import optuna
import pandas as pd
import torch
from network_epochs import loader_of, train_epoch
from pipeline import encoder
from torch import nn

file, target, held_file, seconds = sys.argv[1:]
deadline = time.perf_counter() + float(seconds)  # its imports are free
table = pd.read_csv(file)
held = table.index.isin(pd.read_csv(held_file).row - 1)
y = table.pop(target)
x = torch.tensor(encoder().fit(table[~held]).transform(table), dtype=torch.float32)
if pd.api.types.is_numeric_dtype(y):
    unit, d_out, criterion = y.var(), 1, nn.MSELoss()
    y = torch.tensor(((y - y.mean()) / y.std()).to_numpy(np.float32)[:, None])
else:
    unit, d_out, criterion, y = 1, y.nunique(), nn.CrossEntropyLoss(), torch.tensor(pd.factorize(y)[0])
loader, losses = loader_of({"batch": 256}, x[~held], y[~held]), []


def objective(trial):
    width, depth = {"a": (64, 2), "b": (128, 2), "c": (128, 3)}[trial.suggest_categorical("hidden", list("abc"))]
    dropout, layers = trial.suggest_categorical("dropout", [0, 0.05, 0.1, 0.2, 0.3]), []
    for d_in in [x.shape[1], *[width] * (depth - 1)]:
        layers += [nn.Linear(d_in, width), nn.ReLU(), nn.Dropout(dropout)]
    model = nn.Sequential(*layers, nn.Linear(width, d_out))
    lr, decay = trial.suggest_float("lr", 5e-4, 2e-2, log=True), trial.suggest_float("decay", 1e-3, 1, log=True)
    optimizer, own = torch.optim.AdamW(model.parameters(), lr, weight_decay=decay, fused=True), []
    while not own or (len(own) - np.argmin(own) <= 10 and time.perf_counter() < deadline):
        train_epoch(model.train(), optimizer, criterion, loader)
        with torch.no_grad():
            own.append(unit * criterion(model.eval()(x[held]), y[held]).item())
        losses.append(own[-1])
        trial.report(own[-1], len(own))
        if trial.should_prune():
            raise optuna.TrialPruned
    return min(own)


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, timeout=deadline - time.perf_counter())
print(np.nanmin(losses), len(study.trials))
