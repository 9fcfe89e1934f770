"""Coefficients, standard errors and model statistics of every loss, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from linear_cases import ALL_ROWS, FEATURES, by_our_names, line_of, with_target
from pytest import approx

from support import BACKENDS

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.3),
}
pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")


def error_settings(errors, table):
    """Ours, and statsmodels'."""
    if errors == "clustered":
        return ["data.group=firm"], {"cov_type": "cluster", "cov_kwds": {"groups": table.firm}}
    return [f"model.errors={errors}"], {"cov_type": "HC3"} if errors == "robust" else {}


def assert_tests_agree(exact, reference, tolerance=1e-7):
    assert line_of(exact) == approx(by_our_names(reference.params), tolerance)
    assert exact["standard_errors"] == approx(by_our_names(reference.bse), tolerance)
    assert exact["p_values"] == approx(by_our_names(reference.pvalues), rel=1000 * tolerance, abs=0)
    upper = {name: interval[1] for name, interval in exact["confidence_intervals"].items()}
    assert upper == approx(by_our_names(reference.conf_int()[1]), 10 * tolerance)


@pytest.mark.parametrize("errors", ["classical", "robust", "clustered"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", FAMILIES)
def test_each_family_with_weights_exposure_and_each_kind_of_error(train, loss, weighted, errors):
    table = with_target(loss)
    ours, theirs = error_settings(errors, table)
    more = {"var_weights": table.w} if weighted else {}
    if loss != "logistic":
        ours += [f"model.loss={loss}", "model.power=1.3", "data.exposure=years"]
        more["exposure"] = table.years
    reference = smf.glm("y ~ a + b + kind", table, family=FAMILIES[loss], **more).fit(tol=1e-14, **theirs)
    result = train(table, ALL_ROWS, FEATURES, *ours, *["data.weight=w"] * weighted).result
    exact = result["exact"]
    assert_tests_agree(exact, reference)
    assert line_of(result["linear"]) == approx(line_of(exact), 1e-9) and exact["errors"] == errors
    assert [exact["deviance"], exact["null_deviance"]] == approx([reference.deviance, reference.null_deviance], 1e-7)
    assert [exact["aic"], exact["bic"]] == approx([reference.aic, reference.bic_llf], 1e-7)
    ratios = exact["odds_ratios" if loss == "logistic" else "rate_ratios"]
    assert ratios == approx(by_our_names(np.exp(reference.params)), 1e-6)


@pytest.mark.parametrize("errors", ["robust", "clustered"])
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (False, False)])
def test_least_squares_with_each_kind_of_error(train, errors, weighted, intercept):
    table = with_target("mse")
    ours, theirs = error_settings(errors, table)
    model = smf.wls(f"y ~ {intercept:d} + a + b + kind", table, weights=table.w if weighted else 1.0)
    reference = model.fit(use_t=True, **theirs)
    settings = [*ours, f"model.intercept={intercept}", *["data.weight=w"] * weighted]
    exact = train(table, ALL_ROWS, FEATURES, *settings).result["exact"]
    assert_tests_agree(exact, reference, 1e-9)
    if intercept:
        assert [exact["f_statistic"], exact["f_p_value"]] == approx([reference.fvalue, reference.f_pvalue], 1e-8)


@pytest.mark.parametrize("errors", ["classical", "clustered"])
def test_more_classes_are_measured_against_the_first(train, errors):
    table = with_target("softmax")
    ours, theirs = error_settings(errors, table)
    model = smf.mnlogit("y ~ a + b + kind", table.assign(y=table.y.map("pqr".index)))
    reference = model.fit(tol=1e-13, disp=False, **theirs)
    run = train(table, ALL_ROWS, FEATURES, *ours)
    exact = run.result["exact"]
    for place, label in enumerate("qr"):
        assert line_of(run.result["linear"]["classes"][label]) == approx(by_our_names(reference.params[place]), 1e-7)
        assert exact["classes"][label]["standard_errors"] == approx(by_our_names(reference.bse[place]), 1e-7)
    assert (exact["reference_class"], exact["aic"]) == ("p", approx(reference.aic)) and "r: kind=west" in run.out


@pytest.mark.parametrize("settings", [["model.intercept=false"], ["data.scale=none"], ["optimizer=exact"]])
def test_other_settings_give_the_same_statistics(train, settings):
    table, formula = with_target("gamma"), f"y ~ {'intercept' not in settings[0]:d} + a + b + kind"
    reference = smf.glm(formula, table, family=FAMILIES["gamma"]).fit(tol=1e-14)
    assert_tests_agree(train(table, ALL_ROWS, FEATURES, "model.loss=gamma", *settings).result["exact"], reference)


