"""Ranks the trials of a sweep on their validation rows, never on test rows."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tercet.config.settings import Config, Values
from tercet.config.text import setting_text
from tercet.data_modules.dataset import TRAIN, VALID, Dataset, per_dataset
from tercet.data_modules.reading.arrays import from_objects
from tercet.data_modules.writing import write_table
from tercet.runs.board import RANK, RANKING_SCORE
from tercet.storage import events
from tercet.storage.checkpoint import BEFORE_RESUME
from tercet.storage.folder import TRIALS
from tercet.storage.logbook import append, events_file
from tercet.storage.result_scores import has_folds, validation_scores
from tercet.trainers.metrics import HIGHER_IS_BETTER, TWO_CLASSES

_SCORES = ("rmse", "mae", "mse", "r2", "deviance", "pinball", "accuracy", "f1", "auc", *TWO_CLASSES)


def comparison_key(config: Config, dataset: Dataset, fingerprint: str) -> dict[str, str]:
    """Trials can be ranked if `rows` is equal, and by their loss if `loss` is too."""
    data, folds = config.settings.data, config.settings.trainer.folds
    source = (data.name, data.rows, data.columns, data.noise, data.seed, fingerprint)
    rows = (source, dataset.target.column, dataset.target.classes, data.weight, _digest(dataset, bool(folds)))
    how = (folds, data.split_seed, data.group, data.time) if folds else ()
    objective = config.settings.model.regression_loss
    scale = (data.scale_target, data.outlier_z) if objective.depends_on_scale else ()
    loss = (objective.name, data.target_transform, scale, *objective.parameters.values())
    return {"rows": hashlib.sha256(repr((rows, how)).encode()).hexdigest()[:16], "loss": repr(loss)}


@per_dataset
def _digest(dataset: Dataset, folded: bool) -> str:
    return hashlib.sha256(np.packbits(dataset.part == (TRAIN if folded else VALID)).tobytes()).hexdigest()


def summarise_trial(result: Mapping[str, Any]) -> dict[str, Any]:
    """What a sweep keeps of a trial's result. One that is damaged fails here, and not in the ranking."""
    metrics, valid = result.get("metrics", {}), validation_scores(result)
    scores = {"valid_loss": valid.get("loss")}
    if has_folds(result):
        scores["valid_loss_sd"] = result["cross_validation"]["sd"]["loss"]
    scores |= {f"valid_{name}": valid[name] for name in (*_SCORES, *result.get("own_metrics", ())) if name in valid}
    scores["train_loss"] = metrics.get("train", {}).get("loss")
    row: dict[str, Any] = {"status": str(result["status"])}
    row |= {name: None if score is None else float(score) for name, score in scores.items()}
    if "higher_is_better" in result:  # of an own metric
        row["higher_is_better"] = bool(result["higher_is_better"])
    row["epochs"] = int(np.int64(result["epochs"])) if "epochs" in result else None
    if result["status"] == "finished":
        row["comparison"] = {key: str(result["comparison"][key]) for key in ("rows", "loss")}
    return row | {key: str(result[key]) for key in ("error", "fingerprint", "retrained") if key in result}


def rank_trials(points: Sequence[Values], rows: Mapping[int, Mapping[str, Any]], monitor: str) -> dict[str, Any]:
    """The sections of a sweep's result: `trials`, best first, and `best`."""
    finished = [row for row in rows.values() if row["status"] == "finished"]
    if monitor == "loss" and len({row["comparison"]["loss"] for row in finished}) > 1:
        monitor = "rmse"
    column = f"valid_{monitor}"
    trials = [
        {"trial": number, **point}
        | {
            key: value
            for key, value in rows.get(number, {"status": "waiting"}).items()
            if key not in ("comparison", "fingerprint", "retrained")
        }
        for number, point in enumerate(points)
    ]
    trials.sort(key=lambda trial: (trial["status"] != "finished", score_to_minimise(trial, monitor)))
    notices = []
    if len({row["comparison"]["rows"] for row in finished}) > 1:
        notices.append("There is no best trial, because the trials differ in their target or their validation rows.")
    elif finished and math.isinf(score_to_minimise(trials[0], monitor)):
        notices.append(f"There is no best trial, because none has a {column}. Set data.valid_size=0.2.")
    keys = list(dict.fromkeys(key for point in points for key in point))
    best = trials[0] if finished and not notices else None
    if n_retrained := sum("retrained" in row for row in rows.values()):
        notices.append(
            f"{n_retrained:,} of the trials had a checkpoint of another release that does not fit this one's training, "
            f"so all or part of each was trained again. Its earlier files are in its {BEFORE_RESUME}/."
        )
    return {"keys": keys, "ranked_by": column, "best": best, "notices": notices, "trials": trials}


def score_to_minimise(row: Mapping[str, Any], monitor: str) -> float:
    value = row.get(f"valid_{monitor}")
    sign = -1 if row.get("higher_is_better", monitor in HIGHER_IS_BETTER) else 1
    return math.inf if value is None or math.isnan(value) else float(sign * value)


def log_ranks(folder: Path, result: Mapping[str, Any]) -> None:
    """Tells TensorBoard each trial's rank, and the score behind it, which only the whole sweep decides."""
    for rank, trial in enumerate(result["trials"], 1):
        if file := events_file(folder / str(trial["trial"])):
            scores = {RANK: rank, RANKING_SCORE: trial.get(result["ranked_by"])}
            known = {tag: [score] for tag, score in scores.items() if score is not None}
            append(file, events.scalars(trial.get("epochs") or 0, known))


def write_trials(folder: Path, result: Mapping[str, Any]) -> None:
    trials = sorted(result["trials"], key=lambda trial: trial["trial"])
    leading = ["trial", *result["keys"], "status", "valid_loss"]
    names = list(dict.fromkeys([*leading, *(key for trial in trials for key in trial)]))
    columns = [
        [setting_text(trial[name]) if name in result["keys"] else trial.get(name) for trial in trials] for name in names
    ]
    write_table([pa.Table.from_arrays(list(map(from_objects, columns)), names=names)], folder / TRIALS)
