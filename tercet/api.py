"""Training from Python. Each function does what the command of its name does, and prints nothing."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tercet.config.compose import Groups, Request, built_in_groups
from tercet.config.launcher import has_launcher
from tercet.config.overrides import checked_lines, key_of
from tercet.errors import ConfigError, noting_bugs
from tercet.results import Run, Sweep, open_run
from tercet.runs.single import Listener
from tercet.runs.table_cache import IN_MEMORY, TableCache
from tercet.storage.config_file import saved_config
from tercet.storage.failures import check_finished
from tercet.storage.folder import read_result
from tercet.sweeps import operations
from tercet.sweeps.single import start_single

PathLike = str | os.PathLike[str]


@noting_bugs()
def train(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    config_dir: PathLike | None = None,
) -> Run:
    """Train one model, score it, and save both in a folder.

    Parameters
    ----------
    table : DataFrame, dict of columns, 2-D array or path, optional
        The data. A path names a file, a folder or a glob. Without a table, the config's `data` is used.
    target : str or int, optional
        The column to predict. An array's columns are numbered from 0.
    overrides : list of str
        Settings as on the command line, such as `["model=mlp", "trainer.epochs=20"]`.
    out : path, optional
        The run's folder, which must be new or empty. The default is a new one under `runs/`.
    config_dir : path, optional
        A folder with config groups of your own.

    Returns
    -------
    Run
        Its scores, history, notes and model.

    Raises
    ------
    ConfigError, DataError
        For a mistake in the settings or the table.
    DivergedError
        If the loss grew without bound.
    """
    request, cache = _prepare(table, target, overrides, out, config_dir, sweeping=False)
    if request.sweeping:
        raise ConfigError("This config holds a sweep. Call tercet.sweep for it.")
    return Run(_finish(start_single(request.config(), cache, Listener())))


@noting_bugs()
def sweep(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    config_dir: PathLike | None = None,
) -> Sweep:
    """Train a trial for every combination of some settings, and rank them on validation rows.

    Parameters
    ----------
    table : DataFrame, dict of columns, 2-D array or path, optional
        The data. A path names a file, a folder or a glob. Without a table, the config's `data` is used.
    target : str or int, optional
        The column to predict. An array's columns are numbered from 0.
    overrides : list of str
        Settings as on the command line. Those with several values vary, as in `["optimizer.lr=0.01,0.1"]`.
    out : path, optional
        The sweep's folder, which must be new or empty. The default is a new one under `runs/`.
    config_dir : path, optional
        A folder with config groups of your own.

    Returns
    -------
    Sweep
        The ranked trials. A trial that failed or diverged is among them, and raises only if none finished.
    """
    request, cache = _prepare(table, target, overrides, out, config_dir)
    return Sweep(_finish(operations.start_sweep(request, cache, Listener())))


@noting_bugs()
def tune(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    config_dir: PathLike | None = None,
) -> Sweep:
    """Search for good settings with Optuna, and stop poor trials early.

    Parameters
    ----------
    table : DataFrame, dict of columns, 2-D array or path, optional
        The data. A path names a file, a folder or a glob. Without a table, the config's `data` is used.
    target : str or int, optional
        The column to predict. An array's columns are numbered from 0.
    overrides : list of str
        Settings as on the command line. Ranges such as `"model.dropout=interval(0,0.3)"` replace the model's default
        search space. `tune.trials` and `tune.max_seconds` limit the search.
    out : path, optional
        The search's folder, which must be new or empty. The default is a new one under `runs/`.
    config_dir : path, optional
        A folder with config groups of your own.

    Returns
    -------
    Sweep
        The ranked trials.
    """
    request, cache = _prepare(table, target, overrides, out, config_dir)
    return Sweep(_finish(operations.start_search(request, cache, Listener())))


@noting_bugs()
def resume(
    path: PathLike, table: Any = None, overrides: Sequence[str] = (), *, config_dir: PathLike | None = None
) -> Run | Sweep:
    """Finish or extend a run, a sweep or a search.

    Parameters
    ----------
    path : path
        Its folder.
    table : DataFrame, dict of columns or 2-D array, optional
        Only if it began on a table in memory, and then that same table.
    overrides : list of str
        The few settings that may change, such as `trainer.epochs`, `backend` or `tune.trials`.
    config_dir : path, optional
        The folder of your own config groups, if the run names code of your own.

    Returns
    -------
    Run or Sweep

    Raises
    ------
    DataError
        If the data has changed since the run began.
    """
    folder = Path(path).expanduser()
    operations.kind_of(folder)
    if table is not None and (_is_path(table) or saved_config(folder).get("data.name") != IN_MEMORY):
        raise ConfigError("resume takes a table only if the run began on a table in memory, and then that same table.")
    operations.resume(
        folder, Request(checked_lines(overrides), groups=_groups(config_dir)), TableCache(table), Listener()
    )
    return open_run(_finish(folder))


def _prepare(
    table: Any,
    target: str | int | None,
    overrides: Sequence[str],
    out: PathLike | None,
    config_dir: PathLike | None,
    sweeping: bool = True,
) -> tuple[Request, TableCache]:
    if hasattr(target, "__len__") and not isinstance(target, str):
        raise ConfigError(
            "target is the name of a column of the table. For X and y apart, use tercet.Regressor or Classifier."
        )
    given = {} if target is None else {"data.target": str(target)}
    if out is not None:
        given["out"] = os.fspath(out)
    if _is_path(table):
        given["data.path"], table = os.fspath(table), None
    elif table is not None:
        given |= {"data": "file", "data.name": IN_MEMORY}
    request = Request(checked_lines(overrides), given, _groups(config_dir), sweeping=sweeping)
    if table is not None and any(key_of(line) in ("data", "data.path") for line in request.lines):
        raise ConfigError("Give either a table, or data=... or data.path=... in the overrides, but not both.")
    if table is not None and sweeping and has_launcher(request):
        raise ConfigError("A launcher's jobs cannot see a table in memory. Save it as a file, and pass its path.")
    return request, TableCache(table)


def _is_path(table: Any) -> bool:
    return isinstance(table, str | os.PathLike)


def _groups(config_dir: PathLike | None) -> Groups:
    return built_in_groups() if config_dir is None else Groups([os.fspath(config_dir)])


def _finish(folder: Path) -> Path:
    check_finished(read_result(folder))
    if saved_config(folder)["report"]:
        from tercet.report import try_report

        if problem := try_report(folder)[1]:
            warnings.warn(problem, stacklevel=4)
    return folder
