"""Training from Python. Each function does what the command of its name does, and prints nothing."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tercet.config.compose import Groups, Request, built_in_groups
from tercet.config.launcher import has_launcher
from tercet.config.overrides import checked_lines, key_of
from tercet.errors import ConfigError
from tercet.results import Run, Sweep, open_run
from tercet.runs.single import Listener
from tercet.runs.table_cache import IN_MEMORY, TableCache
from tercet.storage.config_file import saved_config
from tercet.storage.folder import read_result
from tercet.sweeps import operations

Place = str | os.PathLike[str]


def train(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: Place | None = None,
    config_dir: Place | None = None,
) -> Run:
    """One run on a DataFrame, a dict of columns, an array or a path; without a table, on the config's data."""
    request, cache = _prepare(table, target, overrides, out, config_dir, sweeping=False)
    if request.sweeping:
        raise ConfigError("This config holds a sweep. Call tercet.sweep for it.")
    return Run(_finish(operations.start_single(request.config(), cache, Listener())))


def sweep(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: Place | None = None,
    config_dir: Place | None = None,
) -> Sweep:
    """A trial for every combination of the overrides' values, such as `optimizer.lr=0.01,0.1`."""
    request, cache = _prepare(table, target, overrides, out, config_dir)
    return Sweep(_finish(operations.start_sweep(request, cache, Listener())))


def tune(
    table: Any = None,
    target: str | int | None = None,
    overrides: Sequence[str] = (),
    *,
    out: Place | None = None,
    config_dir: Place | None = None,
) -> Sweep:
    """A search for good settings, in the model's own space or in the ranges that the overrides give."""
    request, cache = _prepare(table, target, overrides, out, config_dir)
    return Sweep(_finish(operations.start_search(request, cache, Listener())))


def resume(
    path: Place, table: Any = None, overrides: Sequence[str] = (), *, config_dir: Place | None = None
) -> Run | Sweep:
    """Finishes or extends a run, a sweep or a search. One that began on a table in memory needs that table again."""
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
    out: Place | None,
    config_dir: Place | None,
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


def _groups(config_dir: Place | None) -> Groups:
    return built_in_groups() if config_dir is None else Groups([os.fspath(config_dir)])


def _finish(folder: Path) -> Path:
    operations.check_finished(read_result(folder))
    if saved_config(folder)["report"]:
        from tercet.report import try_report

        if problem := try_report(folder)[1]:
            warnings.warn(problem, stacklevel=3)
    return folder
