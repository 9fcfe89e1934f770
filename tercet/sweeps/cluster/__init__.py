"""More than one machine, through Dask, which is imported only when `cluster` is set."""

import importlib.util
import re
from collections.abc import Iterator
from contextlib import contextmanager

from tercet.config.settings import Config
from tercet.errors import ConfigError
from tercet.sweeps.sweep import Executor


@contextmanager
def connected(config: Config, n_trials: int | None = None) -> Iterator[Executor]:
    """The config's cluster, or this machine if it names none. `n_trials` is None for a single run."""
    address = config.settings.cluster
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
    from tercet.sweeps.cluster.workers import connect

    with connect(config.settings, n_trials) as workers:
        yield Cluster(workers, single_run=n_trials is None)
