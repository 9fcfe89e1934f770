import numpy as np
import pandas as pd
import pytest

import tercet
from rich_tables import SMALL_ENSEMBLE
from tercet.data_modules.encoding.wild import is_wild, ordinary_range, wild_targets

MODELS = {"mlp": ["model=mlp", "model.hidden=[32]"], "ensemble": SMALL_ENSEMBLE}


def ordinary_table(n_rows=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["width", "depth"])
    return table.assign(y=3 * table.width + table.depth + random.normal(size=n_rows) / 2)


@pytest.mark.parametrize("seed", range(20))
def test_heavy_tails_and_rare_groups_have_no_wild_targets(seed):
    random = np.random.default_rng(seed)
    claims = (random.random(2000) < 0.05) * random.lognormal(7, 1.5, 2000)
    luxury = random.normal(10, 1, 2000) * np.where(random.random(2000) < 0.03, 1000, 1)
    for y in (random.lognormal(0, 2.5, 500), random.pareto(1.1, 500), random.standard_cauchy(500), claims, luxury):
        assert not wild_targets(y).any()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("code", "count"), [(99_999, 1), (1e30, 2), (1e6, 4), (-999, 30), (-999, 200)])
def test_exactly_the_planted_cells_are_wild(seed, code, count):
    values = np.r_[[code] * count, np.random.default_rng(seed).normal(20, 3, 600)]
    assert is_wild(values, ordinary_range(values)).tolist() == wild_targets(values).tolist() == list(values == code)


@pytest.mark.parametrize("seed", range(5))
def test_codes_are_wild_among_sparse_counts_and_in_tiny_columns(seed):
    random = np.random.default_rng(seed)
    counts, rare_events = random.poisson(0.3, 570), random.poisson(0.05, 570)
    for values in (np.r_[[-999] * 30, counts], np.r_[[-999] * 30, rare_events], np.r_[-999, random.normal(0, 20, 12)]):
        assert wild_targets(values.astype(float)).tolist() == list(values == -999)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("column", "code", "step"), [("width", 99_999, 1000), ("width", -999, 20), ("y", 9999, 1000)])
def test_networks_shrug_off_wild_cells(train, model, column, code, step):
    clean = ordinary_table()
    table = clean.assign(**{column: clean[column].mask(clean.index % step == 1, code)})
    run = train(table, *MODELS[model], "data.test_size=0")
    assert tercet.load(run.path).evaluate(clean)["r2"] > 0.95
    assert any(f"{column!r} has {code} in row 2" in note for note in run.result["notices"])


def test_a_wild_cell_that_training_never_saw_counts_as_missing(train):
    model = tercet.load(train(ordinary_table(), *MODELS["mlp"]).path)
    rows = model.predict_table({"width": [99_999, None], "depth": [1, 1]})
    assert rows.prediction[0] == rows.prediction[1] and "out of range" in rows.notes[0]


def test_a_far_group_of_targets_is_trained_on_and_named(train):
    table = ordinary_table()
    notices = train(table.assign(y=table.y.mask(table.index % 30 == 1, 1e6)), *MODELS["mlp"]).result["notices"]
    assert any("has 1000000 in row 2" in note and "weighs heavily" in note for note in notices)


def test_each_trial_tells_what_its_own_encoding_did_with_a_wild_target():
    table = ordinary_table()
    table.loc[1, "y"] = 9999
    settings = ["model=linear,mlp", "trainer.epochs=1", "data.test_size=0", "report=false"]
    sweep = tercet.sweep(table, "y", settings)
    linear, network = (" ".join(tercet.open_run(sweep.path / name).result["notices"]) for name in "01")
    assert "weighs heavily" in linear and "left it out" not in linear
    assert "left it out" in network and "weighs heavily" not in network


def test_least_squares_stays_exact_and_names_the_cell(train):
    table = ordinary_table()
    table.loc[7, "width"] = 99_999
    run = train(table, "data.test_size=0")
    expected = np.linalg.lstsq(np.c_[np.ones(600), table.width, table.depth], table.y)[0]
    np.testing.assert_allclose(run.line, expected, rtol=1e-6)
    assert any("'width' has 99999 in row 8" in note for note in run.result["notices"])


def test_rounding_is_no_spread_but_a_small_one_on_a_large_offset_is(train):
    random = np.random.default_rng(0)
    step = random.integers(2, size=300)
    fees = {"single": [0.3, float(np.float32(0.3))], "sum": [0.3, 0.1 + 0.2]}
    table = pd.DataFrame({name: random.choice(values, 300) for name, values in fees.items()})
    result = train(table.assign(count=1e9 + step, y=5 * step + random.normal(size=300))).result
    assert result["linear"]["coefficients"] == {"count": pytest.approx(5, abs=0.4)}
