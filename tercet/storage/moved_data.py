"""Finds a run's data files after the project that holds both was moved or renamed."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any

from tercet.data_modules.reading import files_of
from tercet.data_modules.sources import fingerprint
from tercet.errors import TercetError
from tercet.storage.folder import read_result

DATA_PATHS = ("data.path", "data.test_path")


def moved_paths(saved: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """New values for the data paths of a saved config that lead nowhere. The files must be the ones that it read."""
    paths = {key: path for key in DATA_PATHS if isinstance(path := saved.get(key), str)}
    lost = [key for key, path in paths.items() if not _exists(path)]
    expected = _saved_fingerprint(folder) if lost else ""
    for found in product(*(_places(paths[key], folder) for key in lost)) if lost else ():
        moved = dict(zip(lost, found, strict=True))
        if not expected or expected.startswith(fingerprint((paths | moved).values())):
            return moved
    return {}


def _places(path: str, folder: Path) -> Iterator[str]:
    """Each ending of the path, longest first, under the folders that hold the run, nearest first."""
    parts = PureWindowsPath(path).parts  # it splits at both kinds of slash, so the run may come from any system
    for start, parent in product(range(1, len(parts)), folder.resolve().parents):
        if _exists(place := str(parent.joinpath(*parts[start:]))):
            yield place


def _exists(path: str) -> bool:
    with suppress(TercetError):
        return bool(files_of(path))
    return False


def _saved_fingerprint(folder: Path) -> str:
    """The run's own, or that of a sweep's first trial. Empty if it had not begun."""
    for run in (folder, folder / "0"):
        with suppress(TercetError, KeyError):
            return str(read_result(run)["fingerprint"])
    return ""