def test_a_run_that_stops_short_reports_the_optimum_and_its_gap(train):
    table = with_target("logistic")
    short, whole = (train(table, FEATURES, *more) for more in (["optimizer.lr=0.1", "trainer.epochs=3"], []))
    assert short.result["exact"]["standard_errors"] == approx(whole.result["exact"]["standard_errors"])
    losses = [run.result["metrics"]["train"]["loss"] for run in (short, whole)]
    assert short.result["exact"]["gap"] == approx(losses[0] / losses[1] - 1) and "above the optimum" in short.err
    assert (short.result["method"], whole.result["method"]) == ("sgd", "Newton")


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_backends_follow_one_path(train, backend):
    settings = [with_target("tweedie"), FEATURES, "model.loss=tweedie", "data.exposure=years", "data.valid_size=0.2"]
    first, other = train(*settings), train(*settings, f"backend={backend}")
    np.testing.assert_allclose(other.history, first.history, rtol=1e-10)
    assert first.history.valid_loss.iloc[-1] == approx(first.result["metrics"]["valid"]["deviance"])
    assert first.history.train_loss.iloc[-1] == approx(first.result["metrics"]["train"]["deviance"])


def test_quantile_regression(train):
    table = with_target("mse", n_rows=2001)
    assert (table.kind.value_counts() * 813 % 1000).all()  # or the optimum would not be unique
    reference = smf.quantreg("y ~ a + b + kind", table).fit(q=0.813, p_tol=1e-10, max_iter=5000)
    result = train(table, ALL_ROWS, FEATURES, "model.loss=quantile", "model.quantile=0.813").result
    assert line_of(result["linear"]) == approx(by_our_names(reference.params), 1e-5)
    # The rows on the line count as above or below it by their rounding.
    assert result["exact"]["standard_errors"] == approx(by_our_names(reference.bse), 0.02)


@pytest.mark.parametrize("level", ["east", "west"], ids=["reference", "other"])
@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_a_separated_level_is_named_and_the_other_columns_keep_their_errors(train, loss, level):
    table = with_target(loss)
    table.loc[table.kind == level, "y"] = 0
    run = train(table, ALL_ROWS, FEATURES, *["model.loss=poisson"] * (loss == "poisson"))
    reference = smf.glm("y ~ a + b + kind", table[table.kind != level], family=FAMILIES[loss]).fit(tol=1e-14)
    exact = run.result["exact"]
    assert exact["separated_columns"] == (
        ["kind=west"] if level == "west" else ["kind=north", "kind=west", "intercept"]
    )
    assert not set(exact["separated_columns"]) & set(exact["standard_errors"]) and "'kind=west'" in run.err
    assert [exact["standard_errors"][name] for name in "ab"] == approx(reference.bse[["a", "b"]].tolist(), 1e-6)
    assert np.abs(run.line).max() < 10


def test_collinear_columns_are_named(train):
    table = with_target("poisson").eval("total = a + b")
    run = train(table, ALL_ROWS, "data.features=[a,b,total,kind]", "model.loss=poisson")
    reference = smf.glm("y ~ a + b + kind", table, family=FAMILIES["poisson"]).fit(tol=1e-14)
    exact = run.result["exact"]
    assert exact["dependent_columns"] == ["a", "b", "total"] and "not unique" in run.err
    assert exact["standard_errors"] == approx(by_our_names(reference.bse.drop(["a", "b"])), 1e-7)


def test_overdispersion_is_noted_only_where_it_is(train):
    table = with_target("poisson")
    assert "overdispersed" in train(table, FEATURES, "model.loss=poisson").err
    table["y"] = np.random.default_rng(0).poisson(np.exp(table.a))
    assert "overdispersed" not in train(table, FEATURES, "model.loss=poisson").err


@pytest.mark.parametrize("pair", ["kind,a", "a,b", "kind,half"])
def test_interactions(train, pair):
    table = with_target("mse").assign(half=lambda table: np.where(table.firm < 12, "first", "second"))
    reference = smf.ols(f"y ~ a + b + kind + half + {pair.replace(',', ':')}", table).fit()
    run = train(table, ALL_ROWS, "data.features=[a,b,kind,half]", f"data.interactions=[[{pair}]]")
    assert_tests_agree(run.result["exact"], reference)
