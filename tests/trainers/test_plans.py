"""Batches, rates and dropout follow from a member's seed and the epoch's number."""

from dataclasses import replace

import numpy as np
import pytest
from loop_cases import new_kind, new_member, new_rows
from numpy.testing import assert_allclose, assert_array_equal

from tercet.data_modules import shards
from tercet.trainers.plans import Planner, noise_pool, rate_factors


def plan(members, first_epochs, counts, batch_size=16):
    planner = Planner(new_kind(batch_size=batch_size), members, [100 * k for k in range(len(members))], 10**6)
    [(planned, totals)] = planner.plans(first_epochs, counts)
    return planned, totals / totals[:1].sum(axis=2, keepdims=True)


@pytest.mark.parametrize("batch_size", [1, 16, 35, None])
def test_an_epoch_weighs_each_training_row_once(batch_size):
    weight = np.random.default_rng(0).uniform(1, 5, 100)
    members = [new_member(new_rows(weight=weight), train=np.arange(n_rows)) for n_rows in (70, 20)]
    planned, batch_weights = plan(members, [0, 0], [1, 1], batch_size)
    for k, member in enumerate(members):
        in_epoch = planned.row_weights[0, k] * batch_weights[0, k, :, None]
        totals = np.bincount(planned.rows[0, k].ravel() - 100 * k, in_epoch.ravel())
        assert_allclose(totals, weight[member.train] / weight[member.train].sum())
        assert_allclose(planned.row_weights[0, k, : planned.n_steps[0, k]].sum(axis=1), 1)


def test_an_epoch_is_the_same_in_any_plan():
    member = new_member(new_rows(), 7, schedule="cosine", warmup=0.3, dropout=0.1)
    alone, _ = plan([member], [3], [1])
    stacked, _ = plan([member, new_member(new_rows(), 8)], [1, 0], [4, 2])
    for name in ("rows", "row_weights", "rates", "noise_starts"):
        assert_array_equal(getattr(stacked, name)[2, 0], getattr(alone, name)[0, 0])
    assert not np.array_equal(stacked.rows[0, 0], stacked.rows[1, 0])
    assert stacked.n_steps.T.tolist() == [[5, 5, 5, 5], [5, 5, 0, 0]]


@pytest.mark.parametrize("batch_size", [16, None])
def test_members_that_share_their_rows_get_the_plans_that_they_get_alone(batch_size):
    first, kind = new_member(new_rows(), 7), new_kind(batch_size=batch_size)
    changes = [{}, {"dropout": 0.1}, {"lr": 0.5}, {"dropout": 0.2}, {"seed": (8, 0)}, {"train": first.train[::-1]}, {}]
    members, epochs = [replace(first, **change) for change in changes], [0, 0, 0, 0, 0, 0, 1]
    [(stacked, totals)] = Planner(kind, members, [0] * 7, 10**6).plans(epochs, [2] * 7)
    for k, member in enumerate(members):
        [(alone, its_totals)] = Planner(kind, [member], [0], 10**6).plans([epochs[k]], [2])
        assert_array_equal(totals[:, k], its_totals[:, 0])
        for name, array in vars(alone).items():
            assert_array_equal(getattr(stacked, name)[:, k], array[:, 0])


def test_the_cosine_is_taken_at_the_middle_of_each_step_after_a_linear_warmup():
    member = new_member(new_rows(), epochs=2, schedule="cosine", warmup=0.5)
    cosine = np.cos(np.pi * np.array([1, 3, 5, 7]) / 16) ** 2
    assert_allclose(rate_factors(member, 0, 2, 2).ravel(), cosine * [0.25, 0.75, 1, 1])


def test_a_longer_pool_of_noise_starts_with_a_shorter_one():
    assert_array_equal(noise_pool(1000)[:-990], noise_pool(10))


def test_an_epoch_in_shards_and_pieces_is_the_epoch_in_one_plan(monkeypatch):
    monkeypatch.setattr(shards, "MAX_ROWS", 30)
    members = [new_member(new_rows(), seed, train=np.arange(1, n_rows, 2)) for seed, n_rows in enumerate((100, 30))]
    whole, _ = plan(members, [4, 4], [1, 1], 4)
    pieces = [piece for piece, _ in Planner(new_kind(batch_size=4), members, [0, 100], 24).plans([4, 4], [1, 1])]
    assert [piece.n_steps[0].tolist() for piece in pieces] == [[3, 3], [3, 1], [3, 0], [3, 0], [1, 0]]
    for name in ("rows", "row_weights", "rates", "noise_starts"):
        assert_array_equal(np.concatenate([getattr(piece, name) for piece in pieces], axis=2), getattr(whole, name))
    assert_array_equal(np.sort(whole.rows[0, 0][whole.row_weights[0, 0] > 0]), members[0].train)
