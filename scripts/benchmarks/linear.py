"""Linear regression, from the recipe to tables larger than memory."""

import json
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import BACKENDS, Timing, call, peer, report, tercet

BOSTON = Path(__file__).parents[2] / "data_modules" / "tables" / "boston.csv"


def recipe():
    """20,000 logged epochs on the Boston table, whole process"""
    textbook = peer("textbook_sgd", BOSTON)
    for backend in BACKENDS:
        ours = tercet("train", "experiment=boston_sgd", "report=false", f"backend={backend}")
        report(f"boston_sgd on {backend}", ours, "PyTorch with SummaryWriter", textbook)
    for n_rows in (1000, 1_000_000):
        settings = ["data=synthetic", f"data.rows={n_rows}", "trainer.epochs=100000", "trainer.early_stop=false"]
        tercet("train", *settings, "report=false", f"out=rows{n_rows}", repeats=1)
        seconds = json.loads(Path(f"rows{n_rows}/result.json").read_text())["seconds"]["train"]
        report(f"1,000 full-batch epochs on {n_rows:,} rows", Timing(seconds / 100))


def large():
    """linear regression with its statistics on large Parquet files, whole process"""
    train = ["train", "table.parquet", "--target", "y", "report=false"]
    inputs.write_parquet("table.parquet", 2_000_000, 50)
    ours = tercet(*train)
    report("2,000,000 x 50", ours, "LinearRegression", peer("least_squares", "table.parquet", "LinearRegression"))
    report("2,000,000 x 50", ours, "Cholesky Ridge", peer("least_squares", "table.parquet", "Ridge"))
    report("2,000,000 x 50, with the report", tercet(*train[:-1]))
    inputs.write_parquet("table.parquet", 20_000_000, 50)
    report("20,000,000 x 50", tercet(*train, repeats=2))
    inputs.write_parquet("table.parquet", 20_000, 5000)
    theirs = peer("least_squares", "table.parquet", "LinearRegression", repeats=1)
    report("20,000 x 5,000", tercet(*train, repeats=1), "LinearRegression", theirs)


def estimators():
    """the scikit-learn estimators, in memory and warm"""
    import warnings

    import pandas as pd
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.neural_network import MLPRegressor

    from tercet import Classifier, Regressor

    warnings.simplefilter("ignore")

    def side_by_side(work, ours, theirs, x, y, repeats=3):
        timings = [call(lambda model=model: model.fit(x, y), repeats) for model in (ours, theirs)]
        report(work, timings[0], type(theirs).__name__, timings[1])

    boston = pd.read_csv(BOSTON)
    side_by_side("fit on Boston", Regressor(), LinearRegression(), boston.drop(columns="MEDV"), boston.MEDV, 20)
    x, y = inputs.numbers(2_000_000, 50)
    side_by_side("fit on 2,000,000 x 50", Regressor(), LinearRegression(), x, y)
    side_by_side("fit classes on 500,000 x 50", Classifier(), LogisticRegression(), x[:500_000], y[:500_000] > 0)
    x, y = inputs.correlated_classes(100_000, 50, 10)
    side_by_side("fit 10 classes on correlated 100,000 x 50", Classifier(), LogisticRegression(), x, y)
    ours = Regressor("mlp", hidden=(64, 64), epochs=20, batch_size=256, overrides=["trainer.early_stop=false"])
    theirs = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=20, batch_size=256, n_iter_no_change=20)
    side_by_side("fit model=mlp, 51,200 x 32, 20 epochs", ours, theirs, *inputs.numbers(51_200, 32, dtype="float32"))
