"""Linear regression against statsmodels, scikit-learn and NIST's certified values."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler
from statsmodels.stats.outliers_influence import variance_inflation_factor

from support import REAL_DATA, ROOT, mixed_table, needs_real_data

ALL_ROWS = "data.test_size=0"
NIST = "Norris Pontius NoInt1 NoInt2 Filip Longley Wampler1 Wampler2 Wampler3 Wampler4 Wampler5".split()  # noqa: SIM905


def by_our_names(series):
    names = series.index.str.replace(r"\[(?:T\.)?(.*)\]", r"=\1", regex=True).str.replace("Intercept", "intercept")
    return dict(zip(names, series, strict=True))


def assert_agrees(exact, reference):
    coefficients = exact["coefficients"] | (
        {"intercept": exact["intercept"]} if "Intercept" in reference.params else {}
    )
    assert coefficients == approx(by_our_names(reference.params), 1e-9)
    assert exact["standard_errors"] == approx(by_our_names(reference.bse), 1e-9)
    assert exact["t_values"] == approx(by_our_names(reference.tvalues), 1e-9)
    assert exact["p_values"] == approx(by_our_names(reference.pvalues), rel=1e-8, abs=0)
    for end in (0, 1):
        ends = {name: interval[end] for name, interval in exact["confidence_intervals"].items()}
        assert ends == approx(by_our_names(reference.conf_int()[end]), 1e-9)
    theirs = {"r2": "rsquared", "adjusted_r2": "rsquared_adj", "f_statistic": "fvalue", "aic": "aic", "bic": "bic"}
    for ours, name in (theirs | {"condition_number": "condition_number", "f_p_value": "f_pvalue"}).items():
        assert exact[ours] == approx(getattr(reference, name), 1e-9), ours


@pytest.mark.parametrize(
    ("name", "target", "formula"),
    [
        ("tips", "tip", "total_bill + sex + smoker + day + time + size"),
        ("boston", "MEDV", "INDUS + RM + LSTAT + NOX + DIS"),
        ("line", "y", "x"),
    ],
)
def test_built_in_tables_against_statsmodels(train, name, target, formula):
    reference = smf.ols(f"{target} ~ {formula}", pd.read_csv(ROOT / "data_modules" / "tables" / f"{name}.csv")).fit()
    exact = train(f"data={name}", ALL_ROWS, f"data.features=[{formula.replace(' + ', ',')}]").result["exact"]
    assert_agrees(exact, reference)
    inflation = [variance_inflation_factor(reference.model.exog, place) for place in range(1, len(reference.params))]
    assert exact["vif"] == approx(by_our_names(pd.Series(inflation, reference.params.index[1:])), 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
def test_weights_and_intervals_against_statsmodels(train, cli, intercept):
    table = (
        mixed_table().assign(w=np.random.default_rng(1).uniform(0.1, 5, 300)).drop(columns=[] if intercept else "kind")
    )
    reference = smf.wls("y ~ a + b + c + kind" if intercept else "y ~ 0 + a + b + c", table, weights=table.w).fit()
    run = train(table, ALL_ROWS, "data.weight=w", f"model.intercept={intercept}")
    assert_agrees(run.result["exact"], reference)
    assert run.result["metrics"]["train"]["sse"] == approx(reference.ssr, 1e-9)
    ours = pd.read_csv(io.StringIO(cli("predict", run.path, f"{run.path}.csv", "--interval", "0.9").out))
    theirs = reference.get_prediction(table, weights=table.w).summary_frame(alpha=0.1)
    np.testing.assert_allclose(ours[["lower", "upper"]], theirs[["obs_ci_lower", "obs_ci_upper"]], rtol=1e-9)


@pytest.mark.parametrize("how", ["optimizer=exact", "optimizer=sgd", "data.degree=4"])
def test_ridge_against_scikit_learn(train, how):
    table = mixed_table().drop(columns="kind")
    powers = range(1, 5 if "degree" in how else 2)
    x = np.column_stack([table[name] ** power for name in "abc" for power in powers])
    scaler = StandardScaler().fit(x)
    reference = Ridge(0.001 * len(x), solver="svd").fit(scaler.transform(x), table.y)
    run = train(table, ALL_ROWS, "model.l2=0.001", how)
    assert run.line[1:] == approx(reference.coef_ / scaler.scale_, 1e-8)
    assert "p_values" not in run.result["exact"] and not run.result["exact"]["standard_errors"]


@settings(max_examples=24, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 1000),
    scale=st.sampled_from(["standard", "minmax", "none"]),
    options=st.sets(st.sampled_from(["model.intercept=false", "model.l2=0.01", "data.weight=w", "model.init=uniform"])),
)
def test_default_descent_ends_at_the_exact_coefficients(train, seed, scale, options):
    """However the columns are scaled or correlated."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(60, 1)) + random.normal(size=(60, 4)) * 10.0 ** random.integers(-3, 1)
    table = pd.DataFrame((x + random.normal(size=4) * 3) * 10.0 ** random.integers(-4, 5, 4), columns=list("abcd"))
    table = table.assign(kind=random.choice(list("uvw"), 60), w=random.uniform(1, 3, 60))
    table["y"] = x @ random.normal(size=4) + random.normal(size=60)
    arguments = [f"data.scale={scale}", f"data.scale_target={scale}", *options]
    run, exact = train(table, *arguments), train(table, *arguments, "optimizer=exact")
    assert run.result["stopped_by"] == "converged" and run.result["exact"]["gap"] < 1e-15
    assert run.line == approx(exact.line, rel=1e-6)


