"""What a scikit-learn user would write for each case of the `features` benchmark. As a script, it reads a CSV file."""

import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LassoCV, PoissonRegressor, TweedieRegressor
from sklearn.metrics import median_absolute_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.peers import network_epochs, pipeline

NETWORK = {"width": 64, "batch": 256, "classes": 0, "epochs": 5, "device": "cpu"}


def network():
    return MLPRegressor(hidden_layer_sizes=(128, 128), max_iter=5, batch_size=256, early_stopping=True)


def text(x, y):
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), TruncatedSVD(30))
    make_pipeline(make_column_transformer((words, "note"), remainder=pipeline.encoder()), network()).fit(x, y)


def levels(x, y):
    from sklearn.preprocessing import TargetEncoder

    means = TargetEncoder(target_type="continuous")
    make_pipeline(make_column_transformer((means, ["shop"]), remainder=pipeline.encoder()), network()).fit(x, y)


def linear(model, x, y):
    """Without reference levels, Newton's method would meet a singular matrix."""
    make_pipeline(pipeline.encoder().set_params(onehotencoder__drop="first"), model).fit(x, y)


def quantile(x, y):
    from statsmodels.regression.quantile_regression import QuantReg

    QuantReg(y, _with_reference_levels(x)).fit(0.9)


def own_metric(x, y):
    x, valid_x, y, valid_y = train_test_split(pipeline.encoder().fit_transform(x), y, test_size=0.1)
    model = network().set_params(early_stopping=False)
    for _ in range(model.max_iter):
        median_absolute_error(valid_y, model.partial_fit(x, y).predict(valid_x))


def own_model(loop, x, y):
    loop(NETWORK, pipeline.encoder().fit_transform(x).astype("f"), y.to_numpy("f"), lambda *_: None)


def intervals(x, y):
    """Gives the function that predicts."""
    from statsmodels.regression.linear_model import OLS

    fitted = OLS(y, _with_reference_levels(x)).fit()
    return lambda rows: fitted.get_prediction(_with_reference_levels(rows)).summary_frame(0.1)


def _with_reference_levels(x):
    return pd.get_dummies(x, drop_first=True, dtype=np.float64).assign(intercept=1.0)


FITS = {
    "text": text,
    "levels": levels,
    "poisson": partial(linear, PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)),
    "tweedie": partial(linear, TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky", tol=1e-8)),
    "quantile": quantile,
    "lasso": partial(linear, LassoCV()),
    "own metric": own_metric,
    "own module": partial(own_model, network_epochs.lightning_ready_batches),
    "own Keras model": partial(own_model, network_epochs.keras_xla),
}


def train(name, table):
    """With a fifth of the rows set aside, as a run has."""
    rows = train_test_split(table, test_size=0.2, random_state=0)[0]
    FITS[name](rows.drop(columns="y"), rows.y)


if __name__ == "__main__":
    name, table = sys.argv[1], pd.read_csv(sys.argv[2])
    if name == "intervals":
        x = table.drop(columns="y")
        predict = intervals(x[:500], table.y[:500])  # stands in for loading a model
        pd.concat([table, predict(x).iloc[:, [0, 4, 5]]], axis=1).to_csv("out.csv", index=False)
    else:
        train(name, table)
