import numpy as np
import pytest

import tercet
from support import mixed_table, text_table

MLP = ["model=mlp", "model.hidden=[8]"]


def new_rows(table):
    """Shifted, with a new level and a new column."""
    return table.assign(a=table.a + 1, kind=table.kind.replace("east", "south"), extra=table.c**2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make_table", "words"),
    [
        (mixed_table, []),
        (mixed_table, ["model.loss=poisson", "data.exposure=c"]),
        (lambda seed: mixed_table(seed=seed, n_classes=3), []),
        (lambda seed: mixed_table(seed=seed, n_classes=2), MLP),
        (mixed_table, [*MLP, "model.loss=gamma", "model.members=2"]),
        (text_table, MLP),
    ],
)
def test_no_epochs_give_the_starting_model_and_more_improve_on_it(train, make_table, words):
    first, table = train(make_table(seed=0), *words, "trainer.epochs=20"), new_rows(make_table(seed=1))
    same, tuned = (train(table, *words, f"model.start_from={first.path}", f"trainer.epochs={n}") for n in (0, 20))
    models = [tercet.load(run.path) for run in (first, same)]
    before, after = (model.predict_proba(table) if len(model.classes) else model.predict(table) for model in models)
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-6)
    start = tuned.result["start"]["metrics"]
    assert start["test"] == pytest.approx(same.result["metrics"]["test"], rel=1e-4)
    part = "valid" if start["valid"] else "train"
    assert tuned.result["metrics"][part]["loss"] < start[part]["loss"]
    assert "starting model (test)" in tuned.out and tuned.result["columns"]["extra"]["role"] == "dropped"


def test_it_resumes_exactly_with_folds_and_a_refit(train, cli):
    first = train(mixed_table(), *MLP, "trainer.epochs=2")
    words = [new_rows(mixed_table(seed=1)), *MLP, f"model.start_from={first.path}"]
    whole, halves = (train(*words, f"trainer.epochs={n}") for n in (4, 2))
    cli("resume", halves.path, "trainer.epochs=4")
    assert halves.weights == whole.weights
    assert train(*words, "trainer.epochs=2", "trainer.folds=2", "trainer.refit=true").result["refit"]


def test_what_does_not_fit_is_refused_with_the_difference(train):
    table = mixed_table()
    first = train(table, *MLP, "trainer.epochs=1")
    for other, words, message in [
        (table, ["model.hidden=[9]"], "model.hidden is [8] there and [9] here"),
        (table, ["model=linear", "model.hidden=[]"], "model is mlp there and linear here"),
        (table, ["model=ensemble"], "is for model=linear"),
        (table, ["data.target_transform=log"], "data.target_transform is None there and log here"),
        (table.drop(columns="b"), [], "the column 'b' is a feature there and absent here"),
        (table.assign(b=table.kind), [], "the kind of 'b' is number there and text here"),
        (mixed_table(n_classes=2), [], "the list of classes is [] there and ['p', 'q'] here"),
    ]:
        refused = train(other, *MLP, f"model.start_from={first.path}", *words, status=2)
        assert message in refused.err and not refused.path.exists()
