"""Saves how far every member of a run has come, and on which inputs, in a form that any backend can continue."""

import hashlib
import json
import math
import shutil
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import safetensors.numpy

from tercet.data_modules.encoding.saved import SavedEncoding
from tercet.data_modules.table import Array
from tercet.errors import StorageError
from tercet.storage.encoding_files import pack_encoding, unpack_encoding
from tercet.storage.folder import FORMAT, check_format, reading, write_file, writing
from tercet.trainers.member import Progress

CHECKPOINT, BEFORE_RESUME = "checkpoint.safetensors", "before-resume"
# A larger encoding gets a file of its own, which is written once and not with every checkpoint.
MAX_INLINE_BYTES = 2**18
_ARRAYS = ("weights", "first_moment", "second_moment", "kept", "averaged")
_NUMBERS = ("steps", "epoch", "best_epoch", "best_score", "first_loss", "ending")
_NUMBERS_OF_STACK = ("slot", "n_slots", "batch_size", "stack_work", "began_alone")
_NUMBERS_OF_PLATEAU = ("rate_factor", "plateau_score", "n_stale_epochs")


@dataclass(frozen=True)
class Rehearsal:
    """What `trainer.max_seconds` allows. It is timed once, so that a resumed run has the same rows."""

    affordable_rows: float = math.inf  # for training, in each fit
    scoring_seconds: float = 0.0  # of each fit
    seconds: float = 0.0  # that it took


