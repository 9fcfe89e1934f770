"""Starts one run, on this machine or on its cluster. Only the latter loads what sweeps need."""

from pathlib import Path

from tercet.config.settings import Config
from tercet.runs.single import Listener, start_run
from tercet.runs.table_cache import TableCache
from tercet.runs.trial import Trial
from tercet.storage.folder import check_free


def start_single(config: Config, cache: TableCache, listener: Listener) -> Path:
    check_free(config.settings.out)
    if config.settings.cluster is None:
        return start_run(config, cache, listener, Trial)
    from tercet.sweeps.cluster import connected

    with connected([config], cache) as executor:
        return start_run(config, cache, listener, executor.create_trial)
