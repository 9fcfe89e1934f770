"""ONNX Runtime gives what `predict` does."""

import json
import sys
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from time_tables import stores

import tercet
from rich_tables import LANGUAGES, SMALL_ENSEMBLE, SMALL_MLP, jobs, reviews, shops
from support import REAL_DATA, needs_real_data

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

pytestmark = pytest.mark.usefixtures("cli")  # every test runs in an empty folder

MODELS = {
    "linear": ["trainer.epochs=20", "optimizer=adam"],
    "mlp": ["model=mlp", "trainer.epochs=2", "model.hidden=[16,8]"],
    "ensemble": ["model=ensemble", "trainer.epochs=2", "model.hidden=[16]", "model.members=3"],
}


def trained(table, target, *overrides):
    return tercet.train(table, target, ["report=false", *overrides]).model


def exported(model):
    model.export("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnxruntime.InferenceSession("model.onnx")


def inputs_of(table, session):
    def as_input(column, type_):
        if type_ == "tensor(string)":
            return column.astype("string").fillna("").to_numpy(object)
        return ((column - pd.Timestamp(0)).dt.total_seconds() if column.dtype.kind == "M" else column).to_numpy(float)

    return {wanted.name: as_input(table[wanted.name], wanted.type) for wanted in session.get_inputs()}


def in_float64(model):
    exact, parts = copy(model), model.predictor.parts
    parts = [replace(part, weights=part.weights.astype(float)) if hasattr(part, "view") else part for part in parts]
    exact.predictor = replace(model.predictor, parts=tuple(parts))
    return exact


def assert_same(model, table):
    session = exported(model)
    prediction, *probabilities = session.run(None, inputs_of(table, session))
    if any(getattr(part, "view", None) for part in model.predictor.parts):  # an ensemble's networks are in float32
        single, model = model.predict_proba(table) if probabilities else model.predict(table), in_float64(model)
        np.testing.assert_allclose([*probabilities, prediction][0], single, atol=2e-6 * np.nanmax(np.abs(single)))
    if probabilities:
        np.testing.assert_allclose(probabilities[0], model.predict_proba(table), atol=1e-8)
        assert prediction.tolist() == ["" if label is None else str(label) for label in model.predict(table)]
    else:
        np.testing.assert_allclose(prediction, model.predict(table), rtol=1e-9, atol=1e-8)


def with_gaps(table, names, seed=1):
    """Some cells missing, some categories unseen, and a last row with nothing."""
    table, random = table.copy(), np.random.default_rng(seed)
    for name in names:
        if table[name].dtype.kind == "O":
            table.loc[random.random(len(table)) < 0.05, name] = "never seen"
        table[name] = table[name].mask((random.random(len(table)) < 0.05) | (table.index == table.index[-1]))
    return table


def every_kind_of_column(seed, n_rows=600):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": random.lognormal(0, 1 + seed, n_rows),
            "gappy": np.where(random.random(n_rows) < 0.1, np.nan, random.standard_normal(n_rows)),
            "mostly zero": random.choice([0.0, 1.5, 7], n_rows, p=[0.7, 0.2, 0.1]),
            "city": random.choice(["Lyon", "São Paulo", "서울", None], n_rows),
            "many": [f"k{code}" for code in random.geometric(0.06, n_rows)],
            "flag": random.random(n_rows) < 0.5,
            "shop_id": random.integers(5, size=n_rows),
            "when": pd.to_datetime(random.integers(-4 * 10**7, 4 * 10**7, n_rows), unit="s"),
        }
    )
    table["y"] = np.exp(0.3 * table["gappy"].fillna(0) + 0.2 * table["flag"] + 0.1 * random.standard_normal(n_rows))
    return table


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("task", ["number", "two numbers", "three words"])
def test_every_model_and_task(name, task):
    table = every_kind_of_column(0)
    if task != "number":
        table["y"] = (
            pd.qcut(table["y"], 2, labels=False) if task == "two numbers" else pd.qcut(table["y"], 3, list("bca"))
        )
    model = trained(table, "y", *MODELS[name])
    assert_same(model, with_gaps(every_kind_of_column(1), model.features))
    if name == "ensemble":
        kinds = {type(feature).__name__ for feature in model.predictor.encoder.features}
        assert kinds >= {"Number", "Rank", "MissingFlag", "ValueFlags", "Levels", "LevelCount", "Calendar"}


@pytest.mark.parametrize(
    "overrides",
    [
        ["data.degree=3", "model.intercept=false", "optimizer=exact"],
        ["data.scale=quantile", "data.degree=2", "data.target_transform=log", "optimizer=exact"],
        [*MODELS["mlp"], "model.activation=gelu", "data.scale=minmax", "model.members=2"],
        [*MODELS["mlp"], "model.activation=tanh", "data.max_levels=2", "data.categorical=[shop_id]"],
        [*MODELS["ensemble"], "data.features=[city]"],
        [*MODELS["ensemble"], "data.features=[size]", "data.target_transform=log"],
    ],
    ids=" ".join,
)
def test_every_setting_that_shapes_the_graph(overrides):
    model = trained(every_kind_of_column(0), "y", *overrides)
    assert_same(model, with_gaps(every_kind_of_column(1), model.features))


