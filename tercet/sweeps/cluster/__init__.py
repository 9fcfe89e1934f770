"""More than one machine, through Dask, which is imported only when `cluster` is set."""

import importlib.util
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tercet.config.settings import Config
from tercet.errors import ConfigError
from tercet.runs.table_cache import TableCache
from tercet.sweeps.sweep import Executor


@contextmanager
def connected(configs: Sequence[Config], cache: TableCache, n_trials: int | None = None) -> Iterator[Executor]:
    """The first config's cluster, or this machine if it names none. `n_trials` is None for a single run."""
    settings = configs[0].settings
    address = settings.cluster
    if address is None:
        yield Executor()
        return
    if not re.fullmatch(r"local|(tcp|tls)://([\w.-]+|\[[\w:.%]+\]):\d{1,5}", address):
        raise ConfigError(f"cluster must be local or a scheduler's address, such as tcp://host:8786, not {address!r}.")
    for package in ("distributed", "cryptography") if address == "local" else ("distributed",):
        if not importlib.util.find_spec(package):
            raise ConfigError(
                f'cluster={address} needs {package}. In the tercet checkout, run: pip install ".[cluster]"'
            )
    from tercet.sweeps.cluster.dispatch import Cluster
    from tercet.sweeps.cluster.local import is_for_gpus
    from tercet.sweeps.cluster.workers import connect

    if address == "local" and settings.device == "auto" and not is_for_gpus(configs, cache, n_trials):
        settings = replace(settings, device="cpu")  # it only sizes the cluster
    with connect(settings, n_trials) as workers:
        yield Cluster(workers, single_run=n_trials is None)
