"""Names that say what a run is: of its folder, and in TensorBoard."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from tercet.config.settings import Config
from tercet.config.text import setting_text
from tercet.storage.listing import DATED_NAME, table_name
from tercet.storage.logbook import events_file

MAX_PART = 24  # characters of a table's or a target's name in a folder's
MAX_VALUE = 40
MAX_LABEL_BYTES = 160


@dataclass(frozen=True)
class BoardName:
    row: str  # in HParams, which shows only its first twenty characters or so
    subfolder: str  # for the events, because TensorBoard names a run after the path to them


def run_name(*configs: Config) -> str:
    """The experiment, or the table and the target; then the model and a backend other than NumPy.

    Of several configs, only the parts that they share.
    """
    first, *others = map(_name_parts, configs)
    return "-".join(part for part in first if all(part in parts for parts in others)) or "mixed"


def board_name(folder: Path, label: str = "") -> BoardName:
    """With a `label` of its varied settings, the folder is a trial's."""
    title = DATED_NAME.sub(r"\2:\3:\4 \5", (folder.absolute().parent if label else folder.absolute()).name)
    return BoardName(f"#{folder.name} {label} · {title}" if label else title, label)


def saved_board_name(folder: Path) -> BoardName:
    """The name that a run or a trial already has."""
    file = events_file(folder)
    return board_name(folder, file.parent.name if file and file.parent != folder else "")


def trial_label(point: Mapping[str, Any]) -> str:
    """Such as `lr=0.01 hidden=[64,64]`, in characters that every file system takes."""
    pairs = []
    for key, value in zip(_short_keys(list(point)), point.values(), strict=True):
        text = PurePath(value).name if key.endswith("path") and value else setting_text(value)
        pairs.append(re.sub(r"[^\w.,=+\[\]-]+", "_", f"{key}={text[:MAX_VALUE]}"))
    return " ".join(pairs).encode()[:MAX_LABEL_BYTES].decode(errors="ignore").rstrip(". ")


def _short_keys(keys: Sequence[str]) -> list[str]:
    """Without their sections, where that leaves them clear."""
    ends = [key.rpartition(".")[2] for key in keys]
    counts = Counter(ends)
    return [end if counts[end] == 1 and end != "name" else key for key, end in zip(keys, ends, strict=True)]


def _name_parts(config: Config) -> list[str]:
    settings = config.settings
    table = table_name(config.values).partition(".")[0].strip("*?") or settings.data.name
    subject = [config.experiment] if config.experiment else [table, settings.data.target]
    backend = [settings.backend.name] * (settings.backend.name != "numpy")
    return [part[:MAX_PART] for part in (*subject, settings.model.name, *backend) if part]
