import pytest

from pages import page_of
from support import mixed_table
from tercet.report.importance import permutation_importance
from tercet.storage.model_files import load_model
from tercet.storage.row_files import load_sample


def test_importance_is_of_the_original_columns_and_finds_a_bend(train):
    table = mixed_table(600).assign(y=lambda rows: rows.a**2 + (rows.kind == "west"))
    bars = page_of(train(table, "model=ensemble", "model.members=2", "trainer.epochs=40")).pictures
    assert [text for text in bars["Permutation importance"] if text in table][:2] == ["a", "kind"]


def test_importance_of_a_line_is_twice_the_variance_of_each_term(train):
    run = train("data=synthetic", "data.columns=3", "data.rows=2000", "data.test_size=0")
    sample = load_sample(run.path)
    rises, n_rows = permutation_importance(load_model(run.path / "model"), sample.columns, sample.y, [*sample.columns])
    slopes = run.result["linear"]["coefficients"]
    assert n_rows == 2000
    assert rises == pytest.approx({name: 2 * slope**2 for name, slope in slopes.items()}, rel=0.15, abs=0.01)
