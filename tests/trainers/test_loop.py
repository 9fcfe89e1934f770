"""A member's course depends neither on its neighbours in a stack nor on an interruption."""

import numpy as np
import pytest
from loop_cases import SHAPE, new_kind, new_member, new_rows
from numpy.testing import assert_allclose, assert_array_equal

from engine_cases import every_backend
from tercet.storage.checkpoint import Checkpoint
from tercet.trainers.loop import Stack
from tercet.trainers.member import Progress
from tercet.trainers.shape import forward


def train(kind, members, progress=None, n_steps=1000):
    """As in the scheduler, the stack gets only the members that have not ended."""
    progress = progress or [Progress.at_start(member) for member in members]
    pending = [pair for pair in zip(members, progress, strict=True) if not pair[1].ending]
    stack = Stack(kind, *zip(*pending, strict=True))
    for _ in range(n_steps):
        if stack.running:
            stack.step()
    stack.synchronise()
    return progress


def test_a_member_trains_in_a_stack_as_it_does_alone():
    rows, other_rows = new_rows(), new_rows(weight=np.linspace(1, 3, 100))
    members = [
        new_member(rows, 0, epochs=3, dropout=0.2),
        new_member(other_rows, 1, train=np.arange(40), schedule="cosine", average=0.8),
        new_member(rows, 2, lr=0.1, patience=1, epochs=50),
        new_member(rows, 3, lr=1e200),
    ]
    together = train(new_kind(), members)
    assert [state.ending for state in together] == ["epochs", "epochs", "patience", "diverged"]
    for member, state in zip(members[:3], together, strict=False):
        (alone,) = train(new_kind(), [member])
        assert_allclose(state.kept, alone.kept, atol=1e-12)
        assert_allclose(list(state.history.values()), list(alone.history.values()), rtol=1e-10)


def test_the_validation_loss_is_that_of_the_averaged_weights():
    rows = new_rows(weight=np.linspace(1, 3, 100))
    (state,) = train(new_kind(), [new_member(rows, average=0.8, valid_unit=4.0)])
    errors = forward(SHAPE, state.kept, rows.x[70:])[:, 0] - rows.y[70:]
    assert not np.allclose(state.kept, state.weights)
    assert state.history["valid_loss"][-1] == pytest.approx(4 * np.average(errors**2, weights=rows.weight[70:]))


@every_backend
@pytest.mark.parametrize("batch_size", [16, None])
def test_a_resumed_stack_in_which_a_member_had_stopped_ends_like_an_unbroken_one(backend, batch_size, tmp_path):
    kind, rows = new_kind(backend, "float32", batch_size), new_rows("float32")
    members = [
        new_member(rows, seed, epochs=epochs, train=np.arange(70 - 3 * seed))
        for seed, epochs in enumerate([2, 5, 9, 12])
    ]
    unbroken = train(kind, members)
    Checkpoint({"main": train(kind, members, n_steps=3)}).save(tmp_path)
    resumed = train(kind, members, Checkpoint.load(tmp_path).progress["main"])
    for state, expected in zip(resumed, unbroken, strict=True):
        assert_array_equal(state.kept, expected.kept)
        assert state.history == expected.history
