"""Classifiers, networks and ensembles, through whole runs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.discrete_model import Logit

import tercet
from support import BACKENDS, mixed_table, read_scalars
from tercet.trainers.linear import quasi_newton


def wavy_table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(-2, 2, (n_rows, 3)), columns=list("abc"))
    return table.assign(y=np.sin(2 * table.a) * table.b + (table.c > 0.5) + random.normal(0, 0.2, n_rows))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("n_classes", "l2", "balance"), [(2, 0, None), (2, 0.01, "balanced"), (4, 0.001, None)])
def test_logistic_regression_reaches_scikit_learns_optimum(train, backend, n_classes, l2, balance):
    table = mixed_table(n_classes=n_classes).drop(columns="kind").query("y != 'p' or a < -0.7")
    x = StandardScaler().fit_transform(table[["a", "b", "c"]])
    strength = 1 / (2 * l2 * len(x)) if l2 else np.inf
    reference = LogisticRegression(C=strength, class_weight=balance, solver="newton-cg", tol=1e-12).fit(x, table.y)
    run = train(
        table, "data.test_size=0", f"model.l2={l2}", f"data.class_weight={balance or 'null'}", f"backend={backend}"
    )
    np.testing.assert_allclose(tercet.load(run.path).predict_proba(table), reference.predict_proba(x), atol=1e-7)
    assert run.result["epochs"] < 20


@pytest.mark.parametrize(("n_columns", "n_classes"), [(150, 2), (40, 12)])
def test_wide_classifiers_reach_the_optimum_alike_on_each_backend(train, monkeypatch, n_columns, n_classes):
    monkeypatch.setattr(quasi_newton, "MAX_COUPLED_WEIGHTS", 100)
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, n_columns)) @ (np.eye(n_columns) + random.normal(0, 0.3, (n_columns, n_columns)))
    y = (x[:, :n_classes] + random.gumbel(size=(3000, n_classes))).argmax(axis=1)
    table = pd.DataFrame(x).add_prefix("x").assign(y=[f"class {label:02}" for label in y])
    first, *others = (train(table, "data.test_size=0", "model.l2=1e-4", f"backend={name}") for name in BACKENDS)
    x = StandardScaler().fit_transform(x)
    reference = LogisticRegression(C=1 / (2e-4 * len(x)), solver="newton-cholesky", tol=1e-13).fit(x, y)
    np.testing.assert_allclose(tercet.load(first.path).predict_proba(table), reference.predict_proba(x), atol=1e-6)
    for other in others:
        np.testing.assert_allclose(other.history, first.history, rtol=1e-9)


@pytest.mark.parametrize("by", ["a level", "a line"])
def test_separable_classes_get_a_slight_penalty(train, by):
    table = mixed_table(600 if by == "a level" else 60, n_classes=2)
    table["y"] = table.y.where(table.kind != "west", "q") if by == "a level" else table.a + table.b / 50 > 20
    run = train(table, "data.test_size=0")
    numbers = StandardScaler().fit_transform(table[["a", "b", "c"]])
    x = np.column_stack([numbers, pd.get_dummies(table.kind)])
    reference = LogisticRegression(C=10, solver="newton-cg", tol=1e-12).fit(x, table.y)
    np.testing.assert_allclose(tercet.load(run.path).predict_proba(table), reference.predict_proba(x), atol=1e-6)
    assert run.result["separable"]["l2"] == approx(1 / (20 * len(table))) and "no optimum" in run.err


def test_the_penalty_of_separable_classes_does_not_depend_on_the_scale(train):
    table = mixed_table(600, n_classes=2)
    table["y"] = table.y.where(table.kind != "west", "q")
    usual, *others = (train(table, f"data.scale={scale}").line for scale in ("standard", "none", "minmax"))
    np.testing.assert_allclose(others, [usual, usual], rtol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_start_with_enormous_logits_reaches_the_optimum(train, n_classes):
    table, settings = mixed_table(n_classes=n_classes), ["data.features=[a,b]", "data.scale=none"]
    far, near = (train(table, *settings, f"model.init={init}").result["metrics"] for init in ("uniform", "zeros"))
    assert far["train"]["loss"] == approx(near["train"]["loss"], 1e-9)


def test_a_far_outlier_is_no_separation(train):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100, 4))).add_prefix("x")
    table["y"] = table.x0 + random.logistic(size=100) > 0
    table.loc[table.y.idxmax(), "x0"] = 999_999
    run = train(table, "data.test_size=0")
    reference = Logit(table.y, table.assign(y=1.0)).fit(disp=False, maxiter=100)
    assert "separable" not in run.result and run.result["metrics"]["train"]["loss"] == approx(-reference.llf / 100)


@pytest.mark.parametrize("setting", ["model.l2=0", "trainer.dtype=float32", "model.l2=1e-30"])
def test_the_rounding_of_a_total_is_not_fitted(train, setting):
    table = mixed_table(1500, n_classes=3).drop(columns=["kind", "c"])
    plain = train(table, "data.test_size=0").result["metrics"]["train"]["loss"]
    table["total"] = (table.a + table.b).round(6)
    run = train(table, "data.test_size=0", "model.init=uniform", setting)
    assert run.result["epochs"] < 20 and tercet.load(run.path).evaluate(table.round(3))["loss"] == approx(plain, 1e-4)


def test_the_median_line_is_scikit_learns(train):
    table = mixed_table().drop(columns="kind")
    reference = QuantileRegressor(alpha=0).fit(table[["a", "b", "c"]], table.y)
    best = metrics.mean_absolute_error(table.y, reference.predict(table[["a", "b", "c"]]))
    assert train(table, "data.test_size=0", "model.loss=mae").result["metrics"]["train"]["loss"] == approx(best, 1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification_metrics_are_scikit_learns(train, n_classes):
    table = mixed_table(n_classes=n_classes).assign(w=np.random.default_rng(0).uniform(1, 3, 300))
    run = train(table, "data.weight=w", "data.features=[a,kind]")
    rows = run.csv("predictions.csv")
    shares, weights = rows.filter(like="probability_").to_numpy(), {"sample_weight": table.w[rows.row - 1]}
    averaged = {"pos_label": "q"} if n_classes == 2 else {"average": "macro"}
    ranked, of_two = shares[:, 1] if n_classes == 2 else shares, {}
    if n_classes == 2:
        of_two = {
            "average_precision": metrics.average_precision_score(rows.actual, ranked, **averaged, **weights),
            "precision": metrics.precision_score(rows.actual, rows.prediction, **averaged, **weights),
            "recall": metrics.recall_score(rows.actual, rows.prediction, **averaged, **weights),
        }
    assert run.result["metrics"]["test"] == approx(
        {
            "loss": metrics.log_loss(rows.actual, shares, **weights),
            "accuracy": metrics.accuracy_score(rows.actual, rows.prediction, **weights),
            "f1": metrics.f1_score(rows.actual, rows.prediction, **averaged, **weights),
            "auc": metrics.roc_auc_score(rows.actual, ranked, multi_class="ovr", **weights),
            **of_two,
        }
    )


@pytest.mark.parametrize("model", ["linear", "mlp", "ensemble"])
def test_classes_are_stratified_and_a_single_row_stays_in_training(train, model):
    table = mixed_table(101).assign(y=["common"] * 80 + ["rare"] * 20 + ["single"])
    run = train(table, f"model={model}", "trainer.epochs=30")
    assert dict(run.csv("predictions.csv").query("split == 'test'").actual.value_counts()) == {"common": 17, "rare": 4}
    assert np.isfinite(list(run.result["metrics"]["test"].values())).all()


def test_early_stopping_restores_the_best_epoch(train):
    run = train("model=mlp", "trainer.patience=5")
    best = run.history.valid_loss.idxmin() + 1
    assert (run.result["best_epoch"], run.result["epochs"], run.result["stopped_by"]) == (best, best + 5, "patience")
    assert run.result["metrics"]["valid"]["loss"] == approx(run.history.valid_loss.min(), 1e-5)
    whole = train("model=mlp", "trainer.early_stop=false", "trainer.epochs=60", "data.valid_size=0.2")
    assert whole.result["metrics"]["valid"]["loss"] == approx(whole.history.valid_loss[59], 1e-5)


def test_the_monitored_metric_chooses_the_epoch(train):
    run = train(mixed_table(n_classes=3), "model=mlp", "trainer.monitor=accuracy")
    assert run.result["metrics"]["valid"]["accuracy"] == approx(
        max(of for _, of in read_scalars(run.path)["valid/accuracy"])
    )


def test_the_cosine_schedule_warms_up_and_falls(train):
    settings = ["optimizer.schedule=cosine", "optimizer.lr=0.01", "optimizer.warmup=0.1", "trainer.epochs=100"]
    done = (np.arange(100) + 0.5) / 100
    expected = 0.01 * np.minimum(done / 0.1, 1) * (1 + np.cos(np.pi * done)) / 2
    np.testing.assert_allclose(train(*settings).history.lr, expected)


def test_a_time_budget_ends_with_a_model(train):
    run = train("model=mlp", "trainer.epochs=100000000", "trainer.early_stop=false", "trainer.max_seconds=0.2")
    assert run.result["stopped_by"] == "time" and run.result["metrics"]["test"]["r2"] > 0


def test_a_network_that_diverges(train):
    assert "optimizer.lr" in train("model=mlp", "optimizer=sgd", "optimizer.lr=100", status=3).err


@pytest.mark.parametrize(("model", "most_error"), [("mlp", 0.3), ("ensemble", 0.25)])
def test_defaults_learn_and_intervals_cover(train, model, most_error):
    saved, fresh = tercet.load(train(wavy_table(3000), f"model={model}", "data.test_size=0").path), wavy_table(4000, 1)
    assert saved.evaluate(fresh)["rmse"] < most_error
    rows = saved.predict_table(fresh, interval=0.9)
    assert 0.87 < fresh.y.between(rows.lower, rows.upper).mean() < 0.94


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_an_ensemble_does_no_harm_on_noise(train, n_rows):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows + 3000, 9)), columns=list("abcdefghy"))
    saved = tercet.load(train(noise[:n_rows], "model=ensemble", "data.test_size=0").path)
    of_the_mean = np.sqrt(np.mean((noise.y[n_rows:] - noise.y[:n_rows].mean()) ** 2))
    assert saved.evaluate(noise[n_rows:])["rmse"] < 1.02 * of_the_mean


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_folds_report_their_spread_and_save_a_model_of_all_training_rows(train, model):
    result = train(mixed_table(), f"model={model}", "trainer.folds=4").result
    folds = result["cross_validation"]
    assert folds["folds"] == 4 and 0.8 < folds["mean"]["rmse"] < 1.4 and 0 < folds["sd"]["rmse"] < 0.3
    assert (result["rows"]["train"], result["rows"]["valid"]) == (240, 0)


def test_a_linear_classifier_of_many_weights_reaches_the_optimum(train):
    table = mixed_table(1500, n_classes=6).assign(kind=[f"town{row % 90}" for row in range(1500)])
    run = train(table, "data.test_size=0", "data.features=[a,kind]", "data.scale=none", "model.l2=0.001")
    x = pd.get_dummies(table[["a", "kind"]])
    reference = LogisticRegression(C=1 / (2 * 0.001 * 1500), solver="newton-cg", tol=1e-12).fit(x, table.y)
    np.testing.assert_allclose(tercet.load(run.path).predict_proba(table), reference.predict_proba(x), atol=1e-6)


def test_an_ensemble_finds_sharp_thresholds_among_useless_columns(train):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 12))).add_prefix("x")
    table["y"] = 4 * (table.x0 > 0.3) * (table.x1 < 1) - 3 * (table.x2 > -1) + random.normal(0, 0.5, 4000)
    result = train(table, "model=ensemble", "data.test_size=0.5").result
    assert result["metrics"]["test"]["rmse"] < 0.56
    assert max(result["styles"], key=result["styles"].get) in ("sharp", "trees")
    assert result["out_of_fold"]["rmse"] == approx(result["metrics"]["test"]["rmse"], 0.1)
