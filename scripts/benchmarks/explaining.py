"""Explanations against shap, and the report's importance against scikit-learn."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import accuracy, measure

NAMES = ("bank", "hotel")
N_COMPARED, N_TIMED = 20, 1000
# The reference takes so many background rows and pairs of permutations. The peer takes one pair, which is its least.
REFERENCE, PEER_BACKGROUNDS = (300, 3), (10, 30, 100)


def explain():
    """Model.explain against shap's permutation explainer, and the report's importance against scikit-learn's"""
    for name, (train, test), facts in accuracy.benchmark_tables():
        if name in NAMES:
            settings = ["--target", facts["target"], f"data.test_path={test}", "model=ensemble", "report=false"]
            measure.tercet("train", train, *settings, f"out={name}", repeats=1)
            compare_explanations(Path(name), train, test)
            compare_importance(Path(name), test)
            measure.report(f"{name}: tercet report", measure.tercet("report", name))


def compare_explanations(run, train, test):
    import tercet

    model, rows = tercet.load(run), pd.read_csv(test).sample(N_TIMED, random_state=0)
    rows.to_csv("rows.csv", index=False)
    whole = measure.tercet("predict", run, "rows.csv", "--explain", "--output", "explained.csv", repeats=1)
    measure.report(f"{run.name}: predict --explain, {N_TIMED:,} rows", whole)
    rows, background = (
        rows[:N_COMPARED],
        pd.read_csv(train).sample(REFERENCE[0] + sum(PEER_BACKGROUNDS), random_state=0),
    )
    with_shap = shap_explainer(model, pd.concat([rows, background]))
    reference = with_shap(slice(-REFERENCE[0], None), REFERENCE[1])

    def show(who, function):
        started = time.process_time()
        values = function()
        milliseconds = 1000 * (time.process_time() - started) / N_COMPARED
        correlation, error = (
            np.corrcoef(values.ravel(), reference.ravel())[0, 1],
            np.sqrt(np.mean((values - reference) ** 2)),
        )
        print(f"  {who:<28}correlation {correlation:.4f}  error {error:.4f}  {milliseconds:.1f} ms of processor a row")

    show("tercet", lambda: model.explain(rows).to_numpy()[:, 1:])
    for end, size in zip(N_COMPARED + np.cumsum(PEER_BACKGROUNDS), PEER_BACKGROUNDS, strict=True):
        show(f"shap, {size} background rows", lambda rows=slice(end - size, end): with_shap(rows, 1))


def shap_explainer(model, table):
    """Explains the first rows of the table. shap calls the model directly, without the cost of reading a table."""
    import shap

    from tercet.data_modules.encoding.background import StoredColumn
    from tercet.prediction import Prediction

    predictor = model.predictor
    [chunk] = Prediction(predictor, table).chunks()
    stored = {name: StoredColumn.from_values(chunk.columns[name]) for name in model.features}
    # shap masks with numbers, so a cell is the place of its value among its column's distinct ones.
    distinct = [np.unique(column.numbers, return_index=True, return_inverse=True)[1:] for column in stored.values()]
    cells = np.column_stack([places for _, places in distinct]).astype(float)

    def outputs(cells):
        picked = zip(stored.items(), distinct, cells.astype(int).T, strict=True)
        columns = {name: column.values[first[places]] for (name, column), (first, _), places in picked}
        return predictor.outputs(predictor.encoder.encode(columns))[:, 0]

    def values(background, n_pairs):
        explainer = shap.PermutationExplainer(outputs, shap.maskers.Independent(cells[background], 1000), seed=0)
        return explainer(cells[:N_COMPARED], max_evals=n_pairs * (2 * len(stored) + 1), silent=True).values

    return values


def compare_importance(run, test):
    from sklearn.dummy import DummyRegressor
    from sklearn.inspection import permutation_importance

    import tercet
    from tercet.report.saved_run import SavedRun
    from tercet.storage.config_file import saved_config
    from tercet.storage.row_files import load_sample

    model, rows = tercet.load(run), pd.read_csv(test)

    def scoring(_, x, y):
        return -model.evaluate(x.assign(**{model.target: y}))["loss"]

    theirs = permutation_importance(
        DummyRegressor(), rows[model.features], rows[model.target], scoring=scoring, n_repeats=2, random_state=0
    )
    saved = SavedRun(run, tercet.open_run(run).result, saved_config(run), load_sample(run))
    for who, rises in {
        "report": {name: saved.importance[name].mean for name in saved.important},
        "scikit-learn": dict(zip(model.features, theirs.importances_mean, strict=True)),
    }.items():
        print(f"  {who:<14}", ", ".join(f"{name} {rises[name]:.3g}" for name in sorted(rises, key=rises.get)[:-8:-1]))
