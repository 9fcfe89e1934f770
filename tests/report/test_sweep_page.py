import re
import shlex

from pages import Page, page_of
from support import mixed_table
from tercet.report import write_report


def test_a_sweep_has_its_ranking_curves_effects_and_command(train):
    run = train("-m", "optimizer.lr=0.001,0.1,50", "data.drop=[B],[absent]", "trainer.epochs=30")
    page, best = page_of(run), run.result["best"]["trial"]
    assert list(page.pictures) == ["Validation loss", "Training loss", "optimizer.lr", "data.drop"]
    assert f"trial {best}" in page.pictures["Validation loss"]
    assert f"epochs {best} 0.1 [B] finished" in page.text and "diverged" in page.text
    assert f"tercet train --from {run.path / str(best)}" in page.text
    assert not list(run.path.glob("*tfevents*"))
    assert "no column 'absent'" in Page(write_report(run.path / "1")).text  # this trial could not begin


def test_the_best_trial_has_its_notes_and_a_page_and_the_others_a_command(cli, train, monkeypatch):
    run = train(mixed_table().assign(y=lambda rows: rows.y.abs()), "-m", "model.l2=10,0", "data.target_transform=log")
    page = page_of(run)
    [note, *_] = Page(run.path / re.search(r'href="(\d+/report.html)"', page.source)[1]).source.split('"notice">')[1:]
    assert "logarithm" in note and "Trial 1: The coefficients and the loss are for the logarithm" in page.text
    monkeypatch.chdir(run.path)
    for command in page.commands:
        cli(*shlex.split(command)[1:], *["report=false"] * ("train" in command))
    assert (run.path / "0/report.html").exists() and len(page.commands) == 2


def test_ten_values_are_all_shown_and_so_are_trials_without_a_score(train):
    widths = ",".join(f"[{width}]" for width in range(3, 13))
    page = page_of(train("-m", "model=mlp", f"model.hidden={widths}", "data.drop=[],[absent]", "trainer.epochs=1"))
    assert ",".join(page.pictures["model.hidden"][:10]) == widths
    assert "for lack of a score: 10 trials" in page.text and "kept weights" in page.pictures["Validation loss"]
