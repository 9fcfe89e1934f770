"""A table on disk gives the very numbers that it gives in memory."""

import numpy as np
import pytest

from support import BACKENDS, mixed_table
from tercet.data_modules import disk_array, scanning, shards
from tercet.trainers import loop, paging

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
