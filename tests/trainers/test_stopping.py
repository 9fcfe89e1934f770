"""Where a member stops and which weights it keeps, however many epochs come at once."""

import numpy as np
import pytest
from loop_cases import new_member, new_rows

from support import mixed_table
from tercet.trainers.member import Progress
from tercet.trainers.plans import rate_factors
from tercet.trainers.stopping import Epochs, advance, hurry

FALLING = [6, 5, 4, 3, 2, 1]
NAN = [np.nan] * 6


@pytest.mark.parametrize("at_once", [1, 2, 6])
@pytest.mark.parametrize(
    ("settings", "history", "expected"),
    [
        ({}, {"valid_loss": FALLING[::-1]}, ("epochs", 6, 6)),
        ({"patience": 2}, {"valid_loss": [3, 2, 2, 4, 1, 0]}, ("patience", 4, 2)),
        ({"patience": 3}, {"valid_loss": [3, 2, 2, 4, 1, 5]}, ("epochs", 6, 5)),
        (
            {"patience": 1, "monitor": "auc", "higher_is_better": True},
            {"valid_loss": FALLING, "valid_auc": FALLING},
            ("patience", 2, 1),
        ),
        (
            {"patience": 1, "monitor": "auc", "higher_is_better": True},
            {"valid_loss": FALLING, "valid_auc": NAN},
            ("epochs", 6, 6),
        ),
        ({"converged": lambda weights: weights[:, 0] >= 3}, {}, ("converged", 3, 3)),
        ({}, {"train_loss": [1, 2, 1e7, 1, 1, 1]}, ("diverged", 3, 3)),
        ({"patience": 1}, {"train_loss": [1, *NAN[1:]], "valid_loss": [1, *NAN[1:]]}, ("diverged", 2, 1)),
        ({"patience": 1}, {"train_loss": [1, 1, *NAN[2:]], "valid_loss": [1, 2, *NAN[2:]]}, ("patience", 2, 1)),
    ],
)
def test_the_ending_the_last_epoch_and_the_kept_one(settings, history, expected, at_once):
    member = new_member(new_rows(), epochs=6, unit=10.0, **settings)
    state, history = Progress.at_start(member), {"train_loss": FALLING} | history
    weights = np.arange(1.0, 7)[:, None]  # each epoch's number
    while not state.ending:
        span = slice(state.epoch, state.epoch + at_once)
        columns = {name: np.array(values[span], float) for name, values in history.items()}
        advance(member, state, Epochs(weights[span], weights[span], columns, columns["train_loss"][0]))
    assert (state.ending, state.epoch, state.kept[0]) == expected
    assert (state.weights[0], state.best_epoch) == (state.epoch, state.kept[0])
    np.testing.assert_equal(state.history["train_loss"], 10.0 * np.array(history["train_loss"][: state.epoch]))


@pytest.mark.parametrize("words", [["trainer.patience=8"], ["trainer.early_stop=false"]])
def test_the_plateau_schedule_follows_pytorchs_and_resumes_exactly(train, cli, words):
    torch = pytest.importorskip("torch")
    common = [mixed_table(), "model=mlp", "model.hidden=[8]", "optimizer.lr=0.1", "optimizer.schedule=plateau", *words]
    whole, halves = (train(*common, f"trainer.epochs={n}") for n in (60, 11))
    cli("resume", halves.path, "trainer.epochs=60")
    assert halves.weights == whole.weights
    history, validated = whole.history, whole.result["rows"]["valid"]
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1 if validated else 9, min_lr=1e-4
    )
    for rate, score in zip(history["lr"], history["valid_loss" if validated else "train_loss"], strict=True):
        assert rate == pytest.approx(optimizer.param_groups[0]["lr"])
        schedule.step(score)
    assert history["lr"].nunique() > 1


def test_a_member_in_a_hurry_ends_its_cosine_schedule_in_time():
    long, short = (new_member(new_rows(), schedule="cosine", warmup=0.0, epochs=epochs) for epochs in (50, 4))
    state, rates = Progress.at_start(long), []
    hurry(long, state, 4)
    while not state.ending:
        rates.append(state.rate_factor * rate_factors(long, state.epoch, 1, 1)[0])
        state.epoch += 1
        hurry(long, state, 4)
    assert state.ending == "time"
    np.testing.assert_allclose(rates, rate_factors(short, 0, 4, 1))
