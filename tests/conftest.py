from itertools import count

import pandas as pd
import pytest

from support import Ended
from tercet.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        ended = Ended(main([str(argument) for argument in arguments]), *capfd.readouterr())
        assert ended.status == status, ended.err
        return ended

    return run


@pytest.fixture
def train(cli, tmp_path):
    """Trains without a report. A DataFrame among the arguments is saved first, and its target is `y`."""
    numbers = count()

    def run(*arguments, status=0, command="train"):
        path = tmp_path / f"run{next(numbers)}"
        words = list(arguments)
        if words and isinstance(words[0], pd.DataFrame):
            words[0].to_csv(path.with_suffix(".csv"), index=False)
            words[:1] = [path.with_suffix(".csv"), "--target", "y"]
        ended = cli(command, "report=false", f"out={path}", *words, status=status)
        ended.path = path
        return ended

    return run