@dataclass
class Checkpoint:
    """Each mapping goes by the name of the fit."""

    progress: dict[str, list[Progress]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    encodings: dict[str, SavedEncoding] = field(default_factory=dict)
    input_means: dict[str, Array] = field(default_factory=dict)  # (members, inputs): they show a change of the inputs
    retrained: list[str] = field(default_factory=list)  # the fits that a resume had to start again
    preparation_seconds: dict[str, float] = field(default_factory=dict)
    rehearsal: Rehearsal = Rehearsal()
    format: int = FORMAT  # of the file that it was read from
    _has_discarded: bool = field(default=False, init=False)
    _written: set[Path] = field(default_factory=set, init=False)

    @property
    def is_outdated(self) -> bool:
        """Whether the file that it was read from would be understood differently."""
        return self._has_discarded or self.format != FORMAT

    def n_epochs(self, name: str) -> int:
        return max((state.epoch for state in self.progress.get(name, ())), default=0)

    def discard(self, name: str) -> None:
        """The fit starts again. The next `save` first keeps a copy of the run's files."""
        if self.n_epochs(name):
            self.retrained, self._has_discarded = list(dict.fromkeys([*self.retrained, name])), True
        for by_fit in (self.progress, self.seconds, self.encodings, self.input_means):
            by_fit.pop(name, None)

    def take_over(self, later: "Checkpoint") -> None:
        """In place, because a trial holds on to these mappings."""
        self.progress |= later.progress
        self.seconds |= later.seconds
        self.encodings |= later.encodings

    def save(self, folder: Path) -> None:
        if self._has_discarded:
            _keep_copy(folder)
        write_file(folder / CHECKPOINT, self.to_bytes(folder))
        self.format, self._has_discarded = FORMAT, False

    def to_bytes(self, folder: Path | None = None) -> bytes:
        """With a `folder`, large encodings are written there instead."""
        tensors = {f"{name}/input_means": means for name, means in self.input_means.items()}
        members: dict[str, list[dict[str, object]]] = {}
        for name, states in self.progress.items():
            for k, state in enumerate(states):
                tensors[f"{name}/{k}/state"] = np.array([getattr(state, part) for part in _ARRAYS])
                tensors[f"{name}/{k}/history"] = np.array(list(state.history.values()), dtype=np.float64)
                tensors |= {f"{name}/{k}/optimizer/{key}": array for key, array in state.optimizer_state.items()}
                numbers = {part: getattr(state, part) for part in (*_NUMBERS, *_NUMBERS_OF_STACK, *_NUMBERS_OF_PLATEAU)}
                names = {"history": list(state.history), "optimizer": list(state.optimizer_state)}
                members.setdefault(name, []).append(numbers | names)
        encodings = {name: pack_encoding(encoding) for name, encoding in self.encodings.items()}
        for name, packed in encodings.items():
            if folder is None or len(packed.content) <= MAX_INLINE_BYTES:
                tensors[f"{name}/encoding"] = np.frombuffer(packed.content, np.uint8)
            elif (file := _encoding_file(folder, packed.sha256)) not in self._written:
                write_file(file, packed.content)
                self._written.add(file)
        index = {
            "format": FORMAT,
            "members": members,
            "seconds": self.seconds,
            "encodings": {name: packed.sha256 for name, packed in encodings.items()},
            "retrained": self.retrained,
            "preparation_seconds": self.preparation_seconds,
            "rehearsal": asdict(self.rehearsal),
        }
        tensors["index"] = np.frombuffer(json.dumps(index).encode(), np.uint8)
        return safetensors.numpy.save(tensors | {"sha256": _digest(tensors)})

    @staticmethod
    def load(folder: Path) -> "Checkpoint":
        """An empty one if the run was stopped before its first."""
        if not (folder / CHECKPOINT).exists():
            return Checkpoint()
        with reading(folder / CHECKPOINT):
            return Checkpoint.from_bytes((folder / CHECKPOINT).read_bytes(), folder)

    @staticmethod
    def from_bytes(content: bytes, folder: Path = Path()) -> "Checkpoint":
        tensors = safetensors.numpy.load(content)
        if not np.array_equal(tensors.pop("sha256"), _digest(tensors)):
            raise ValueError("its checksum is wrong. Delete it to train this run again from the start")
        index = json.loads(tensors["index"].tobytes())
        check_format(folder / CHECKPOINT, index["format"])
        checkpoint = Checkpoint({}, index["seconds"], retrained=index.get("retrained", []), format=index["format"])
        checkpoint.preparation_seconds = index.get("preparation_seconds", {})
        checkpoint.rehearsal = Rehearsal(**index.get("rehearsal", {}))
        for name, members in index["members"].items():
            for k, member in enumerate(members):
                history = dict(zip(member.pop("history"), tensors[f"{name}/{k}/history"].tolist(), strict=True))
                arrays = dict(zip(_ARRAYS, tensors[f"{name}/{k}/state"], strict=True))
                keys = member.pop("optimizer", ())
                member["optimizer_state"] = {key: tensors[f"{name}/{k}/optimizer/{key}"] for key in keys}
                checkpoint.progress.setdefault(name, []).append(Progress(**arrays, **member, history=history))
            if f"{name}/input_means" in tensors:
                checkpoint.input_means[name] = tensors[f"{name}/input_means"]
        for name, sha256 in index.get("encodings", {}).items():
            if f"{name}/encoding" in tensors:
                checkpoint.encodings[name] = unpack_encoding(tensors[f"{name}/encoding"].tobytes(), sha256)
            else:
                checkpoint.encodings[name] = _read_encoding(folder, sha256)
        return checkpoint


def _encoding_file(folder: Path, sha256: str) -> Path:
    """Named after its content, so that writing one never spoils the checkpoint that is on the disk."""
    return folder / f"encoding-{sha256[:12]}.safetensors"


def _read_encoding(folder: Path, sha256: str) -> SavedEncoding:
    try:
        with reading(file := _encoding_file(folder, sha256)):
            return unpack_encoding(file.read_bytes(), sha256)
    except StorageError as error:
        raise StorageError(f"{error} Delete {CHECKPOINT} to train this run again from the start.") from error


def _keep_copy(folder: Path) -> None:
    """Without the events, which TensorBoard would show as a second run, and a trial's subfolder for them."""
    names = (BEFORE_RESUME + f"-{number}" * (number > 1) for number in count(1))
    with writing(folder):
        copy = folder / next(name for name in names if not (folder / name).exists())
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".*", "events.*", "*=*", f"{BEFORE_RESUME}*"))


def _digest(tensors: dict[str, Array]) -> Array:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].ravel().data)
    return np.frombuffer(digest.digest(), np.uint8)
