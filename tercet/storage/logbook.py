"""The files that grow while a run trains: history.csv and the TensorBoard events."""

import csv
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import orjson

from tercet.data_modules.table import Array
from tercet.storage import events
from tercet.storage.folder import HISTORY, reading, writing

EVENTS = "events.out.tfevents.*.tercet"
COLUMNS = ("train_loss", "valid_loss", "lr")
TAGS = {"train_loss": "loss/train", "valid_loss": "loss/valid", "lr": "lr"}
# A curve that ends this near the saved model's loss needs no further point.
SAME_LOSS = 1e-3


class Logbook:
    """Appends and keeps no file open, so that a thousand trials can log at once."""

    def __init__(self, folder: Path, subfolder: str, opening: bytes, resumed_epoch: int) -> None:
        """Starts both files afresh, the events with the `opening` records and in the `subfolder`.

        TensorBoard keeps the first settings that it meets, so a resumed run cannot append to its old events. Its
        checkpoint gives the epochs again, and only the histograms before `resumed_epoch` are carried over.
        """
        self.n_epochs = 0
        self._last_epoch: dict[str, float] = {}
        self._history = folder / HISTORY
        # The name is new, because a running TensorBoard never reads a file from its start again.
        self._events = folder / subfolder / EVENTS.replace("*", f"{time.time():.6f}")
        with writing(folder):
            histograms = b""
            if earlier := events_file(folder):
                histograms = events.histograms_before(resumed_epoch, earlier.read_bytes())
                remove_events(folder)
            self._events.parent.mkdir(exist_ok=True)
        self._write_header(COLUMNS)
        self.add_events(events.file_header() + opening + histograms)

    def add_epochs(self, columns: Mapping[str, Sequence[float]]) -> None:
        first, n_new = self.n_epochs + 1, len(columns["lr"])
        names = list(dict.fromkeys([*COLUMNS, *columns]))
        if first == 1 and len(names) > len(COLUMNS):
            self._write_header(names)
        rows = zip(range(first, first + n_new), *(columns.get(name, [None] * n_new) for name in names), strict=True)
        # Rows of numbers are nearly JSON, and orjson prints floats in full ten times faster than Python does.
        lines = orjson.dumps(list(rows))[2:-2].replace(b"],[", b"\n").replace(b"null", b"")
        append(self._history, lines + b"\n")
        self.add_events(events.scalars(first, {_tag(name): values for name, values in columns.items()}))
        self.n_epochs += n_new
        self._last_epoch = {name: values[-1] for name, values in columns.items()}

    def end_curves(self, saved: Mapping[str, float]) -> None:
        """TensorBoard cannot mark a point, so a curve that ends elsewhere goes one step on, to the saved model's score.

        A model that was solved without epochs gets its training loss as a single point.
        """
        ends = self._last_epoch or {"train_loss": np.inf}
        points = {
            _tag(name): [score]
            for name, score in saved.items()
            if name in ends and abs(ends[name] - score) > SAME_LOSS * abs(score)
        }
        self.add_events(events.scalars(self.n_epochs + 1, points))

    def add_events(self, records: bytes) -> None:
        append(self._events, records)

    def _write_header(self, names: Sequence[str]) -> None:
        with writing(self._history):
            self._history.write_text(f"epoch,{','.join(names)}\n", encoding="utf-8", newline="")


def read_history(folder: Path) -> dict[str, Array]:
    with reading(folder / HISTORY), (folder / HISTORY).open(encoding="utf-8") as file:
        names, *rows = csv.reader(file)
        if not {"epoch", *COLUMNS} <= set(names):
            raise ValueError("its header is wrong")
        return {name: np.array([row[place] or "nan" for row in rows], dtype=float) for place, name in enumerate(names)}


def events_file(folder: Path) -> Path | None:
    """A single run has it in its folder, and a trial in a subfolder that is named after its varied settings."""
    return next(chain(folder.glob(EVENTS), folder.glob(f"*=*/{EVENTS}")), None)


def remove_events(folder: Path) -> None:
    """With the report's pictures, which would show an earlier model."""
    if earlier := events_file(folder):
        with writing(folder):
            for file in list(earlier.parent.glob(f"{EVENTS}*")):
                file.unlink()


def append(file: Path, content: bytes) -> None:
    with writing(file), file.open("ab") as stream:
        stream.write(content)


def _tag(column: str) -> str:
    return TAGS.get(column, column.replace("_", "/", 1))
