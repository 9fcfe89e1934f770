import pytest

from support import mixed_table, read_scalars
from tercet.runs.board import RANKING_SCORE


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_history_has_every_curve_that_tensorboard_has(train, n_classes):
    run = train(mixed_table(n_classes=n_classes), "model=mlp", "trainer.epochs=4")
    curves = {tag: points for tag, points in read_scalars(run.path).items() if points[0][0] == 1}
    assert len(curves) == len(run.history.columns) - 1 > 4
    for tag, points in curves.items():
        column = {"loss/train": "train_loss", "loss/valid": "valid_loss"}.get(tag, tag.replace("/", "_"))
        assert [value for _, value in points[:4]] == pytest.approx(list(run.history[column]))


def test_an_ensemble_s_validation_curve_ends_at_its_loss_out_of_fold(train):
    run = train(mixed_table(), "model=ensemble", "model.members=2", "trainer.epochs=5")
    assert read_scalars(run.path)["loss/valid"][-1][1] == pytest.approx(run.result["out_of_fold"]["loss"], 1e-3)


def test_trials_of_different_losses_end_with_the_score_that_ranks_them(train):
    sweep = train("-m", "model.loss=mse,mae", "trainer.epochs=5")
    for trial in sweep.result["trials"]:
        score = read_scalars(sweep.path / str(trial["trial"]))[RANKING_SCORE][-1][1]
        assert score == pytest.approx(trial["valid_rmse"])


@pytest.mark.parametrize("damage", [lambda data: data[:-999], lambda data: b"\xff" * 9 + data, bytes.swapcase])
def test_a_resume_writes_damaged_events_again(cli, train, damage):
    run = train("data=tips", "model=mlp", "trainer.epochs=3")
    [file] = run.path.glob("events.*")
    before = read_scalars(run.path)["loss/valid"]
    file.write_bytes(damage(file.read_bytes()))
    cli("resume", run.path)
    assert read_scalars(run.path)["loss/valid"] == before


def test_a_resume_leaves_the_events_of_a_run_inside_its_folder(cli, train):
    run = train("data=line")
    cli("train", "data=line", "report=false", f"out={run.path / 'inner'}")
    cli("resume", run.path)
    assert read_scalars(run.path / "inner")["loss/train"]
