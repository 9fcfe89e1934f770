"""tercet.Regressor and tercet.Classifier."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import tercet
from support import BACKENDS, mixed_table
from tercet.config.validation import known_keys
from tercet.estimators import KEYS

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder

SMALL = {"hidden": 16, "epochs": 30}


def expected_failures(estimator):
    if estimator.model:
        reason = "repeated rows change the batches and the validation rows"
    elif isinstance(estimator, tercet.Classifier) and not estimator.l2:
        reason = "the classes are separable, and the penalty that they then get follows the number of rows"
    else:
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        tercet.Regressor(),
        tercet.Classifier(),
        tercet.Classifier(l2=0.01),
        tercet.Regressor("mlp", **SMALL),
        tercet.Classifier("mlp", **SMALL),
        tercet.Regressor("ensemble", members=2, **SMALL),
        tercet.Classifier("ensemble", members=2, **SMALL),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def numbers():
    random = np.random.default_rng(0)
    X = random.standard_normal((200, 3))
    return X, X @ [1, -2, 0.5] + 3 + random.standard_normal(200)


@pytest.fixture
def mixed(numbers):
    X, y = numbers
    frame = pd.DataFrame({"y": X[:, 0], "gappy": np.where(X[:, 1] > 1.5, np.nan, X[:, 1])})
    frame["city"] = ["Lyon", "Porto", None, "Busan"] * 50
    frame["day"] = pd.date_range("2024-01-01", periods=200, freq="W")
    return frame, y + 5 * (frame["city"] == "Lyon")


def test_every_parameter_is_a_config_key():
    assert set(KEYS) == set(inspect.signature(tercet.Regressor).parameters) - {"overrides"}
    assert all(key in known_keys() or f"{key}.name" in known_keys() for key in KEYS.values())


def test_weighted_regression_is_scikit_learns_on_all_rows(numbers, tmp_path):
    X, y = numbers
    weight = np.arange(200) % 4
    ours, theirs = tercet.Regressor().fit(X, y, weight), LinearRegression().fit(X, y, weight)
    np.testing.assert_allclose([*ours.coef_, ours.intercept_], [*theirs.coef_, theirs.intercept_], rtol=1e-7)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("class_weight", [None, "balanced", {True: 3}])
def test_logistic_regression_is_scikit_learns(numbers, class_weight):
    X, y = numbers
    ours = tercet.Classifier(class_weight=class_weight).fit(X, y > 4)
    theirs = LogisticRegression(C=np.inf, tol=1e-10, class_weight=class_weight).fit(X, y > 4)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("l2", [0, 0.1])
def test_least_squares_is_solved_in_one_step_unless_descent_is_asked_for(numbers, l2):
    X, y = pd.DataFrame(numbers[0]).assign(count=np.arange(len(numbers[1])) % 7).rename(columns=str), numbers[1]
    solved = tercet.Regressor(l2=l2).fit(X, y)
    assert solved.n_iter_ == 1
    assert solved.history_["train_loss"] == pytest.approx([np.mean((solved.predict(X) - y) ** 2)])
    for settings in ({"backend": "torch"}, {"optimizer": "sgd"}):
        descended = tercet.Regressor(l2=l2, **settings).fit(X, y)
        assert descended.n_iter_ > 1
        np.testing.assert_allclose(descended.coef_, solved.coef_, atol=1e-9)


def test_it_is_the_model_that_train_makes(mixed):
    X, y = mixed
    overrides = ["model=mlp", "trainer.epochs=4", "seed=3", "data.test_size=0", "report=false"]
    run = tercet.train(X.assign(price=y), "price", overrides)
    regressor = tercet.Regressor("mlp", epochs=4, random_state=3).fit(X, y)
    np.testing.assert_allclose(regressor.predict(X), run.model.predict(X), rtol=1e-4)
    assert regressor.n_iter_ == len(regressor.history_["train_loss"]) == 4


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_backends_agree(mixed, backend):
    pytest.importorskip(backend)
    X, y = mixed
    first, other = (tercet.Regressor("mlp", backend=name, hidden=8, epochs=3).fit(X, y) for name in ("numpy", backend))
    np.testing.assert_allclose(other.predict(X), first.predict(X), atol=1e-3)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "A", " a"],
        ["NA", "", "?"],
        ["007", "7", "7.0"],
        [10, -1, 2],
        [2**62, 2**62 + 1],
        [True, False],
        [1.0, 3.0],
    ],
    ids=repr,
)
def test_labels_come_back_as_given(labels):
    X, y = np.tile(np.eye(len(labels)), (10, 1)), np.array(labels * 10)
    predicted = tercet.Classifier(l2=1e-3).fit(X, y).predict(X)
    assert (predicted.tolist(), predicted.dtype) == (y.tolist(), y.dtype)


def test_ids_are_guessed_only_among_named_columns(numbers):
    X, y = numbers
    X = np.column_stack([np.arange(200), X])
    assert tercet.Regressor().fit(X, y).encoded_names_ == ["0", "1", "2", "3"]
    assert tercet.Regressor().fit(pd.DataFrame(X), y).encoded_names_ == ["0", "1", "2", "3"]
    assert tercet.Regressor(overrides=["data.drop=[2]"]).fit(X, y).encoded_names_ == ["0", "1", "3"]
    assert tercet.Regressor().fit(pd.DataFrame(X, columns=["id", *"abc"]), y).encoded_names_ == ["a", "b", "c"]


def test_arrays_with_text_and_categories(mixed):
    X, y = mixed[0].drop(columns="day"), mixed[1]
    by_frame = tercet.Regressor().fit(X, y).predict(X)
    np.testing.assert_allclose(tercet.Regressor().fit(X.to_numpy(), y).predict(X.to_numpy()), by_frame)
    codes = np.arange(200)[:, None] % 4
    regressor = tercet.Regressor(categorical=[0]).fit(codes, codes[:, 0] ** 2)
    assert regressor.predict([[3], [1]]) == pytest.approx([9, 1])


def test_few_rows_and_many_agree_and_empty_rows_are_predicted(numbers):
    X, y = numbers
    regressor = tercet.Regressor("mlp", hidden=8, epochs=2).fit(X, y)
    np.testing.assert_allclose(regressor.predict(X), regressor.predict(np.tile(X, (20, 1)))[:200])
    empty = regressor.predict([[np.nan] * 3, [np.inf] * 3])
    assert np.isfinite(empty[0]) and empty[0] == empty[1]


def test_column_names(numbers):
    check_dataframe_column_names_consistency("Regressor", tercet.Regressor())
    X, y = numbers
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.warns(UserWarning, match="feature names"):
        by_place = tercet.Regressor().fit(frame, y).predict(np.tile(X, (20, 1)))[:200]
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(tercet.Regressor().fit(X, y).predict(frame), by_place)


def test_pipelines_searches_and_pickles(numbers, mixed):
    assert cross_val_score(make_pipeline(StandardScaler(), tercet.Regressor()), *numbers).min() > 0.7
    search = GridSearchCV(tercet.Regressor(), {"l2": np.array([100, 1e-3]), "degree": np.arange(1, 3)}).fit(*mixed)
    assert search.best_params_["l2"] == 1e-3
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(mixed[0]), search.predict(mixed[0]))


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"model": "mpl"}, tercet.ConfigError, "Did you mean 'mlp'"),
        ({"epochs": -1}, tercet.ConfigError, "trainer.epochs"),
        ({"overrides": "seed=1"}, tercet.ConfigError, "list of texts"),
        ({"overrides": ["data.test_size=0.2"]}, tercet.ConfigError, "since fit does"),
        ({"overrides": ["model.l2=1"], "l2": 2}, tercet.ConfigError, "since a parameter does"),
        ({"class_weight": {0: 1}}, tercet.ConfigError, "Classifier"),
        ({"lr": 50}, tercet.DivergedError, "largest stable rate"),
    ],
)
def test_mistakes(numbers, parameters, error, message):
    with pytest.raises(error, match=message):
        tercet.Regressor(**parameters).fit(*numbers)


def test_only_the_estimators_need_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from tercet import *
import tercet
print(train(overrides=["report=false"]).result["status"], flush=True)
tercet.Regressor
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "finished\n"
    assert 'pip install ".[sklearn]"' in done.stderr


def worst_error(actual, predicted):
    return np.abs(actual - predicted).max()


def third_is_enough(epoch):
    return epoch.number == 3


def test_functions_serve_as_metrics_and_callbacks():
    table = mixed_table()
    settings = {"model": "mlp", "hidden": 4, "metrics": [worst_error], "monitor": "worst_error"}
    fitted = tercet.Regressor(**settings, callbacks=[third_is_enough]).fit(table.drop(columns="y"), table.y)
    assert fitted.n_iter_ == len(fitted.history_["valid_worst_error"]) == 3
    assert (np.array(fitted.history_["valid_worst_error"]) > fitted.history_["valid_rmse"]).all()
    with pytest.raises(tercet.ConfigError, match="top of a module"):
        tercet.Regressor(callbacks=[lambda epoch: False]).fit(table[["a"]], table.y)


@pytest.mark.parametrize(("kind", "n_classes"), [(tercet.Regressor, 0), (tercet.Classifier, 3)])
def test_it_starts_from_a_run_or_a_model(kind, n_classes):
    old, new = (mixed_table(seed=seed, n_classes=n_classes).rename(columns={"y": "goal"}) for seed in (0, 1))
    run = tercet.train(old, "goal", ["model=mlp", "model.hidden=[4]", "trainer.epochs=5", "report=false"])
    X, predict = new.drop(columns="goal"), "predict_proba" if n_classes else "predict"
    first = kind("mlp", hidden=4, epochs=0, start_from=run.path).fit(X, new.goal)
    second = kind("mlp", hidden=4, epochs=0, start_from=first.model_).fit(X, new.goal)
    for fitted in (first, second):
        np.testing.assert_allclose(getattr(fitted, predict)(X), getattr(run.model, predict)(X), rtol=1e-4)
    with pytest.raises(tercet.ConfigError, match="the list of classes"):
        tercet.Classifier("mlp", hidden=4, start_from=run.path).fit(X, new.a > 0)


def test_robust_errors_are_those_of_statsmodels():
    table = mixed_table()
    fitted = tercet.Regressor(errors="robust").fit(X := table[["a", "b"]], table.y)
    expected = sm.OLS(table.y, sm.add_constant(X)).fit(cov_type="HC3").bse
    assert list(fitted.statistics_["standard_errors"].values()) == pytest.approx(expected.tolist())
