"""Hands a sweep's trials to one of Hydra's launcher plugins, such as joblib or submitit."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig

from tercet.config.compose import Request
from tercet.config.hydra_internals import launcher_context
from tercet.config.text import as_override, escaped
from tercet.errors import ConfigError
from tercet.trainers.own.user_code import make_importable


def has_launcher(request: Request) -> bool:
    hydra = request.hydra_config.hydra
    if not hydra.sweeper._target_.endswith("BasicSweeper"):
        raise ConfigError("Hydra's sweeper plugins are not used. For a search with Optuna, run tercet tune.")
    return not hydra.launcher._target_.endswith("BasicLauncher")


def launch(request: Request, folder: Path, numbers: Sequence[int], train: Callable[[int], None]) -> None:
    """Calls `train` of each number wherever the launcher runs its jobs. Hydra's own files go to `.hydra`."""
    sweep_dir = as_override("hydra.sweep.dir", escaped(str(folder.resolve() / ".hydra")))
    quiet = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.job.name=tercet"]
    # Without a version_base, Hydra would run each job in its own folder, where the user's relative paths fail.
    overrides = ["hydra.job.chdir=false", *request.hydra_lines, *quiet, sweep_dir]
    config = request.groups.loader.load_configuration(request.groups.primary, overrides, RunMode.MULTIRUN)
    context = launcher_context(request.groups.loader, config)
    launcher = Plugins.instance().instantiate_launcher(context, partial(_job, train, request.groups.folders), config)
    with redirect_stdout(sys.stderr):
        jobs = launcher.launch([[f"++trial={number}"] for number in numbers], 0)
    for job in jobs:
        job.return_value  # noqa: B018  raises what the job raised


def _job(train: Callable[[int], None], config_folders: Sequence[str], config: DictConfig) -> None:
    if config_folders:
        make_importable(config_folders)
    train(config.trial)
