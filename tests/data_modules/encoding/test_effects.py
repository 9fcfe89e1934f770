"""Text, many levels and dates, from the sparse regression to whole runs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.linear_model import Ridge

import tercet
from rich_tables import LANGUAGES, SMALL_ENSEMBLE, SMALL_MLP, jobs, reviews, shops
from tercet.data_modules.encoding.effects.ridge import Design, solve_folds, tune_penalties


def two_factors(n_rows=6000, sizes=(300, 40), deviations=(0.5, 2)):
    random = np.random.default_rng(0)
    codes = [random.integers(size, size=n_rows) for size in sizes]
    effects = [random.normal(0, deviation, size) for size, deviation in zip(sizes, deviations, strict=True)]
    y = sum(effect[code] for effect, code in zip(effects, codes, strict=True)) + random.normal(size=n_rows)
    rows = sparse.hstack([sparse.csr_array(np.eye(size)[code]) for size, code in zip(sizes, codes, strict=True)], "csr")
    design = Design(rows.astype(np.float32), sparse.eye_array(sum(sizes), dtype=np.float32), np.repeat([0, 1], sizes))
    return design, y[:, None].astype(np.float32), [1 / np.mean(effect**2) for effect in effects]


def test_each_folds_fit_is_scikit_learns_on_the_other_rows():
    design, y, _ = two_factors()
    weight, folds = np.random.default_rng(1).uniform(0.5, 2, len(y)).astype(np.float32), np.arange(len(y)) % 3
    found = solve_folds(design, y, weight, np.array([4.0, 4.0]), folds)
    for fold in range(3):
        inside = folds != fold
        reference = Ridge(4, fit_intercept=False).fit(design.rows[inside].toarray(), y[inside, 0], weight[inside])
        np.testing.assert_allclose(design.rows @ found[:, fold, 0], design.rows @ reference.coef_, atol=0.05)


def test_tuned_penalties_are_the_ratios_of_the_true_variances():
    design, y, expected = two_factors()
    assert tune_penalties(design, y, np.ones(len(y), np.float32), np.array([10.0, 10.0]))[0] == approx(expected, 0.3)


@pytest.mark.parametrize("language", LANGUAGES)
def test_text_alone_predicts(train, language):
    run = train(reviews(600, language=language), *SMALL_MLP)
    assert run.result["columns"]["review"]["role"] == "text" and run.result["metrics"]["test"]["r2"] > 0.68


def test_a_title_that_training_never_saw_is_read_by_its_words(train):
    model = tercet.load(train(jobs(800), *SMALL_ENSEMBLE).path)
    rows = model.predict_table({"title": ["CHIEF harbour clerk", "junior harbour clerk"]})
    assert list(rows.prediction) == approx([20, 0], abs=3) and "read by its words" in rows.notes[0]


@pytest.mark.parametrize("model", [SMALL_MLP, SMALL_ENSEMBLE])
def test_every_level_and_every_day_counts(train, model):
    run = train(shops(6000, 400), *model)
    assert run.result["metrics"]["test"]["rmse"] < 0.6
    if "out_of_fold" in run.result:
        assert run.result["out_of_fold"]["rmse"] == approx(run.result["metrics"]["test"]["rmse"], 0.07)


def test_pairs_and_numbers_that_are_codes_count(train):
    random = np.random.default_rng(0)
    buyer, item, route = (random.integers(size, size=8000) for size in (30, 25, 300))
    y = random.normal(size=(30, 25))[buyer, item] + random.normal(size=300)[route] + random.normal(0, 0.3, 8000)
    table = pd.DataFrame({"buyer": buyer, "item": item, "route": 7 * route + 1000, "y": y})
    assert train(table, *SMALL_MLP, "data.categorical=[buyer,item]").result["metrics"]["test"]["rmse"] < 0.45


@pytest.mark.parametrize("n_classes", [3, 40])
def test_many_classes_are_told_by_their_levels(train, n_classes):
    shop = np.random.default_rng(0).integers(240, size=3000)
    table = pd.DataFrame({"shop": [f"S{one}" for one in shop], "y": [f"c{one % n_classes}" for one in shop]})
    assert train(table, "model=mlp", "trainer.epochs=20").result["metrics"]["test"]["accuracy"] > 0.97


@pytest.mark.parametrize("seed", range(2))
def test_random_text_and_ids_do_no_harm(train, seed):
    random = np.random.default_rng(seed)
    table = pd.concat([reviews(3000, seed), shops(3000, 150, seed)[["shop"]]], axis=1).assign(
        y=random.normal(size=3000)
    )
    result = train(table, *SMALL_ENSEMBLE, "data.test_size=0.75").result
    assert result["metrics"]["test"]["rmse"] < 1.01 * result["baseline"]["metrics"]["rmse"]
    assert result["out_of_fold"]["r2"] < 0.02


def test_no_rows_own_target_is_in_its_effect(train):
    """A level with one row would give its target away."""
    table = shops(1500, 700).drop(columns="day")
    result = train(table, *SMALL_ENSEMBLE, "data.test_size=0.4").result
    assert result["out_of_fold"]["rmse"] > 0.93 * result["metrics"]["test"]["rmse"]


def test_a_linear_model_says_what_it_leaves_out(train):
    table = reviews(600).assign(shop=shops(600, 150).shop, x=np.arange(600) % 7)
    notices = " ".join(train(table, "data.max_levels=10").result["notices"])
    assert "leaves out the text in 'review'. model=ensemble" in notices and "levels of 'shop'" in notices
    assert "review:superb" in train(table, "data.text=[review]").result["linear"]["coefficients"]


def test_a_linear_model_of_text_alone_is_readable(train):
    result = train(reviews(600)).result
    coefficients = result["linear"]["coefficients"]
    assert coefficients["review:superb"] - coefficients["review:awful"] == approx(4, abs=0.4)
    assert any("most common words" in note for note in result["notices"])


def test_the_estimators_take_text():
    table = reviews(600)
    estimator = tercet.Classifier(model="mlp", hidden=[16]).fit(table[["review"]][:400], table.y[:400] > 2)
    assert estimator.score(table[["review"]][400:], table.y[400:] > 2) > 0.93


def test_the_report_shows_the_strongest_words_and_levels(train):
    table = pd.concat([reviews(800), jobs(800).title], axis=1).assign(y=reviews(800).y + jobs(800).y / 5)
    page = (train(table, *SMALL_MLP, "report=true").path / "report.html").read_text()
    words = page[page.index("Words of review") :].partition("</tr>")[2].partition("</tr>")[0]
    assert words.index("superb") < words.index("awful") and "Levels of title" in page
