import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import mixed_table
from tercet.data_modules.splits import Splitter

labels = st.lists(st.integers(0, 12), min_size=10, max_size=80).map(np.array)
quick = settings(max_examples=100, derandomize=True, deadline=None)


@quick
@given(labels, st.floats(0.05, 0.95))
def test_every_class_keeps_a_training_row_and_its_share(classes, share):
    held = Splitter(0, classes=classes).hold_out(np.arange(len(classes)), share)
    counts, taken = np.bincount(classes), np.bincount(classes[held], minlength=classes.max() + 1)
    assert len(set(held)) == len(held) and (taken < np.maximum(counts, 1)).all()
    assert (np.abs(taken - share * counts) < 2).all()


@quick
@given(labels.filter(lambda groups: len(set(groups)) >= 4), st.integers(2, 4))
def test_no_group_spans_two_blocks_and_no_block_is_empty(groups, n_blocks):
    blocks = Splitter(0, groups=groups).blocks(np.arange(len(groups)), n_blocks)
    assert set(blocks) == set(range(n_blocks))
    assert all(len(set(blocks[groups == group])) == 1 for group in set(groups))


@quick
@given(labels.filter(lambda times: len(set(times)) >= 4))
def test_no_fold_trains_on_its_future(times):
    blocks, folds = Splitter(0, times=times).folds(np.arange(len(times)), 3)
    assert len(folds) == 3
    assert all(times[np.isin(blocks, train)].max() < times[blocks == held].min() for train, held in folds)


@pytest.mark.parametrize("has_groups", [True, False])
def test_a_refit_takes_in_a_test_file_with_or_without_the_groups(train, has_groups):
    table = mixed_table(120).assign(site=np.arange(120) % 12)
    table[100:].drop(columns=[] if has_groups else ["site"]).to_csv("test.csv", index=False)
    run = train(table[:100], "data.group=site", "data.test_path=test.csv", "trainer.refit=true")
    assert run.result["refit"]["rows"] == 120
