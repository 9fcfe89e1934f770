import sys

import pytest

from support import mixed_table, wait_until
from tercet.progress import showing_progress, tracked, working
from tercet.terminal.text import say


@pytest.fixture
def terminal(capfd, monkeypatch):
    monkeypatch.setattr("tercet.progress.ON_TERMINAL", (0, 0.001))
    return lambda: monkeypatch.setattr(sys.stderr, "isatty", lambda: True)


def as_seen(text):
    """Each line after its carriage returns."""
    lines = []
    for line in text.split("\n"):
        lines.append("")
        for piece in line.split("\r"):
            lines[-1] = piece + lines[-1][len(piece) :]
    return [line.rstrip() for line in lines]


def test_the_line_moves_by_itself_and_leaves_no_trace(terminal, capfd):
    terminal()
    written = []

    def is_drawn_again(text):
        written.append(capfd.readouterr().err)
        return "".join(written).count(text) > 2

    with showing_progress(), working("Scoring"):
        wait_until(lambda: is_drawn_again("Scoring..."))
        for _ in tracked([0], 7):
            wait_until(lambda: is_drawn_again("Scoring 1/7"))
    assert as_seen("".join(written) + capfd.readouterr().err) == [""]


def test_other_text_gets_a_clean_line(terminal, capfd):
    terminal()
    with showing_progress(), working("Some long work"):
        say("short", sys.stderr)
    assert as_seen(capfd.readouterr().err) == ["short", ""]


def test_only_a_terminal_shows_each_step(train, cli, terminal, monkeypatch):
    monkeypatch.setattr("tercet.progress.ProgressLine.keep_drawing", lambda *_: None)
    monkeypatch.setattr("tercet.progress.ON_TERMINAL", (0, 0))
    assert "\r" not in train(mixed_table()).err
    terminal()
    run = train(mixed_table())
    shown = run.err + cli("evaluate", run.path, run.path.with_suffix(".csv")).err
    assert all(f"\r{work}" in shown for work in ("Reading", "Preparing", "Training", "Scoring", "Predicting"))
