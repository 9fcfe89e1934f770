"""The list of runs as a table."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tercet.config.text import setting_text
from tercet.storage.listing import Entry
from tercet.terminal.text import counted, table

HEADER = ("when", "table", "target", "model", "backend", "status", "metric", "score", "baseline", "folder", "settings")


def describe_runs(entries: Sequence[Entry], root: Path) -> str:
    rows = [[*_cells(entry.facts, root), remark] for entry, remark in zip(entries, _remarks(entries), strict=True)]
    return table(HEADER, rows, left=(*range(7), 9, 10), digits=4, whole=(9, 10))


def _cells(facts: dict[str, Any], root: Path) -> list[Any]:
    trials = "" if facts["trials"] is None else f", {counted(facts['trials'], 'trial')}"
    cells = facts | {
        "status": facts["status"] + trials,
        "metric": facts["metric"] and f"{facts['part']} {facts['metric']}",
        "folder": facts["folder"].removeprefix(f"{root}{os.sep}"),
    }
    return [cells[name] for name in HEADER[:-1]]


def _remarks(entries: Sequence[Entry]) -> Iterator[str]:
    """Each run's error, and the settings that set it apart: those that at most half of its peers have.

    Peers have the same table for a setting of the data, and else the same model, because each brings many defaults.
    A run without any is compared with the defaults of its model.
    """
    n_runs: Counter[tuple[str, str]] = Counter()
    n_alike: Counter[tuple[tuple[str, str], str]] = Counter()
    rows = []
    for entry in entries:
        peers = {name: (name, entry.facts[name]) for name in ("table", "model")}
        row = [
            (peers["table" if key.startswith("data.") else "model"], f"{key}={setting_text(value)}")
            for key, value in entry.settings.items()
        ]
        n_runs.update(peers.values() if row else ())
        n_alike.update(row)
        rows.append(row)

    def is_unusual(group: tuple[str, str], text: str, model: str) -> bool:
        return 2 * n_alike[group, text] <= n_runs[group] if n_runs[group] > 1 else text not in _defaults(model)

    for entry, row in zip(entries, rows, strict=True):
        unusual = [text for group, text in row if is_unusual(group, text, entry.facts["model"])]
        yield " ".join(unusual + [f"({entry.facts['error']})"] * bool(entry.facts["error"]))


@cache
def _defaults(model: str) -> set[str]:
    """A model of the user's own has those of `mlp`."""
    from tercet.config.compose import built_in_groups  # Hydra is slow to import

    values = built_in_groups().compose({"model": model if model in ("linear", "ensemble") else "mlp"})[1]
    return {f"{key}={setting_text(value)}" for key, value in values.items()}
