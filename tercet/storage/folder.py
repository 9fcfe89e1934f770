"""A run's folder: claiming it, and reading and writing its files safely."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import orjson
import yaml
from safetensors import SafetensorError

from tercet.errors import StorageError
from tercet.machine import replace_file

FORMAT = 2
CONFIG, RESULT, MODEL, PLAN = "config.yaml", "result.json", "model", "sweep.json"
HISTORY, PREDICTIONS, TRIALS = "history.csv", "predictions.csv", "trials.csv"
TIMELINE = "timeline.json"
REPORT, LOCK, CHECKSUM = "report.html", ".lock", "sha256"
_DECODING_ERRORS = (ValueError, RecursionError, SafetensorError, yaml.YAMLError)
# A wrong value in a file causes these, but so does a mistake in the code that reads it.
_WRONG_VALUE_ERRORS = (LookupError, TypeError, AttributeError, OverflowError)


def exists(path: Path) -> bool:
    """Raises for a folder that the user may not enter, where `Path.exists` says False from Python 3.14."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return bool(path.stat())
    return False


def check_free(out: str | None) -> None:
    """Before any work, so that a mistake costs no time."""
    if out is None:
        return
    with writing(path := Path(out).expanduser()):
        if exists(path) and (path.is_file() or any(file.name != LOCK for file in path.iterdir())):
            raise StorageError(f"out={out} already holds files, and is never overwritten. Choose another folder.")


@contextmanager
def claim(out: str | None, name: str) -> Iterator[Path]:
    """A new folder, locked while it is in use."""
    with writing(Path(out or "runs")):
        if out is None:
            plain_name = re.sub(r"[^\w.-]+", "-", name)
            folder = _new_folder(f"{time.strftime('%Y-%m-%d_%H-%M-%S')}-{plain_name}")
        else:
            check_free(out)
            folder = Path(out).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        check_free(out)
        yield folder


def _new_folder(stem: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        folder = Path("runs", stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            continue
    raise AssertionError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lifts the lock when the process ends, however it ends."""
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    with writing(folder):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise StorageError(f"{folder} is in use by a run that is still going.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """For code that makes sense of a saved file. An error in it is blamed on the file, unless its checksum holds."""
    try:
        yield
    except FileNotFoundError:
        raise StorageError(f"{path} does not exist.") from None
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (*_DECODING_ERRORS, *_WRONG_VALUE_ERRORS) as error:
        if is_as_written(path):
            raise
        reason = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        doubt = "" if isinstance(error, _DECODING_ERRORS) else " If nothing has changed it, this is a bug in tercet."
        raise StorageError(f"{path} is damaged: {reason}.{doubt}") from error


def write_file(path: Path, content: str | bytes) -> None:
    """A reader, or a kill, meets the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            partial.write_bytes(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
            replace_file(partial, path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def to_json(value: Any) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode() + "\n"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """With a checksum, by which `is_as_written` tells a damaged file from a bug."""
    plain = orjson.loads(to_json(content))
    write_file(path, to_json(plain | {CHECKSUM: _checksum(plain)}))


def is_as_written(path: Path) -> bool:
    """Whether this is a file of `write_json` whose values nothing has changed."""
    with suppress(OSError, ValueError):
        content = orjson.loads(path.read_bytes()) if path.suffix == ".json" else None
        return isinstance(content, dict) and content.get(CHECKSUM) == _checksum(content)
    return False


def _checksum(content: Mapping[str, Any]) -> str:
    """It leaves out the times, so that two runs with one result have one checksum."""
    values = {key: value for key, value in content.items() if key not in ("format", "seconds", CHECKSUM)}
    return hashlib.sha256(to_json(values).encode()).hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    """A file that states its format."""
    with reading(path):
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        check_format(path, content["format"])
    content.pop(CHECKSUM, None)
    return content


def check_format(path: Path, number: Any) -> None:
    if number not in range(1, FORMAT + 1):
        raise StorageError(f"{path} has format {number!r}, and this tercet reads up to {FORMAT}. Upgrade it.")


def read_result(folder: Path) -> dict[str, Any]:
    with reading(folder / RESULT):
        if not exists(folder / RESULT):
            if (folder / PLAN).is_file():
                raise StorageError(f"{folder} has lost its {RESULT}. To write it again: tercet resume {folder}")
            raise StorageError(f"{folder} is not the folder of a run: it has no {RESULT}.")
        result = read_json(folder / RESULT)
        if not {"status", "kind"} <= result.keys():
            raise ValueError("it has no status or no kind")
    return result
