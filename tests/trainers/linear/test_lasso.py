"""L1 penalties against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from linear_cases import ALL_ROWS
from pytest import approx
from sklearn.linear_model import ElasticNet, LassoCV, LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.preprocessing import StandardScaler

from tercet.trainers.linear.lasso import minimise_quadratic


def sparse_table(n_rows=200, n_columns=12):
    """Its columns are standardised already, and only the first three count."""
    random = np.random.default_rng(0)
    x = StandardScaler().fit_transform(random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1)))
    table = pd.DataFrame(x).add_prefix("x")
    return x, table.assign(y=10 * (x[:, 0] - x[:, 1] + x[:, 2] / 2 + random.normal(size=n_rows)))


def assert_same_line(run, reference, tolerance=1e-7):
    expected = np.append(reference.intercept_, reference.coef_)
    np.testing.assert_allclose(run.line, expected, atol=tolerance)
    assert (run.line == 0).tolist() == (np.abs(expected) < 1e-12).tolist()


@pytest.mark.parametrize("seed", range(40))
def test_the_minimum_meets_the_conditions_of_optimality(seed):
    random = np.random.default_rng(seed)
    n_rows, n_columns = random.integers(3, 60, 2)
    x = random.normal(size=(n_rows, n_columns)) + 10 ** random.uniform(-1, 3) * random.normal(size=(n_rows, 1))
    x[:, -1] = x[:, 0] + x[:, 1] * (seed % 2)
    hessian, linear = x.T @ x, x.T @ random.normal(size=n_rows)
    l1 = np.abs(linear).max() * 10 ** random.uniform(-4, 0) * (np.arange(n_columns) != 1)
    weights = minimise_quadratic(hessian, linear, l1, random.normal(size=n_columns) * (seed % 3 == 0))
    gradient = hessian @ weights - linear
    excess = np.where(weights == 0, np.abs(gradient) - l1, np.abs(gradient + l1 * np.sign(weights)))
    assert excess.max() < 1e-8 * np.abs(linear).max()


@pytest.mark.parametrize(("n_rows", "n_columns", "l2"), [(200, 12, 0), (200, 12, 0.1), (30, 80, 0)])
def test_least_squares(train, n_rows, n_columns, l2):
    x, table = sparse_table(n_rows, n_columns)
    reference = ElasticNet(alpha=1 + l2, l1_ratio=1 / (1 + l2), tol=1e-14, max_iter=10**6).fit(x, table.y)
    assert_same_line(train(table, ALL_ROWS, "model.l1=2", f"model.l2={l2}"), reference)


def test_logistic_regression(train):
    x, table = sparse_table()
    model = LogisticRegression(C=1 / (0.03 * 200), l1_ratio=1, solver="saga", tol=1e-13, max_iter=10**5, random_state=0)
    if getattr(model, "penalty", None) == "l2":  # before scikit-learn 1.8, the ratio alone does nothing
        model.set_params(penalty="elasticnet")
    assert_same_line(train(table.assign(y=table.y > 0), ALL_ROWS, "model.l1=0.03"), model.fit(x, table.y > 0))


def test_quantile_regression(train):
    x, table = sparse_table(201)
    run = train(table, ALL_ROWS, "model.loss=quantile", "model.quantile=0.3", "model.l1=0.04")
    assert_same_line(run, QuantileRegressor(quantile=0.3, alpha=0.04).fit(x, table.y), 1e-6)


def test_a_penalty_adds_to_the_deviance_in_the_tables_units(train):
    x, table = sparse_table()
    table["y"] = np.exp(3 + table.y / 20).round()
    reference = PoissonRegressor(alpha=2, solver="newton-cholesky", tol=1e-12).fit(x, table.y)
    assert_same_line(train(table, ALL_ROWS, "model.loss=poisson", "model.l2=2"), reference)


def test_auto_is_near_scikit_learns_choice(train):
    x, table = sparse_table(300, 60)
    run = train(table, ALL_ROWS, "model.l1=auto")
    assert run.result["auto"]["model.l1"] == approx(2 * LassoCV().fit(x, table.y).alpha_, 0.5)
    assert run.line[1:4].all() and np.count_nonzero(run.line) < 25


@pytest.mark.parametrize("penalties", [["model.l1=auto"], ["model.l2=auto"], ["model.l1=auto", "model.l2=auto"]])
def test_auto_helps_a_classifier_of_many_useless_columns(train, penalties):
    table = sparse_table(400, 40)[1].eval("y = y > 0")
    plain, chosen = (train(table, "data.test_size=0.6", *more).result["metrics"]["test"] for more in ([], penalties))
    assert chosen["loss"] < 0.9 * plain["loss"]


def test_the_terminal_shows_the_coefficients_that_matter(train):
    table = sparse_table(300, 60)[1].iloc[:, ::-1].assign(x0=lambda table: 1e6 * table.x0)
    shown = train(table).out.split()
    assert {"x0", "x1", "x2"} <= set(shown) and sum(name in shown for name in table) < 45
