"""The folder of a run, a sweep or a search, as Python users meet it."""

import html
import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tercet.errors import ConfigError
from tercet.model import Model, load
from tercet.storage.folder import HISTORY, read_result, reading
from tercet.storage.listing import COLUMNS, list_folder
from tercet.storage.logbook import read_history
from tercet.storage.result_scores import headline_metric
from tercet.terminal.text import number, visible

SHOWN_TRIALS = 15


class _Folder(ABC):
    """What a run and a sweep have in common."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.result: dict[str, Any] = read_result(self.path)

    @property
    def notices(self) -> list[str]:
        """What the command line prints as notes: signs of overfitting, leaks and the like."""
        return list(self.result.get("notices", ()))

    @cached_property
    def model(self) -> Model:
        """The saved model; of a sweep, that of the best trial."""
        return load(self.path)

    @abstractmethod
    def _summary(self) -> str: ...

    @abstractmethod
    def _table(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        return visible(f"<tercet.{type(self).__name__}: {self._summary()}, in {self.path}>")

    def _repr_html_(self) -> str:
        table = self._table().to_html(na_rep="", float_format=number, escape=True)
        lines = (self._summary(), *self.notices, f"Saved in {self.path}")
        summary, *notes = (f"<p>{html.escape(visible(line))}</p>" for line in lines)
        # The classes keep MathJax from taking two dollar signs in a name for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{summary}{table}{"".join(notes)}</div>'


class Run(_Folder):
    """One run's folder. `tercet.train` and `tercet.open_run` return it.

    Attributes
    ----------
    path : Path
        The folder.
    metrics : dict
        The scores by part (`train`, `valid`, `test`), then by name.
    history : DataFrame
        A row for each epoch, with its losses and learning rate.
    model : Model
        The saved model, loaded on first use.
    notices : list of str
        The notes that the command line would print.
    result : dict
        All of `result.json`, as it was when the folder was opened.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.history = _history(self.path)

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """By part (`train`, `valid`, `test`), then by name. A part with no rows is empty."""
        return dict(self.result.get("metrics", {}))

    def _summary(self) -> str:
        result = self.result
        if "model" not in result:  # a trial that could not begin
            return f"{result['status']}: {result.get('error')}"
        summary = f"{result['model']} on {result['backend']} for {result['target']!r}, {result['status']}"
        name = headline_metric(result)
        scores = [f", {part} {name} {number(values[name], 4)}" for part, values in self.metrics.items() if values]
        return summary + "".join(scores[-1:])

    def _table(self) -> pd.DataFrame:
        rows = {part: {"rows": self.result["rows"][part], **values} for part, values in self.metrics.items() if values}
        return pd.DataFrame.from_dict(rows, orient="index")


class Sweep(_Folder):
    """The folder of a sweep or a search. `tercet.sweep`, `tercet.tune` and `tercet.open_run` return it.

    Attributes
    ----------
    path : Path
        The folder.
    trials : DataFrame
        A row for each trial, best first.
    best : Run or None
        The best trial on the validation rows.
    model : Model
        The best trial's model, loaded on first use.
    notices : list of str
        The notes that the command line would print.
    result : dict
        All of `result.json`, as it was when the folder was opened.
    """

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial, best first: its number, its varied keys, its status and its validation scores."""
        return pd.DataFrame(self.result["trials"])

    @cached_property
    def best(self) -> Run | None:
        """The best trial. None if the trials cannot be compared; `notices` then says why."""
        return self.trial(self.result["best"]["trial"]) if self.result["best"] else None

    def trial(self, number: int) -> Run:
        """Open one trial.

        Parameters
        ----------
        number : int
            As in the column `trial` of `trials`. The first is 0.

        Returns
        -------
        Run
        """
        return Run(self.path / str(number))

    def _summary(self) -> str:
        best, score = self.result["best"], self.result["ranked_by"]
        winner = f", the best is trial {best['trial']} with {score} {number(best[score], 4)}" if best else ""
        return f"{len(self.result['trials']):,} trials, {self.result['status']}{winner}"

    def _table(self) -> pd.DataFrame:
        return self.trials.head(SHOWN_TRIALS).set_index("trial") if len(self.trials) else self.trials


def open_run(path: str | os.PathLike[str]) -> Run | Sweep:
    """Open an earlier run, sweep or search, finished or not.

    Parameters
    ----------
    path : path
        Its folder.

    Returns
    -------
    Run or Sweep

    Raises
    ------
    StorageError
        If the folder is missing or damaged.
    """
    folder = Path(path).expanduser()
    kind = read_result(folder)["kind"]
    if kind == "compare":
        raise ConfigError(f"{folder} is a comparison. Open one of its runs, such as {folder / 'numpy'}.")
    return Run(folder) if kind == "run" else Sweep(folder)


def list_runs(folder: str | os.PathLike[str] = "runs", sort: str = "when") -> pd.DataFrame:
    """List the runs, sweeps, searches and comparisons in a folder, or the trials of a sweep.

    Parameters
    ----------
    folder : path, default "runs"
        It is searched at any depth.
    sort : str, default "when"
        A column or a setting. With "score", the best come first.

    Returns
    -------
    DataFrame
        A row for each: its `folder`, `when`, `kind`, `table`, `target`, `model`, `backend` and `status`; the `score`
        and the `baseline` in that `metric` on that `part` of the rows; the number of `trials`; any `error`; and a
        column for each setting that differs between the rows. A sweep has the score and settings of its best trial.

    Raises
    ------
    StorageError
        If the folder is missing. A damaged run is listed, with the status "damaged".
    ConfigError
        If `sort` is neither a column nor a setting.
    """
    rows = [entry.as_row() for entry in list_folder(Path(folder).expanduser(), sort)]
    frame = pd.DataFrame(rows, columns=None if rows else COLUMNS)
    return frame.astype({"when": "datetime64[s]", "score": float, "baseline": float, "trials": "Int64"})


def _history(folder: Path) -> pd.DataFrame:
    if not (folder / HISTORY).is_file() or not (folder / HISTORY).stat().st_size:  # a trial that never began
        return pd.DataFrame()
    with reading(folder / HISTORY):
        return pd.DataFrame(read_history(folder)).astype({"epoch": int})
