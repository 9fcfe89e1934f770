"""What a worker does: trains some trials in a folder of its own, and hands back the files."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tercet.config.settings import Config, Values
from tercet.config.validation import validate
from tercet.data_modules.table import Chunk
from tercet.errors import StorageError
from tercet.runs.names import BoardName
from tercet.storage.checkpoint import CHECKPOINT
from tercet.storage.folder import RESULT, reading, write_file, writing
from tercet.storage.logbook import remove_events
from tercet.sweeps.cluster.cancellation import StopIfCancelled
from tercet.sweeps.cluster.held import HeldTableCache, Outlines
from tercet.sweeps.pruning import Pruner
from tercet.sweeps.sweep import Executor, SweepPlan, SweepRunner

Files = dict[str, bytes]  # by their path in a trial's folder
_PLAIN_NAME = r"\w[\w .,=+\[\]-]*"
_PLAIN_PATH = re.compile(f"{_PLAIN_NAME}(/{_PLAIN_NAME})*")


@dataclass(frozen=True)
class Task:
    configs: dict[int, Values]  # by the trial's number
    names: dict[int, BoardName]
    earlier: dict[int, Files]  # to resume from
    outlines: Outlines
    fingerprint: str
    make_pruner: Callable[[], Pruner] | None

    def __call__(self, *chunks: Chunk) -> tuple[dict[int, Files], Any]:
        """The trials' folders, and the pruner's scores."""
        cache = HeldTableCache(self.outlines, chunks, self.fingerprint)
        pruner = self.make_pruner() if self.make_pruner else None
        with tempfile.TemporaryDirectory(prefix="tercet-") as scratch:
            folders = {number: Path(scratch, str(number)) for number in self.configs}
            for number, files in self.earlier.items():
                unpack(files, folders[number])
            plan = _PartOfPlan("sweep", {}, configs=self.configs, names=self.names)
            sweep = SweepRunner(Path(scratch), plan, cache, StopIfCancelled(), Executor())
            try:
                sweep.train(list(self.configs), pruner)
            except KeyboardInterrupt:  # which would end the whole worker
                return {}, None
            return {number: pack(folder) for number, folder in folders.items()}, pruner and pruner.scores


@dataclass
class _PartOfPlan(SweepPlan):
    configs: dict[int, Values] = field(default_factory=dict)
    names: dict[int, BoardName] = field(default_factory=dict)

    def board_name(self, folder: Path, number: int) -> BoardName:
        return self.names[number]

    def config(self, number: int) -> Config:
        return validate(self.configs[number])


def pack(folder: Path) -> Files:
    with reading(folder):
        files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
        return {name: file.read_bytes() for name, file in files.items() if _PLAIN_PATH.fullmatch(name)}


def unpack(files: Files, folder: Path) -> None:
    """A checkpoint vouches for the logs and a result for everything, so these two come last."""
    if unsafe := [name for name in files if not _PLAIN_PATH.fullmatch(name)]:
        raise StorageError(f"A worker sent a file named {unsafe[0]!r}, which is no plain path inside {folder}.")
    remove_events(folder)  # a resumed trial has new ones, under another name
    for name in sorted(files, key=lambda name: (name == RESULT, name == CHECKPOINT)):
        with writing(folder):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_file(folder / name, files[name])
