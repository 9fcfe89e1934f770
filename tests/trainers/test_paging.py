"""A table on disk gives the very numbers that it gives in memory."""

import numpy as np
import pytest

import tercet
from support import BACKENDS, mixed_table
from tercet.data_modules import disk_array, memory, scanning, shards
from tercet.trainers import footprint, loop, paging

MLP = ["model=mlp", "model.hidden=[8]", "trainer.epochs=2", "trainer.batch_size=16"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that a few hundred rows come in several blocks, shards and plans."""
    monkeypatch.setattr(shards, "MAX_ROWS", 70)
    monkeypatch.setattr(scanning, "BLOCK_CELLS", 1)
    monkeypatch.setattr(scanning, "MIN_BLOCK_ROWS", 100)
    for module in (loop, paging):
        monkeypatch.setattr(module, "PIECE_CELLS", 1000)


@pytest.fixture
def compare(train, monkeypatch):
    def run(table, *words):
        in_memory, asked = train(table, *words), []
        monkeypatch.setattr(disk_array, "has_room", lambda *sizes: asked.append(sizes))
        on_disk = train(table, *words)
        assert asked
        assert on_disk.weights == in_memory.weights
        assert (on_disk.path / "history.csv").read_text() == (in_memory.path / "history.csv").read_text()
        for section in ("metrics", "exact", "cross_validation"):
            assert on_disk.result.get(section) == in_memory.result.get(section)

    return run


def positive_table():
    table = mixed_table()
    return table.assign(y=np.exp(table.y / table.y.std()).round(2))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("words", [MLP, ["model.loss=poisson"]], ids=["mlp", "poisson"])
def test_each_backend(compare, backend, words):
    pytest.importorskip(backend)
    compare(positive_table(), f"backend={backend}", *words)


@pytest.mark.parametrize(
    "words",
    [
        "model.loss=mae model.l1=0.01",
        "model.loss=quantile data.valid_size=0.2",
        "model.loss=huber model.l2=auto",
        "model.loss=gamma trainer.batch_size=16 trainer.epochs=3 data.valid_size=0.2",
        "model.loss=tweedie optimizer=adam trainer.epochs=3",
        "trainer.batch_size=16 trainer.epochs=3",
        " ".join(MLP) + " trainer.folds=2 model.members=2 trainer.refit=true",
        "model=ensemble model.members=4 trainer.epochs=2",
    ],
)
def test_each_way_to_train(compare, words):
    compare(positive_table(), *words.split())


def test_weighted_classes(compare):
    compare(mixed_table(n_classes=3), "data.class_weight=balanced")
    compare(mixed_table(n_classes=3), "data.class_weight=balanced", *MLP)


def test_a_resume_may_move_the_table_to_disk(train, cli, monkeypatch):
    words = [mixed_table(), *MLP, "trainer.early_stop=false"]
    whole, begun = train(*words, "trainer.epochs=3"), train(*words)
    monkeypatch.setattr(disk_array, "has_room", lambda *sizes: False)
    cli("resume", begun.path, "trainer.epochs=3", "trainer.max_memory=0.5")
    assert begun.weights == whole.weights


def test_the_limit_of_an_estimator_decides_where_its_rows_go(monkeypatch):
    table, limits = positive_table(), []
    x, model = table.drop(columns="y"), tercet.Regressor(loss="poisson")
    in_memory = model.fit(x, table.y).predict(x)
    monkeypatch.setattr(disk_array, "has_room", lambda n_bytes, limit: limits.append(limit))
    np.testing.assert_array_equal(model.set_params(max_memory=0.5).fit(x, table.y).predict(x), in_memory)
    assert limits == [500_000_000]


def test_a_limit_that_cannot_be_kept_is_refused_with_the_figure(train, monkeypatch):
    refused = train(mixed_table(), *MLP, "trainer.max_memory=0.1", status=2)
    assert "needs about 0.36 GB of memory" in refused.err
    monkeypatch.setattr(footprint, "BATCH_COPIES", 10**6)
    refused = train(mixed_table(), *MLP, "trainer.batch_size=null", "trainer.max_memory=1", status=2)
    assert "trainer.batch_size=1024" in refused.err


def test_effects_and_trees_that_do_not_fit_learn_from_a_sample_and_say_so(train, monkeypatch):
    table = mixed_table(1200)
    shops = np.random.default_rng(1).integers(40, size=len(table))
    table = table.assign(shop=[f"shop{shop}" for shop in shops], y=table.y + 5 * np.sin(shops))
    words = [table, "model=ensemble", "model.members=2", "trainer.epochs=10", "trainer.max_memory=1"]
    whole = train(*words).result
    monkeypatch.setattr(memory, "SAMPLE_FRACTION", 3e-4)
    sampled = train(*words).result
    assert not [notice for notice in whole["notices"] if "max_memory" in notice]
    assert len([notice for notice in sampled["notices"] if "of the 960 training rows" in notice]) == 2
    for result in (whole, sampled):  # the shops alone would leave an error of 3.5
        assert result["metrics"]["test"]["rmse"] < 1.7
        assert result["out_of_fold"]["rmse"] == pytest.approx(result["metrics"]["test"]["rmse"], rel=0.2)
