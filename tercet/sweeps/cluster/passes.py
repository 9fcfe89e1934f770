"""Spreads the passes over a table. Each chunk goes to one worker, once, and stays for the later passes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from distributed import Future

from tercet.data_modules.dataset import Dataset, Tables
from tercet.data_modules.scanning import Block, Result, scan
from tercet.data_modules.splits import Splitter
from tercet.data_modules.table import Array, Chunk
from tercet.errors import ConfigError, DataError
from tercet.sweeps.cluster.held import HeldTable
from tercet.sweeps.cluster.workers import MAX_LOSSES, TOO_MANY_LOSSES, LostWorkerError, Workers, result_of


@dataclass(frozen=True)
class _SentChunk:
    rows: slice
    address: str
    chunk: Future


class Passes:
    """Over the named columns of one table."""

    def __init__(self, workers: Workers, tables: Tables, names: Sequence[str]) -> None:
        self._workers, self._tables, self._names = workers, tables, names
        self._sent: dict[int, _SentChunk] = {}  # by the chunk's number

    def scan(
        self,
        dataset: Dataset,
        wanted: Array,
        function: Callable[[Dataset, Block], Result],
        names: Sequence[str],
        width: int,
    ) -> Iterator[Result]:
        """The blocks and their order are those of a pass on this machine, so the result is too."""

        def start(sent: _SentChunk) -> Future:
            in_window = partial(function, _window(dataset, sent.rows))
            work = partial(_scan_chunk, in_window, wanted[sent.rows], names, max(width, len(names)))
            return self._workers.start(sent.address, work, [sent.chunk])

        n_done = n_losses = 0
        while n_losses < MAX_LOSSES:
            try:
                addresses = self._workers.addresses()
                self._send_missing(addresses)
                tasks = map(start, list(self._sent.values())[n_done:])
                ahead = deque(islice(tasks, 2 * len(addresses)))
                while ahead:
                    yield from result_of(ahead.popleft())
                    n_done, n_losses = n_done + 1, 0
                    ahead.extend(islice(tasks, 1))
                return
            except LostWorkerError:
                n_losses += 1
            except DataError:
                # A worker counts rows from its chunk's start. The same pass here names the right one.
                deque(dataset.scan(wanted, partial(function, dataset), names, width), maxlen=0)
                raise
        raise ConfigError(TOO_MANY_LOSSES)

    def _send_missing(self, addresses: list[str]) -> None:
        """Sends the chunks that no worker holds."""
        held = {
            number: sent.rows
            for number, sent in self._sent.items()
            if sent.address in addresses and sent.chunk.status == "finished"
        }
        if sum(rows.stop - rows.start for rows in held.values()) == self._tables.n_rows:
            return
        for number, chunk in enumerate(self._tables.chunks(self._names)):
            if number not in held:
                address, rows = addresses[number % len(addresses)], slice(chunk.start, chunk.start + chunk.n_rows)
                self._sent[number] = _SentChunk(rows, address, self._workers.send(address, chunk))


def _window(dataset: Dataset, rows: slice) -> Dataset:
    """What a block's function may ask of the dataset, for those rows alone, counted from 0."""
    return replace(
        dataset,
        tables=Tables(HeldTable(rows.stop - rows.start, {}, {}, ())),
        y=dataset.y[rows],
        weight=None if dataset.weight is None else dataset.weight[rows],
        part=dataset.part[rows],
        held=None,
        splitter=Splitter(dataset.splitter.seed),
        outliers=dataset.outliers[:0],
        spread=None,
    )


def _scan_chunk(
    function: Callable[[Block], Any], wanted: Array, names: Sequence[str], width: int, chunk: Chunk
) -> list[Any]:
    return list(scan([replace(chunk.select(names), start=0)], wanted, width, function))