@pytest.mark.parametrize("how", [["trainer.batch_size=32"], ["optimizer=adam"], ["trainer.dtype=float32"]])
def test_other_ways_down_get_close(train, how):
    assert train(*how).result["exact"]["gap"] < 1e-5


def test_dependent_columns_are_named(train):
    table = mixed_table().assign(total=lambda table: table.a + table.b)
    run = train(table, ALL_ROWS)
    exact, reference = run.result["exact"], smf.ols("y ~ a + b + c + kind", table).fit()
    assert exact["dependent_columns"] == ["a", "b", "total"] and "not unique" in run.err
    assert exact["standard_errors"]["c"] == approx(reference.bse["c"], 1e-9) and "a" not in exact["standard_errors"]
    assert exact["standard_errors"]["intercept"] == approx(reference.bse["Intercept"], 1e-9)
    assert run.result["metrics"]["train"]["sse"] == approx(reference.ssr, 1e-9)
    assert "intercept" not in train(table.assign(total=table.a + 1)).result["exact"]["standard_errors"]


def test_more_columns_than_rows(train):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 51))).add_prefix("x").rename(columns={"x50": "y"})
    run = train(table, ALL_ROWS, "data.scale=none")
    assert run.line[1:] == approx(LinearRegression().fit(table.drop(columns="y"), table.y).coef_, 1e-7)
    assert "more columns than rows" in run.err and run.result["exact"]["unique"] is False


@pytest.mark.parametrize("outliers", ["data.outlier_z=null", "data.outlier_z=2"])
def test_cross_validation_from_summaries_is_that_from_rows(train, outliers):
    quick, slow = (train("data=tips", outliers, *more).result["cross_validation"] for more in ([], ["trainer.folds=5"]))
    assert quick["mean"]["mse"] > 1.1  # the outliers are scored; without them it is 0.6
    for part in ("mean", "sd"):
        assert quick[part] == approx({name: slow[part][name] for name in ("mse", "rmse", "r2")}, 1e-8)


def test_automatic_ridge_is_the_best_on_the_folds(train):
    noisy = ["data=synthetic", "data.rows=80", "data.columns=40", "data.noise=6"]
    result = train(*noisy, "model.l2=auto").result
    for factor in (0, 0.3, 3):
        other = train(*noisy, f"model.l2={factor * result['auto']['model.l2']}").result
        assert result["cross_validation"]["mean"]["mse"] < other["cross_validation"]["mean"]["mse"]


def correct_digits(values, certified):
    pairs = [(value, float(text)) for value, text in zip(values, certified, strict=True) if float(text)]
    return min((-np.log10(abs(value / truth - 1) + 1e-16) for value, truth in pairs), default=16)


@needs_real_data
@pytest.mark.parametrize("name", NIST)
def test_nist(train, name):
    problem = json.loads((REAL_DATA / "nist" / "certified.json").read_text())[name]
    arguments = [REAL_DATA / "nist" / problem["file"], "--target", "y", ALL_ROWS, "data.task=regression"]
    arguments += [f"data.degree={problem['degree']}", f"model.intercept={problem['intercept']}"]
    run = train(*arguments, "optimizer=exact")
    exact = run.result["exact"]
    assert correct_digits(run.line[not problem["intercept"] :], problem["coefficients"]) >= (
        7 if name == "Filip" else 9
    )
    assert correct_digits(exact["standard_errors"].values(), problem["standard_errors"]) >= 6
    assert exact["r2"] == approx(float(problem["r_squared"]), 1e-9)
    descended = train(*arguments).result
    assert descended["exact"]["gap"] < 1e-9
    assert descended["metrics"]["train"]["mse"] == approx(exact["mse"], rel=1e-6, abs=1e-9)
