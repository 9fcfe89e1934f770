"""What every page opens and closes with: the result in a sentence, and the command that repeats it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tercet.report.page import Block, Code
from tercet.runs.table_cache import IN_MEMORY
from tercet.storage.config_file import saved_config
from tercet.storage.folder import CONFIG, reading
from tercet.storage.result_scores import clearly_worse, headline_metric
from tercet.terminal.results import Result, constant_guess
from tercet.terminal.text import number, visible

MODELS = {"linear": "The linear model", "mlp": "The network", "ensemble": "The ensemble"}
METRIC_NAMES = {"accuracy": "accuracy", "rmse": "RMSE", "deviance": "mean deviance", "pinball": "pinball loss"}
PART_NAMES = {"train": "training rows", "valid": "held-out validation rows", "test": "held-out test rows"}


def result_sentence(result: Result, config: Mapping[str, Any]) -> str:
    part, baseline = result["baseline"]["part"], result["baseline"]["metrics"]
    scores, rows = result["metrics"][part], f"{result['rows'][part]:,} {PART_NAMES[part]}"
    model = MODELS.get(result["model"], "The model")
    if untrained := config["trainer.epochs"] == 0 and "stopped_by" in result:
        model = "The line set by hand" if config["model.init_weights"] else "The untrained model"
    if _has_moved_threshold(result):
        return (
            f"{model} finds {scores['recall']:.1%} of the rows of {result['positive']} among the {rows}, "
            f"and {scores['precision']:.1%} of its alarms are right."
        )
    if result["classes"]:
        recall = scores.get("recall")
        found = "" if recall is None else f" It finds {recall:.0%} of the rows of {result['positive']}."
        return (
            f"{model} gets {result['target']} right in {scores['accuracy']:.1%} of the {rows}, "
            f"against {baseline['accuracy']:.1%} for always predicting the most common class.{found}"
        ) + _harder_sentences(result)
    guess = result["baseline"].get("forecast", f"always predicting {constant_guess(result)}")
    squares = f" (SSE {number(scores['sse'], 9)})" * untrained
    metric = "an RMSE" if headline_metric(result) == "rmse" else f"a {_metric_name(result)}"
    return (
        f"{model} predicts {result['target']} with {metric} of {_figure(result, scores)}{squares} on the {rows}, "
        f"against {_figure(result, baseline)} for {guess}."
    ) + _harder_sentences(result)


def _harder_sentences(result: Result) -> str:
    figures = ((_figure(result, result[name]["metrics"]), _harder_rows(result, name)) for name in clearly_worse(result))
    return "".join(f" On {rows}, the {_metric_name(result)} is {figure}." for figure, rows in figures)


def _harder_rows(result: Result, name: str) -> str:
    return "the latest rows" if name == "latest" else f"unseen values of {result[name]['column']}"


def _figure(result: Result, scores: Result) -> str:
    return f"{scores['accuracy']:.1%}" if result["classes"] else number(scores[headline_metric(result)], 4)


def _metric_name(result: Result) -> str:
    return METRIC_NAMES[headline_metric(result)]


def key_figures(result: Result) -> list[tuple[str, str]]:
    part, baseline = result["baseline"]["part"], result["baseline"]["metrics"]
    scores, metric = result["metrics"][part], _metric_name(result)
    if result["classes"]:
        first = [
            (f"{scores['accuracy']:.1%}", f"{part} accuracy"),
            (f"{baseline['accuracy']:.1%}", "most common class"),
        ]
        if _has_moved_threshold(result):
            first = [(f"{scores[key]:.1%}", f"{part} {key}") for key in ("recall", "precision")]
        rest = {"auc": "AUC", "loss": "log loss"}
    else:
        guess = result["baseline"].get("forecast", constant_guess(result))
        first = [(_figure(result, scores), f"{part} {metric}"), (_figure(result, baseline), f"{metric} of {guess}")]
        rest = {"r2": "R²", "mae": "MAE"}
    first[1:1] = [
        (_figure(result, result[name]["metrics"]), f"{metric} on {_harder_rows(result, name)}")
        for name in clearly_worse(result)
    ]
    return first + [(number(scores[key], 4), f"{part} {name}") for key, name in rest.items() if scores[key] is not None]


def _has_moved_threshold(result: Result) -> bool:
    """Then accuracy is not what the user is after."""
    recall = result["metrics"][result["baseline"]["part"]].get("recall")
    return recall is not None and result["decision"]["threshold"] != 0.5


def repeat_blocks(command: str, folder: Path) -> list[Block]:
    with reading(folder / CONFIG):
        text = (folder / CONFIG).read_text(encoding="utf-8")
    config, caption = saved_config(folder), ""
    if any(key.endswith("._target_") for key in config):
        caption = "This run has code of your own: add --config-dir and its folder."
    elif config["data.name"] == IN_MEMORY:
        caption = "This run's table was in memory: save it as a file, and add that file's path."
    return [Code(command_line(command, "--from", folder), caption), Code(text, folded_under=CONFIG)]


def command_line(*words: str | Path) -> str:
    """With whole paths, because the reader may be in any folder."""
    return visible(shlex.join(["tercet", *(str(word.resolve()) if isinstance(word, Path) else word for word in words)]))
