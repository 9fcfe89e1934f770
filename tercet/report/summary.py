"""What every page opens and closes with: the result in a sentence, and the command that repeats it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tercet.report.page import Block, Code
from tercet.storage.folder import CONFIG, reading
from tercet.terminal.results import Result
from tercet.terminal.text import number, visible

MODELS = {"linear": "The linear model", "mlp": "The network", "ensemble": "The ensemble"}
PART_NAMES = {"train": "training rows", "valid": "held-out validation rows", "test": "held-out test rows"}


def result_sentence(result: Result, config: Mapping[str, Any]) -> str:
    part, baseline = result["baseline"]["part"], result["baseline"]["metrics"]
    own, rows = result["metrics"][part], f"{result['rows'][part]:,} {PART_NAMES[part]}"
    model = MODELS.get(result["model"], "The model")
    if untrained := config["trainer.epochs"] == 0 and "stopped_by" in result:
        model = "The line set by hand" if config["model.init_weights"] else "The untrained model"
    if result["classes"]:
        return (
            f"{model} gets {result['target']} right in {own['accuracy']:.1%} of the {rows}, "
            f"against {baseline['accuracy']:.1%} for always predicting the most common class."
        )
    squares = f" (SSE {number(own['sse'], 9)})" * untrained
    return (
        f"{model} predicts {result['target']} with an RMSE of {number(own['rmse'], 4)}{squares} on the {rows}, "
        f"against {number(baseline['rmse'], 4)} for always predicting the mean."
    )


def key_figures(result: Result) -> list[tuple[str, str]]:
    part, baseline = result["baseline"]["part"], result["baseline"]["metrics"]
    own = result["metrics"][part]
    if result["classes"]:
        first = [(f"{own['accuracy']:.1%}", f"{part} accuracy"), (f"{baseline['accuracy']:.1%}", "most common class")]
        rest = {"auc": "AUC", "loss": "log loss"}
    else:
        first = [(number(own["rmse"], 4), f"{part} RMSE"), (number(baseline["rmse"], 4), "RMSE of the mean")]
        rest = {"r2": "R²", "mae": "MAE"}
    return first + [(number(own[key], 4), f"{part} {name}") for key, name in rest.items() if own[key] is not None]


def repeat_blocks(command: str, folder: Path) -> list[Block]:
    with reading(folder / CONFIG):
        config = (folder / CONFIG).read_text(encoding="utf-8")
    return [Code(visible(shlex.join(["tercet", command, "--from", str(folder)]))), Code(config, folded_under=CONFIG)]
