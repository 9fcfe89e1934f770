"""Test error with default settings: RMSE, or log loss for classes."""

import json
import time
import warnings

import numpy as np
import pandas as pd

TABLES = None  # the folder that --tables names
SEEDS = (0, 1, 2)


def benchmark_tables():
    if TABLES is None:
        print("This needs --tables.")
        return
    for name, facts in json.loads((TABLES / "meta.json").read_text()).items():
        yield name, [TABLES / f"{name}.{part}.csv.gz" for part in ("train", "test")], facts


def mlp():
    """model=mlp against scikit-learn's MLP"""
    _compare(benchmark_tables(), "mlp", ["scikit_learn"])


def ensemble():
    """model=ensemble against boosted trees"""
    _compare(benchmark_tables(), "ensemble", ["catboost", "lightgbm", "xgboost"])


def _compare(tables, model, peer_names):
    import tercet
    from benchmarks.peers import models

    warnings.simplefilter("ignore")
    tercet.train(overrides=[f"model={model}", "trainer.epochs=1", "report=false"])  # compiles
    totals = dict.fromkeys(["tercet", *peer_names], 0.0)
    for name, (train_file, test_file), facts in tables:
        target = facts["target"]
        train, test = pd.read_csv(train_file), pd.read_csv(test_file)
        errors, seconds, coverage = {who: [] for who in totals}, dict.fromkeys(totals, 0.0), []
        for seed in SEEDS:
            for who in totals:
                started = time.perf_counter()
                if who == "tercet":
                    settings = [f"model={model}", f"seed={seed}", f"data.test_path={test_file}", "report=false"]
                    run = tercet.train(train_file, target, settings)
                    errors[who].append(run.metrics["test"].get("rmse", run.metrics["test"]["loss"]))
                else:
                    errors[who].append(models.test_error(who, train, test, target, seed))
                seconds[who] += (time.perf_counter() - started) / len(SEEDS)
            if "rmse" in run.metrics["test"]:
                bounds = run.model.predict_table(test, interval=0.9)
                coverage.append(test[target].between(bounds.lower, bounds.upper).mean())
        means = {who: np.mean(values) for who, values in errors.items()}
        cells = "".join(f"{who} {means[who]:<9.5g}{f'({seconds[who]:.1f} s)':<10}" for who in totals)
        covered = f", 90% intervals cover {np.mean(coverage):.1%}" if coverage else ""
        against = means["tercet"] / min(means[who] for who in peer_names) - 1
        print(f"{name:<12}{len(train):>6} rows  {cells}{against:+.1%}{covered}", flush=True)
        totals = {who: total + seconds[who] for who, total in totals.items()}
    print("together: " + ", ".join(f"{who} {total:.1f} s" for who, total in totals.items()))
