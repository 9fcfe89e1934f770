import io
import math
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import tercet
from support import ROOT, mixed_table, text_table

MLP = ["model=mlp", "model.hidden=[16]", "model.members=2", "trainer.epochs=30"]
ENSEMBLE = ["model=ensemble", "model.members=4", "model.hidden=[8]", "trainer.epochs=5"]


def by_definition(predict, row, background):
    """Shapley values from every subset of the columns."""
    names = list(background)
    subsets = [frozenset(chosen) for size in range(len(names) + 1) for chosen in combinations(names, size)]
    mixed = pd.concat([background.assign(**{name: row[name] for name in subset}) for subset in subsets])
    worth = dict(zip(subsets, predict(mixed).reshape(len(subsets), -1).mean(axis=1), strict=True))
    return [
        sum(
            (worth[subset | {name}] - worth[subset]) / (len(names) * math.comb(len(names) - 1, len(subset)))
            for subset in subsets
            if name not in subset
        )
        for name in names
    ]


@pytest.mark.parametrize("loss", ["mse", "poisson"])
def test_a_linear_models_values_are_exact(train, loss):
    table = mixed_table(120).assign(w=np.linspace(1, 3, 120), a=lambda rows: rows.a.where(rows.index % 9 > 0) + 1)
    settings = ["data.interactions=[[kind,a],[a,c]]", "data.degree=2", "data.test_size=0", f"model.loss={loss}"]
    model = tercet.load(train(table, *settings, *["data.exposure=w"] * (loss == "poisson")).path)
    predict = model.predict if loss == "mse" else lambda rows: np.log(model.predict(rows))
    explained = model.explain(table[:3])
    assert list(explained) == ["baseline", *(f"effect_{name}" for name in model.features)]
    for place in range(3):
        expected = by_definition(predict, table.loc[place], table[model.features])
        np.testing.assert_allclose(explained.loc[place], [predict(table).mean(), *expected], atol=1e-7)


@pytest.mark.parametrize("settings", [MLP, ENSEMBLE], ids=["mlp", "ensemble"])
def test_estimates_are_near_the_exact_values(train, settings):
    table = mixed_table(500).assign(y=lambda rows: rows.y + 3 * rows.a * (rows.kind == "east"))
    model = tercet.load(train(table, *settings).path)
    expected = np.array([by_definition(model.predict, table.loc[k], table[model.features]) for k in range(8)])
    errors = model.explain(table[:8]).to_numpy()[:, 1:] - expected
    assert errors.std() < 0.12 * expected.std()


def test_effects_average_zero_in_training_also_those_of_a_text():
    table = text_table(480).drop(index=3)
    model = tercet.Regressor("mlp", hidden=8, epochs=10, early_stop=False).fit(table.drop(columns="y"), table.y).model_
    explained = model.explain(table)
    assert explained.baseline[0] == pytest.approx(model.predict(table).mean(), abs=0.05)
    assert explained.effect_note.std() > 1 and explained.filter(like="effect").mean().abs().max() < 0.1


@pytest.mark.parametrize("settings", [[], MLP, ENSEMBLE], ids=["linear", "mlp", "ensemble"])
@pytest.mark.parametrize("target", ["number", "log", "two", "three"])
def test_values_add_up_whatever_rows_stand_beside(train, settings, target):
    table = text_table(150).drop(index=3, columns=["shop"])
    classes = {
        "two": np.where(table.y < table.y.quantile(0.3), "bad", "good"),
        "three": pd.qcut(table.y, 3, list("pqr")),
    }
    table["y"] = classes.get(target, table.y + 20)
    table.loc[::7, ["a", "kind", "day", "note"]] = np.nan
    more = ["data.target_transform=log"] * (target == "log")
    model, rows = tercet.load(train(table, "data.text=[note]", *settings, *more).path), table[:9]
    if target in classes:
        expected = logit(model.predict_proba(rows)[:, 0] if target == "two" else model.predict_proba(rows).max(axis=1))
    else:
        expected = np.log(model.predict(rows)) if more else model.predict(rows)
    explained = model.explain(rows)
    np.testing.assert_allclose(explained.sum(axis=1, skipna=False), expected, atol=1e-7)
    pd.testing.assert_frame_equal(model.explain(rows[5:1:-1]), explained[5:1:-1], rtol=0, atol=1e-10)


def test_the_saved_background_copies_no_row_and_no_text(train):
    table = text_table(400)
    run = train(table, "model=mlp", "model.hidden=[4]", "trainer.epochs=1")
    predictor = tercet.load(run.path).predictor
    saved = dict(zip(predictor.encoder.columns, predictor.background.columns, strict=True))
    assert saved["note"].levels == ("",)
    sources = [[(table[name] - value).abs().argmin() for value in saved[name].numbers] for name in "abc"]
    assert all(len(set(row)) > 1 for row in zip(*sources, strict=True))


def test_the_command_adds_the_columns_and_puts_one_row_in_words(cli, train):
    table = mixed_table(80)
    run = train(table)
    rows = table[:4].assign(baseline="theirs")
    rows.loc[2, ["a", "b", "c", "kind"]] = np.nan
    rows.to_csv("rows.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", run.path, "rows.csv", "--explain").out))
    explained = tercet.load(run.path).explain(rows)
    np.testing.assert_allclose(printed[["baseline_2", *explained.columns[1:]]], explained)
    assert list(explained.isna().all(axis=1)) == [False, False, True, False]
    lines = cli("predict", run.path, "--explain", "--row", "a=3", "b=1100", "c=", "kind=west").out.splitlines()
    assert [line.split()[:4] for line in lines[3:5]] == [["a", "=", "3", "raises"], ["b", "=", "1100", "lowers"]]
    assert f"is {lines[-1].split()[-1]}." in lines[0]
    assert tercet.load(run.path).explain(table[:0]).shape == (0, 5)


def test_long_work_shows_its_progress(cli, train, monkeypatch):
    monkeypatch.setattr("tercet.progress.IN_LOG", (0, 5))
    run = train(mixed_table(80))
    assert "Explaining" in cli("predict", run.path, run.path.with_suffix(".csv"), "--explain").err


def test_a_trial_is_explained_as_the_same_run_alone_is():
    table, settings = mixed_table(), ["model=mlp", "trainer.epochs=3", "data.valid_size=0.2", "report=false"]
    alone = tercet.train(table, "y", settings).model
    trial = tercet.load(tercet.sweep(table, "y", [*settings, "model.dropout=0.1,0.2"]).path / "0")
    assert trial.predictor.background.offsets is None
    pd.testing.assert_frame_equal(trial.explain(table[:5]), alone.explain(table[:5]), atol=1e-5)


def test_a_released_model_is_explained_inside_its_run(cli):
    shutil.copytree(ROOT / "tests" / "format1", ".", dirs_exist_ok=True)
    for name in ("run", "ensemble_run"):
        model = tercet.load(name)
        np.testing.assert_allclose(model.explain("rows.csv").sum(axis=1, skipna=False), model.predict("rows.csv"))
    assert "sample.safetensors" in cli("predict", "mlp", "rows.csv", "--explain", status=2).err
    model = tercet.load("classifier")
    assert model.threshold == 0.5 and model.positive == model.classes[1]
