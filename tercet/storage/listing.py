"""Lists the runs, sweeps, searches and comparisons in a folder."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tercet.config.settings import Values
from tercet.config.text import resolved
from tercet.errors import ConfigError, StorageError, TercetError, suggest
from tercet.storage.config_sections import config_by_sections
from tercet.storage.folder import CONFIG, HISTORY, PLAN, RESULT, locked, read_result, reading
from tercet.storage.result_scores import headline_metric

COLUMNS = (
    *("folder", "when", "kind", "table", "target", "model", "backend", "status"),
    *("part", "metric", "score", "baseline", "trials", "error"),
)
DATED_NAME = re.compile(r"(\d{4}-\d\d-\d\d)_(\d\d)-(\d\d)-(\d\d)-(.*)")
# These have a column, or do not bear on the result.
_UNLISTED_KEYS = (
    *("data.name", "data.description", "data.target", "model.name", "backend.name"),
    *("report", "trainer.max_memory", "trainer.print_every", "tune.space"),
)


@dataclass
class Entry:
    facts: dict[str, Any]  # by the names in COLUMNS
    settings: Values = field(default_factory=dict)

    def as_row(self) -> dict[str, Any]:
        return self.facts | self.settings


def list_folder(folder: Path, sort: str = "when") -> list[Entry]:
    """What lies at any depth in the folder, or a sweep's trials, each with only the settings that differ among them."""
    with reading(folder):
        names = set(os.listdir(folder))  # noqa: PTH208
        paths = [folder] if HISTORY in names and _is_run(names) else list(_run_folders(folder))
    entries = _sorted([_entry(path) for path in paths or [folder] * _is_run(names)], sort)
    keys = _differing_keys([entry for entry in entries if entry.settings])
    return [
        Entry(entry.facts, {key: entry.settings[key] for key in keys if key in entry.settings}) for entry in entries
    ]


def table_name(config: Mapping[str, Any]) -> str:
    return str(Path(config["data.path"]).name if config["data.path"] else config["data.name"])


def _is_run(file_names: set[str]) -> bool:
    """Also one that has lost a file."""
    return RESULT in file_names or PLAN in file_names or {CONFIG, HISTORY} <= file_names


def _run_folders(root: Path) -> Iterator[Path]:
    """A link is listed if it leads to a run, but not searched, because links can go in a circle."""
    for name in sorted(os.listdir(root), key=lambda name: (name.isdigit() and len(name), name)):  # noqa: PTH208
        path = root / name
        try:
            inside = set() if name.startswith(".") else set(os.listdir(path))  # noqa: PTH208
        except OSError:  # a file, or a folder that the user may not read
            continue
        if _is_run(inside):
            yield path
        elif inside and not path.is_symlink():
            yield from _run_folders(path)


def _entry(folder: Path) -> Entry:
    entry = Entry(dict.fromkeys(COLUMNS) | {"folder": str(folder).encode(errors="backslashreplace").decode()})
    try:
        with reading(folder):
            entry.facts["when"] = _started(folder)
        _read_into(entry, folder)
    except TercetError as error:
        entry.facts |= {"status": "damaged", "error": str(error)}
    return entry


def _read_into(entry: Entry, folder: Path) -> None:
    """A sweep is described by its best trial, and a comparison by its first run."""
    _take_config(entry, folder)
    result = read_result(folder)
    with reading(folder / RESULT):
        entry.facts |= {key: str(result[key]) for key in ("kind", "status", "error") if key in result}
        # It is read again, because the run may have ended in between.
        if result["status"] == "running" and not _is_in_use(folder) and read_result(folder)["status"] == "running":
            entry.facts["status"] = "killed"
        if "trials" in result:
            entry.facts["trials"] = len(result["trials"])
            entry.settings |= {key: "varied" for key in result["keys"] if key in entry.settings}
            if result["best"]:
                _take_config(entry, folder := folder / str(int(result["best"]["trial"])))
                result = read_result(folder)
        elif "backends" in result:
            entry.facts["backend"] = ",".join(result["backends"])
            if finished := [name for name, row in result["backends"].items() if row["status"] == "finished"]:
                result = read_result(folder := folder / finished[0])
    with reading(folder / RESULT):
        entry.facts["target"] = str(result.get("target") or entry.facts["target"])
        if "baseline" in result:
            part, metric = str(result["baseline"]["part"]), headline_metric(result)
            scores = {"score": result["metrics"][part][metric], "baseline": result["baseline"]["metrics"][metric]}
            entry.facts |= {"part": part, "metric": metric}
            entry.facts |= {name: float(score) for name, score in scores.items() if score is not None}


def _take_config(entry: Entry, folder: Path) -> None:
    config = resolved(config_by_sections(folder))
    with reading(folder / CONFIG):
        entry.facts |= {"table": table_name(config), "target": str(config["data.target"])}
        entry.facts |= {"model": str(config["model.name"]), "backend": str(config["backend.name"])}
    entry.settings = config


def _started(folder: Path) -> str:
    """The time in the folder's name, or else that at which its config was last written."""
    if dated := DATED_NAME.fullmatch(folder.name):
        return dated.expand(r"\1 \2:\3:\4")
    written = (folder / CONFIG if (folder / CONFIG).exists() else folder).stat().st_mtime
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(written))


def _is_in_use(folder: Path) -> bool:
    """A trial is also in use while its sweep is."""
    try:
        with locked(folder):
            return (folder.parent / PLAN).exists() and _is_in_use(folder.parent)
    except StorageError:
        return True


def _differing_keys(entries: Sequence[Entry]) -> list[str]:
    """Those with the most values come first."""
    configs = [entry.settings for entry in entries]
    keys = dict.fromkeys(key for config in configs for key in config)
    columns = ((key, [config.get(key) for config in configs]) for key in keys if key not in _UNLISTED_KEYS)
    counts = {key: len(set(map(repr, values))) for key, values in columns if values.count(values[0]) < len(values)}
    if counts.get("data.path", 0) <= len({entry.facts["table"] for entry in entries}):
        counts.pop("data.path", None)  # the tables' names tell them apart
    return sorted(counts, key=lambda key: -counts[key])


def _sorted(entries: list[Entry], key: str) -> list[Entry]:
    """Numbers before text, and missing values last. Scores go by their metric, and then from the best."""
    known = dict.fromkeys([*COLUMNS, *(name for entry in entries for name in entry.settings)])
    if entries and key not in known:
        meant = [name for name in known if name.endswith(f".{key}")] or known
        raise ConfigError(f"Runs cannot be sorted by {key!r}. {suggest(key, meant)}")

    def order(entry: Entry) -> tuple[Any, ...]:
        value = entry.facts[key] if key in COLUMNS else entry.settings.get(key)
        if key == "score" and value is not None:
            return 0, entry.facts["metric"], -value if entry.facts["metric"] == "accuracy" else value
        return (2,) if value is None else (0, value) if isinstance(value, int | float) else (1, str(value))

    return sorted(entries, key=order)
