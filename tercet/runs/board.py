"""What a run tells TensorBoard at its start and at its end.

HParams shows five settings and five metrics. It takes the settings that differ between the runs, and the metrics,
in the order of their names, and its parallel coordinates leave out a run that lacks one of the ten. So every run logs
the same names, and they are spelt to sort in the order of their use.
"""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from tercet.config.settings import Config
from tercet.config.text import setting_text
from tercet.config.validation import known_keys
from tercet.data_modules.dataset import PARTS, Dataset
from tercet.data_modules.table import Array
from tercet.runs.names import BoardName
from tercet.runs.trial import Trial
from tercet.storage import events
from tercet.storage.listing import table_name
from tercet.storage.result_scores import has_folds, validation_scores
from tercet.trainers.metrics import probabilities

# "loss+" sorts before "loss" in HParams, and after it in the tabs of curves, which so still open on the loss.
RANKING_SCORE, RANK = "loss+/1 ranking score", "loss+/2 valid rank"
EPOCHS, SECONDS = "loss+/3 epochs", "loss+/4 seconds"
OFTEN_VARIED_NUMBERS = (
    *("model.dropout", "model.l1", "model.l2", "optimizer.lr", "optimizer.weight_decay"),
    *("seed", "trainer.batch_size", "trainer.epochs"),
)
SORTS_LAST = "· "  # before the name of every other setting
MAX_CURVE_CLASSES = 30
_NOT_HYPERPARAMETERS = (
    "tune.",
    "out",
    "report",
    "cluster",
    "data.description",
    "trainer.max_memory",
    "trainer.print_every",
)


def opening_events(name: BoardName, config: Config, config_text: str, auto: Mapping[str, Any]) -> bytes:
    """The config as text, and the run's row in HParams, with what each `auto` became."""
    values = {**config.values, **auto}
    settings: dict[str, float | str] = {"table": table_name(values)}
    for key in dict.fromkeys([*known_keys(), *config.values]):
        value = values.get(key)
        if key in OFTEN_VARIED_NUMBERS:
            settings[key] = _as_number(value)
        elif not key.startswith(_NOT_HYPERPARAMETERS):
            column = key if key == "model.hidden" else SORTS_LAST + key
            settings[column] = value if isinstance(value, float) or type(value) is int else setting_text(value)
    # TensorBoard averages the rows of one name, so each gets a random ending.
    return events.text("config", config_text) + events.session_start(f"{name.row} · {secrets.token_hex(3)}", settings)


def score_events(result: Mapping[str, Any], trial: Trial, is_trial: bool) -> bytes:
    """The scores of the saved model. A trial's rank comes when its sweep ends."""
    parts = {**result["metrics"], "out_of_fold": result.get("out_of_fold", {})}
    if has_folds(result):
        parts |= {"folds": result["cross_validation"]["mean"], "folds_sd": result["cross_validation"]["sd"]}
    ranked = validation_scores(result) or parts["out_of_fold"] or parts["test"] or parts["train"]
    monitor, seconds = trial.config.settings.trainer.monitor, sum(trial.checkpoint.seconds.values())
    scores = {RANKING_SCORE: ranked[monitor], EPOCHS: result["epochs"], SECONDS: seconds}
    scores |= {} if is_trial else {RANK: 1}
    scores |= {f"score/{part}_{name}": parts[part][name] for part in parts for name in parts[part] if name != "sse"}
    return events.scalars(result["epochs"], {tag: [score] for tag, score in scores.items()})


def precision_recall_events(result: Mapping[str, Any], dataset: Dataset, outputs: Array) -> bytes:
    """A curve for the positive class, or else for each class against the rest, on the rows that judge the run."""
    if not (classes := dataset.target.classes):
        return b""
    part = result["baseline"]["part"]
    rows = dataset.rows(PARTS[part])
    actual, predicted = dataset.y[rows].astype(np.intp), probabilities(outputs[rows])
    weight = None if dataset.weight is None else dataset.weight[rows]
    present, counts = np.unique(actual, return_counts=True)
    if dataset.target.is_binary:
        present, counts = np.array([dataset.target.positive]), np.array([1])
    note = f"This class against the rest, on the {part} rows."
    if len(present) > MAX_CURVE_CLASSES:
        note += f" Only the {MAX_CURVE_CLASSES} most common classes have a curve."
    return b"".join(
        events.precision_recall(
            f"{dataset.target.column}/{classes[index]}",
            result["epochs"],
            note,
            actual == index,
            predicted[:, index],
            weight,
        )
        for index in present[np.argsort(-counts, kind="stable")[:MAX_CURVE_CLASSES]]
    )


def _as_number(value: Any) -> float:
    """One text would turn a column into categories. An ensemble's rates give their mean, and an unused setting 0."""
    return 0.0 if value is None or isinstance(value, str) else float(np.mean(value))
