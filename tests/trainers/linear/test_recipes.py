"""The six recipes against values computed independently, on every backend."""

import numpy as np
import pytest
from pytest import approx

from support import BACKENDS, REAL_DATA, mixed_table, needs_real_data, read_scalars

on_every_backend = pytest.mark.parametrize("backend", [f"backend={name}" for name in BACKENDS])
SEVEN_DIGITS = 1e-7


@on_every_backend
def test_line(train, backend):
    for slope, intercept, sse in [(1, 0.5, 46.3417256), (0.5, 2, 4.2967348)]:
        by_hand = [f"model.init_weights=[{slope}]", f"model.init_intercept={intercept}", "trainer.epochs=0"]
        run = train("experiment=line", backend, *by_hand)
        assert run.result["metrics"]["train"]["sse"] == approx(sse, SEVEN_DIGITS)
        assert run.line == approx([intercept, slope])
    run = train("experiment=line", backend)
    assert run.line == approx([2.5061811709, 0.4307811788], SEVEN_DIGITS)
    assert run.result["metrics"]["train"]["sse"] == approx(3.72163997, SEVEN_DIGITS)


@on_every_backend
def test_boston_rooms(train, backend):
    run = train("experiment=boston_rooms", backend)
    metrics, exact = run.result["metrics"]["train"], run.result["exact"]
    assert run.line == approx([-34.67062078, 9.10210898], SEVEN_DIGITS)
    assert exact["standard_errors"] == approx({"intercept": 2.649802993, "RM": 0.4190265601}, SEVEN_DIGITS)
    assert [metrics[key] for key in ("r2", "mse", "rmse")] == approx([0.483525456, 43.60055177, 6.603071389], 1e-7)
    residuals = [exact["residuals"][key] for key in ("sd", "min", "q1", "median", "q3", "max")]
    assert residuals == approx([6.609606, -23.3459, -2.547477, 0.08976267, 2.985532, 39.43314], 1e-6)


@on_every_backend
def test_boston_sgd(train, backend):
    run = train("experiment=boston_sgd", backend)
    losses = run.history.set_index("epoch").train_loss
    expected = [592.146917, 54.95887142, 44.51765929, 28.96425939]
    assert list(losses[[1, 500, 1000, 20000]]) == approx(expected, SEVEN_DIGITS)
    assert run.result["exact"]["mse"] == approx(28.29667637, SEVEN_DIGITS)
    assert run.result["exact"]["gap"] == approx(run.result["metrics"]["train"]["mse"] / 28.29667637 - 1, 1e-6)
    assert run.err.count("train_loss") == 41
    if backend == "backend=numpy":
        steps, values = zip(*read_scalars(run.path)["loss/train"], strict=True)
        assert steps == tuple(range(1, 20001))
        assert values == approx(list(losses), 1e-6)


@on_every_backend
def test_ozone(train, backend):
    run = train("experiment=ozone", backend)
    rows, metrics = run.result["rows"], run.result["metrics"]["train"]
    assert (rows["read"], rows["dropped"], rows["train"]) == (153, {"missing": 42, "outlier": 25}, 86)
    assert run.line == approx([-117.8816903, 0.0725784148, -2.7671692088, 2.1492561658], SEVEN_DIGITS)
    assert (metrics["mse"], metrics["r2"]) == approx((170.8595528, 0.73015814), SEVEN_DIGITS)
    assert "too narrow" in run.err


@needs_real_data
@on_every_backend
def test_advertising(train, cli, backend):
    run = train("experiment=advertising", f"data.path={REAL_DATA / 'core' / 'Advertising.csv'}", backend)
    assert run.line == approx([2.9388893695, 0.0457646455, 0.1885300169, -0.001037493], SEVEN_DIGITS)
    assert run.result["metrics"]["train"]["r2"] == approx(0.8972106, SEVEN_DIGITS)
    printed = cli("predict", run.path, "--row", "TV=10", "Radio=12", "Newspaper=3").out
    assert float(printed.splitlines()[1].split(",")[3]) == approx(5.6557835, SEVEN_DIGITS)


@on_every_backend
def test_tips(train, backend):
    run = train("experiment=tips", "model.init=zeros", backend)
    assert (run.result["rows"]["train"], run.result["rows"]["test"], len(run.line)) == (195, 49, 13)
    assert list(run.history.train_loss.iloc[[0, 999]]) == approx([11.56618462, 1.214632632], SEVEN_DIGITS)
    assert run.result["metrics"]["test"]["mse"] == approx(0.7013671002, SEVEN_DIGITS)
    metrics = train("experiment=tips", "optimizer=exact", backend).result["metrics"]
    assert (metrics["train"]["mse"], metrics["test"]["mse"]) == approx((1.1006793812, 0.7033566017), SEVEN_DIGITS)


@on_every_backend
def test_the_learners_mistake(train, backend):
    unscaled = ["experiment=boston_sgd", "data.drop=[]", "data.features=[CRIM,NOX,RM,AGE,B,LSTAT]", backend]
    run = train(*unscaled, status=3)
    assert all(words in run.err for words in ("7.147e-6", "data.scale", "optimizer.lr=auto"))
    assert run.result["status"] == "diverged" and len(run.history) < 5
    fixed = train(*unscaled, "optimizer.lr=auto", "trainer.early_stop=true")
    assert fixed.result["metrics"]["train"]["mse"] == approx(29.113097, SEVEN_DIGITS)


def test_the_named_rate_is_the_edge_of_stability(train):
    unscaled = ["experiment=boston_sgd", "data.features=[CRIM,NOX,RM,AGE,B,LSTAT]"]
    assert train(*unscaled, "optimizer.lr=7.14e-6").history.train_loss.is_monotonic_decreasing
    assert train(*unscaled, "optimizer.lr=7.16e-6", status=3).result["status"] == "diverged"


@pytest.mark.parametrize(("drop", "mse"), [("[B]", 22.42968144), ("[]", 21.89483118)])
def test_boston_optimum(train, drop, mse):
    assert train("data.test_size=0", f"data.drop={drop}").result["metrics"]["train"]["mse"] == approx(mse, 1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        ["data=boston"],
        ["data=tips", "trainer.batch_size=32", "trainer.epochs=30", "data.valid_size=0.2", "model.init=uniform"],
        ["data=ozone", "data.degree=3", "model.l2=0.01"],
    ],
)
def test_backends_agree_at_every_epoch(train, settings):
    first, *others = (train(*settings, f"backend={name}").history for name in BACKENDS)
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-9)


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (0, ["model=mlp", "optimizer=sgd", "model.loss=huber", "model.activation=tanh"]),
        (2, ["model=mlp", "optimizer=adam", "optimizer.clip=0.5", "model.activation=gelu"]),
        (3, ["model=ensemble", "model.members=3"]),
    ],
)
def test_backends_agree_on_networks(train, n_classes, settings):
    common = ["model.hidden=[12,8]", "trainer.dtype=float64", "trainer.epochs=5", "trainer.batch_size=50"]
    table = mixed_table(n_classes=n_classes)
    first, *others = (train(table, *settings, *common, f"backend={name}") for name in BACKENDS)
    for other in others:
        np.testing.assert_allclose(other.history, first.history, rtol=1e-8)
        assert other.result["metrics"]["test"] == approx(first.result["metrics"]["test"], 1e-8)


def test_compare(train):
    run = train("data=tips", command="compare")
    assert list(run.result["backends"]) == BACKENDS
    for name, row in run.result["backends"].items():
        assert row["largest_difference"] < 1e-9 and name in run.out
        assert len(read_scalars(run.path / name)["loss/train"]) == row["epochs"]