def test_spellings_marks_and_infinity():
    levels = ["Lyon", "São Paulo", "ÉVORA", "007", "3"]
    table = pd.DataFrame({"city": levels * 8, "x": np.arange(40.0) % 7, "y": np.arange(40.0) % 5})
    cities = ["lYoN", "SÃO PAULO", "são paulo", "Évora", "évora", "7", "7.0", "3.0", "N/A", "null", "?", "", "Rome"]
    x = [*[1.0] * 7, *[np.inf, -np.inf, np.nan] * 2]
    assert_same(trained(table, "y"), pd.DataFrame({"city": cities, "x": x}))


def test_a_mark_that_training_took_for_a_level():
    table = pd.DataFrame({"country": ["NA", "FR", "KR", "PT"] * 10, "y": np.arange(40.0) % 4})
    model = trained(table, "y")
    assert model.predict(table[:1]) == pytest.approx([0], abs=1e-6)
    assert_same(model, table)


def test_names_and_metadata():
    table = pd.DataFrame({"prediction": np.arange(30.0), "constant_0": np.arange(30.0) % 4, "급": ["나", "가"] * 15})
    model = trained(table, "급", "trainer.epochs=3")
    session = exported(model)
    assert [wanted.name for wanted in session.get_inputs()] == ["prediction_", "constant_0"]
    assert [given.name for given in session.get_outputs()] == ["prediction", "probabilities"]
    facts = session.get_modelmeta().custom_metadata_map
    assert (facts["target"], json.loads(facts["classes"])) == ("급", ["가", "나"])


def test_an_estimator_exports_its_own_labels():
    pytest.importorskip("sklearn")
    X = pd.DataFrame({"x": np.linspace(-1, 1, 40)})
    classifier = tercet.Classifier(l2=0.01).fit(X, np.where(X["x"] > 0, "a", "A"))
    session = exported(classifier.model_)
    assert session.run(None, inputs_of(X, session))[0].tolist() == ["A"] * 20 + ["a"] * 20


def test_the_command_and_its_refusals(tmp_path, monkeypatch, cli):
    run = str(tercet.train(overrides=["report=false"], out="run").path)
    cli("export", run, "--output", "model.onnx")
    assert "must end in .onnx" in cli("export", run, "--output", "run/result.json", status=2).err
    assert "Cannot write" in cli("export", run, "--output", "no/folder.onnx", status=2).err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in cli("export", run, "--output", "other.onnx", status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "run"]


@needs_real_data
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("data", ["adult", "california", "churn", "diamonds", "letter", "wine"])
def test_real_tables(data, name):
    target = json.loads((REAL_DATA / "bench/meta.json").read_text())[data]["target"]
    train, test = (pd.read_csv(REAL_DATA / f"bench/{data}.{part}.csv.gz") for part in ("train", "test"))
    model, test = trained(train[:2000], target, *MODELS[name]), test[:1000]
    assert_same(model, pd.concat([test, with_gaps(test, model.features)]))


@pytest.mark.parametrize("model", [[], SMALL_MLP, SMALL_ENSEMBLE])
@pytest.mark.parametrize("language", LANGUAGES)
def test_text_with_words_that_training_never_saw(model, language):
    odd = ["", "N/A", "!!", "Superbly AWFULL, awful\tawful", "Été 很 好，ดีมากๆ", "x" * 300, " a \u00a0 the\nbox 😀"]
    rows = pd.DataFrame({"review": [*reviews(40, 1, language).review, *odd]})
    table = reviews(400, 0, language)
    table.loc[:40, "review"] += " " + LANGUAGES[language][1]
    assert_same(trained(table, "y", *model), rows)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_effects_of_titles_levels_days_and_pairs(n_classes):
    def table(n_rows, seed):
        rows = shops(n_rows, 150 + 10 * seed, seed).assign(title=jobs(n_rows, seed).title, size=np.arange(n_rows) % 4)
        pair = np.sin(rows.day.dt.day_of_year // 7 * (1 + rows["size"]))
        y = rows.y + jobs(n_rows, seed).y / 10 + 2 * pair
        return rows.assign(y=pd.qcut(y, n_classes, labels=list("abc")) if n_classes else y)

    model = trained(table(3000, 0), "y", *SMALL_ENSEMBLE)
    assert (
        any("×" in name for name in model.predictor.encoder.names) and "title" in model.predictor.encoder.read_by_words
    )
    assert_same(model, with_gaps(table(300, 1), model.features))


@pytest.mark.parametrize("more", [[], ["model.loss=poisson"], ["data.target_transform=log"]])
def test_a_forecast(more):
    table = stores(500, 4)
    table["hall"] = table.store.str[-1].astype(int) % 2
    table["store"] = table.store.str[-1].astype(int).map(["b", "b", "A", "A"].__getitem__)
    model = trained(table[:1800], "y", *MODELS["ensemble"], "data.time=date", "data.test_size=0", *more)
    assert_same(model, with_gaps(table, model.features))
