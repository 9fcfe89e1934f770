"""The connection to a Dask scheduler: who the workers are, sending them values, and running functions there."""

import asyncio
import logging
import operator
import pkgutil
import time
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker, Security, comm

from tercet.config.settings import Settings
from tercet.data_modules.table import Chunk, Labels
from tercet.errors import ConfigError
from tercet.sweeps.cluster.local import local_scheduler
from tercet.version import __version__

CONNECT_SECONDS = 5
POLL_SECONDS = 0.01
# How long to wait while there is no worker: at the start, and later, when one may be restarting.
FIRST_WORKER_SECONDS = 5
NEXT_WORKER_SECONDS = 60
# Work that has lost this many workers is taken to be what kills them.
MAX_LOSSES = 3
TOO_MANY_LOSSES = f"cluster: {MAX_LOSSES} workers were lost in a row. Give them more memory."


class LostWorkerError(Exception):
    """A worker has gone, with its task and all that was sent to it."""


class Workers:
    """Values stay on the worker they were sent to. Left to itself, Dask would copy and drop them as it saw fit."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self._checked: set[str] = set()

    def addresses(self, busy: Container[str] = ()) -> list[str]:
        """Of those that take work or are `busy` with ours; at least one. Each is checked when it is first seen."""
        patience = NEXT_WORKER_SECONDS if self._checked else FIRST_WORKER_SECONDS
        deadline = time.monotonic() + patience
        while True:
            if self._client.status != "running":
                raise ConfigError(f"{self._name}: the connection to the scheduler was lost.")
            try:
                known = self._client.scheduler_info(n_workers=-1).get("workers", {})
                usable = (address for address in known if known[address]["status"] == "running" or address in busy)
                if found := sorted(usable):
                    self._check([address for address in found if address not in self._checked])
                    return found
            except (OSError, CancelledError):
                pass  # a worker or the scheduler is just going, and the next round will tell which
            if time.monotonic() > deadline:
                raise ConfigError(f"{self._name} has had no worker for {patience} seconds. Start one with dask worker.")
            time.sleep(0.1)

    def send(self, address: str, value: object) -> Future:
        try:
            return self._client.scatter([value], workers=[address], hash=False, direct=False)[0]
        except (KeyError, OSError, CancelledError) as error:
            raise LostWorkerError from error

    def start(self, address: str, function: Callable[..., Any], sent: Sequence[Future]) -> Future:
        """`function` of the values sent. It travels as one more value, which the scheduler need not understand."""
        arguments = [self.send(address, function), *sent]
        try:
            # Other workers are allowed for the sake of one that retires and hands its values on.
            return self._client.submit(
                operator.call, *arguments, workers=[address], allow_other_workers=True, pure=False
            )
        except CancelledError as error:
            raise LostWorkerError from error

    def _check(self, addresses: list[str]) -> None:
        if not addresses:
            return
        versions = self._client.run(pkgutil.resolve_name, "tercet:__version__", workers=addresses, on_error="return")
        for address, version in versions.items():
            if isinstance(version, OSError):
                raise version
            if version != __version__:
                has = f"tercet {version}" if isinstance(version, str) else "no tercet"
                raise ConfigError(f"{self._name}: the worker {address} has {has}. Install tercet {__version__} there.")
        self._checked.update(addresses)


def result_of(task: Future) -> Any:
    try:
        return task.result()
    except (CancelledError, KilledWorker) as error:
        raise LostWorkerError from error


@contextmanager
def connect(settings: Settings, n_trials: int | None) -> Iterator[Workers]:
    address, name = settings.cluster, f"cluster={settings.cluster}"
    with ExitStack() as stack:
        # Dask logs a traceback for each loss that is repaired here.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        # Other accounts on this machine can reach a local cluster's ports, so it gets throwaway TLS keys.
        security = Security.temporary() if address == "local" else Security()
        if address == "local":
            address = stack.enter_context(local_scheduler(settings, n_trials, security))
        try:
            with ThreadPoolExecutor(1) as pool:  # a notebook's own thread already runs an event loop
                pool.submit(asyncio.run, _probe(address, security)).result()
            client = Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ConfigError(
                f"{name}: cannot reach a Dask scheduler there ({str(error) or 'no answer'}). "
                "Start one, or use cluster=local or cluster=null."
            ) from error
        stack.callback(client.close)
        workers = Workers(client, name)
        workers.addresses()
        yield workers


async def _probe(address: str | None, security: Security) -> None:
    """Dask's client would wait for ever on a port that accepts and then says nothing."""
    async with asyncio.timeout(CONNECT_SECONDS):
        connection = await comm.connect(address, **security.get_connection_args("client"))
        await connection.close()


def _size(chunk: Chunk) -> int:
    return sum((column.codes if isinstance(column, Labels) else column).nbytes for column in chunk.columns.values())


sizeof.register(Chunk)(_size)  # so that a worker short of memory knows what to move to its disk
