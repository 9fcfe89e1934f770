"""One config on every installed backend, each in its own process, because the frameworks do not share one well."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tercet.config.settings import Config
from tercet.config.text import as_override, escaped
from tercet.data_modules.table import Array
from tercet.runs.names import run_name
from tercet.runs.table_cache import TableCache
from tercet.storage.config_file import write_config
from tercet.storage.folder import FORMAT, RESULT, check_free, claim, read_result, write_json
from tercet.storage.logbook import read_history
from tercet.trainers import backends

# Losses below this share of the first one are rounding error.
ROUNDING = 1e-12


def compare_backends(config: Config, config_folders: Sequence[str], announce: Callable[[str], None]) -> Path:
    check_free(config.settings.out)
    TableCache().dataset(config)  # a mistake in the data is refused before a folder is made
    with claim(config.settings.out, f"{run_name(config)}-compare") as folder:
        write_config(config, folder)
        rows = {}
        for name in backends.installed():
            announce(name)
            rows[name] = _run_on(name, folder, config_folders)
        curves = {name: read_history(folder / name)["train_loss"] for name, row in rows.items() if row.get("epochs")}
        for name, curve in curves.items():
            rows[name]["largest_difference"] = max(_difference(curve, other) for other in curves.values())
        statuses = {row["status"] for row in rows.values()}
        status = next(status for status in ("diverged", "finished", "failed") if status in statuses)
        write_json(folder / RESULT, {"format": FORMAT, "kind": "compare", "status": status, "backends": rows})
    return folder


def _run_on(backend: str, folder: Path, config_folders: Sequence[str]) -> dict[str, Any]:
    out = as_override("out", escaped(str(folder / backend)))
    command = [
        sys.executable,
        "-P",
        "-m",
        "tercet",
        "train",
        "--from",
        str(folder),
        f"backend={backend}",
        "report=false",
        out,
    ]
    command += [f"--config-dir={config_folder}" for config_folder in config_folders]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if process.returncode not in (0, 3):
        error = process.stderr.strip().rpartition("\n")[2].removeprefix("tercet: ")
        return {"status": "failed", "error": error or f"The process ended with status {process.returncode}."}
    result = read_result(folder / backend)
    losses = {f"{part}_loss": metrics["loss"] for part, metrics in result["metrics"].items() if metrics}
    row = {key: result[key] for key in ("status", "device", "epochs", "error") if key in result}
    return row | losses | {"seconds": result["seconds"]["train"]}


def _difference(one: Array, other: Array) -> float:
    """The largest relative difference between two curves, over the epochs that both have."""
    one, other = one[: len(other)], other[: len(one)]
    with np.errstate(all="ignore"):
        return float(np.max(np.abs(one - other) / np.maximum(np.maximum(one, other), ROUNDING * one[0] or 1e-300)))
