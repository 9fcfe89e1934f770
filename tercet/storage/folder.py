"""A run's folder: claiming it, and reading and writing its files safely."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import orjson
import yaml
from safetensors import SafetensorError

from tercet.errors import StorageError

FORMAT = 1
CONFIG, RESULT, MODEL, PLAN = "config.yaml", "result.json", "model", "sweep.json"
HISTORY, PREDICTIONS, TRIALS = "history.csv", "predictions.csv", "trials.csv"


def check_free(out: str | None) -> None:
    """Before any work, so that a mistake costs no time."""
    if out is None:
        return
    with writing(path := Path(out).expanduser()):
        if path.exists() and (path.is_file() or any(path.iterdir())):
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
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StorageError(f"{folder} is in use by a run that is still going.") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of a saved file means that it is damaged."""
    try:
        yield
    except FileNotFoundError:
        raise StorageError(f"{path} does not exist.") from None
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except KeyError as error:
        raise StorageError(f"{path} is damaged: it has no {error}.") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
        SafetensorError,
        yaml.YAMLError,
    ) as error:
        raise StorageError(f"{path} is damaged: {' '.join(str(error).split())}.") from error


def write_file(path: Path, content: str | bytes) -> None:
    """A reader, or a kill, meets the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            partial.write_bytes(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def to_json(value: Any) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode() + "\n"


def read_json(path: Path) -> dict[str, Any]:
    """A file that states its format."""
    with reading(path):
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        if content["format"] != FORMAT:
            raise StorageError(f"{path} has format {content['format']!r}, and this tercet reads {FORMAT}. Upgrade it.")
    return content


def read_result(folder: Path) -> dict[str, Any]:
    with reading(folder / RESULT):
        if not (folder / RESULT).is_file():
            if (folder / PLAN).is_file():
                raise StorageError(f"{folder} has lost its {RESULT}. To write it again: tercet resume {folder}")
            raise StorageError(f"{folder} is not the folder of a run: it has no {RESULT}.")
        result = read_json(folder / RESULT)
        result["status"], result["kind"]
    return result
