"""The files that grow while a run trains: history.csv and the TensorBoard events."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tercet.errors import StorageError
from tercet.runs import events
from tercet.runs.folder import HISTORY, writing

COLUMNS = ("train_loss", "valid_loss", "lr")
TAGS = {"train_loss": "loss/train", "valid_loss": "loss/valid", "lr": "lr"}


class Logbook:
    """Appends and keeps no file open, so that a thousand trials can log at once."""

    def __init__(self, folder: Path, position: Sequence[int] = (0, 0, 0)) -> None:
        """Cuts the files back to an earlier `position`, so that a resumed run logs each epoch once."""
        self.n_epochs, *lengths = position
        self._history, self._events = folder / HISTORY, events_file(folder)
        for file, length in zip((self._history, self._events), lengths, strict=True):
            if length > (size := file.stat().st_size if file.exists() else 0):
                raise StorageError(f"{file} is damaged: it is shorter than at the last checkpoint.")
            if size > length:
                with writing(file):
                    os.truncate(file, length)
        if not any(lengths):
            append(self._history, f"epoch,{','.join(COLUMNS)}\n".encode())
            self.add_events(events.file_header())

    @property
    def position(self) -> tuple[int, int, int]:
        return self.n_epochs, self._history.stat().st_size, self._events.stat().st_size

    def add_epochs(self, columns: Mapping[str, Sequence[float]]) -> None:
        first, n_new = self.n_epochs + 1, len(columns["lr"])
        cells = [_texts(columns[name]) if name in columns else [""] * n_new for name in COLUMNS]
        lines = map(",".join, zip(map(str, range(first, first + n_new)), *cells, strict=True))
        append(self._history, ("\n".join(lines) + "\n").encode())
        tagged = {TAGS.get(name, name.replace("_", "/")): values for name, values in columns.items()}
        self.add_events(events.scalars(first, tagged))
        self.n_epochs += n_new

    def add_events(self, records: bytes) -> None:
        append(self._events, records)


def events_file(folder: Path) -> Path:
    return min(folder.glob("events.out.tfevents.*"), default=folder / f"events.out.tfevents.{int(time.time())}.tercet")


def append(file: Path, content: bytes) -> None:
    with writing(file), file.open("ab") as stream:
        stream.write(content)


def _texts(values: Sequence[float]) -> list[str]:
    """A rate is mostly constant, and printing a float is the slow part of an epoch."""
    return [repr(values[0])] * len(values) if values.count(values[0]) == len(values) else list(map(repr, values))
