"""Saves how far every member of a run has come, in a form that any backend can continue."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from tercet.data_modules.table import Array
from tercet.storage.folder import FORMAT, reading, write_file
from tercet.trainers.member import Progress

CHECKPOINT = "checkpoint.safetensors"
_ARRAYS = ("weights", "first_moment", "second_moment", "kept", "averaged")
_NUMBERS = ("steps", "epoch", "best_epoch", "best_score", "first_loss", "ending", "slot", "n_slots", "batch_size")


@dataclass
class Checkpoint:
    progress: dict[str, list[Progress]] = field(default_factory=dict)  # by the name of the fit
    seconds: dict[str, float] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        tensors: dict[str, Array] = {}
        members: dict[str, list[dict[str, object]]] = {}
        for name, states in self.progress.items():
            for k, state in enumerate(states):
                tensors[f"{name}/{k}/state"] = np.array([getattr(state, part) for part in _ARRAYS])
                tensors[f"{name}/{k}/history"] = np.array(list(state.history.values()), dtype=np.float64)
                numbers = {part: getattr(state, part) for part in _NUMBERS}
                members.setdefault(name, []).append(numbers | {"history": list(state.history)})
        index = {"format": FORMAT, "members": members, "seconds": self.seconds}
        tensors["index"] = np.frombuffer(json.dumps(index).encode(), np.uint8)
        write_file(folder / CHECKPOINT, safetensors.numpy.save(tensors | {"sha256": _digest(tensors)}))

    @staticmethod
    def load(folder: Path) -> "Checkpoint":
        """An empty one if the run was stopped before its first."""
        if not (folder / CHECKPOINT).exists():
            return Checkpoint()
        with reading(folder / CHECKPOINT):
            tensors = safetensors.numpy.load((folder / CHECKPOINT).read_bytes())
            if not np.array_equal(tensors.pop("sha256"), _digest(tensors)):
                raise ValueError("its checksum is wrong. Delete it to train this run again from the start")
            index = json.loads(tensors["index"].tobytes())
            checkpoint = Checkpoint({}, index["seconds"])
            for name, members in index["members"].items():
                for k, member in enumerate(members):
                    history = dict(zip(member.pop("history"), tensors[f"{name}/{k}/history"].tolist(), strict=True))
                    arrays = dict(zip(_ARRAYS, tensors[f"{name}/{k}/state"], strict=True))
                    checkpoint.progress.setdefault(name, []).append(Progress(**arrays, **member, history=history))
        return checkpoint


def _digest(tensors: dict[str, Array]) -> Array:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].ravel().data)
    return np.frombuffer(digest.digest(), np.uint8)
