"""The files that grow while a run trains: history.csv and the TensorBoard events."""

import csv
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import orjson

from tercet.data_modules.table import Array
from tercet.storage import events
from tercet.storage.folder import HISTORY, reading, writing

COLUMNS = ("train_loss", "valid_loss", "lr")
TAGS = {"train_loss": "loss/train", "valid_loss": "loss/valid", "lr": "lr"}


class Logbook:
    """Appends and keeps no file open, so that a thousand trials can log at once."""

    def __init__(self, folder: Path, position: Sequence[int] = (0, 0, 0)) -> None:
        """Cuts the files back to an earlier `position`, so that a resumed run logs each epoch once.

        If they are shorter than that, they start afresh, and the checkpoint's history fills them again.
        """
        self._history, self._events = files = folder / HISTORY, events_file(folder)
        sizes = [file.stat().st_size if file.exists() else 0 for file in files]
        intact = all(size >= length for size, length in zip(sizes, position[1:], strict=True))
        self.n_epochs, *lengths = position if intact else (0, 0, 0)
        self.is_new = not any(lengths)
        with writing(folder):
            for file, size, length in zip(files, sizes, lengths, strict=True):
                if size > length:
                    os.truncate(file, length)
            if sizes[1]:  # a running TensorBoard has read past the cut, and starts again only on a new name
                self._events = self._events.rename(_new_events_file(folder))
        if self.is_new:
            append(self._history, f"epoch,{','.join(COLUMNS)}\n".encode())
            self.add_events(events.file_header())

    @property
    def position(self) -> tuple[int, int, int]:
        return self.n_epochs, self._history.stat().st_size, self._events.stat().st_size

    def add_epochs(self, columns: Mapping[str, Sequence[float]]) -> None:
        first, n_new = self.n_epochs + 1, len(columns["lr"])
        rows = zip(range(first, first + n_new), *(columns.get(name, [None] * n_new) for name in COLUMNS), strict=True)
        # Rows of numbers are nearly JSON, and orjson prints floats in full ten times faster than Python does.
        lines = orjson.dumps(list(rows))[2:-2].replace(b"],[", b"\n").replace(b"null", b"")
        append(self._history, lines + b"\n")
        tagged = {TAGS.get(name, name.replace("_", "/")): values for name, values in columns.items()}
        self.add_events(events.scalars(first, tagged))
        self.n_epochs += n_new

    def add_events(self, records: bytes) -> None:
        append(self._events, records)


def read_history(folder: Path) -> dict[str, Array]:
    with reading(folder / HISTORY), (folder / HISTORY).open() as file:
        names, *rows = csv.reader(file)
        return {name: np.array([row[place] or "nan" for row in rows], dtype=float) for place, name in enumerate(names)}


def events_file(folder: Path) -> Path:
    return next(folder.glob("events.out.tfevents.*.tercet"), None) or _new_events_file(folder)


def _new_events_file(folder: Path) -> Path:
    return folder / f"events.out.tfevents.{time.time():.6f}.tercet"


def append(file: Path, content: bytes) -> None:
    with writing(file), file.open("ab") as stream:
        stream.write(content)
