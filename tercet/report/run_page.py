"""The page of one run."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tercet.config.text import resolved
from tercet.data_modules.dataset import DROPPED, TRAIN
from tercet.data_modules.table import Values
from tercet.inspection import describe_column
from tercet.report import classification_sections, regression_sections
from tercet.report.data_section import about, columns_table, outlier_boxes, relations, rows_table
from tercet.report.effects_section import effect_tables
from tercet.report.explanation_sections import dependence_galleries, explained_errors, importance_pictures
from tercet.report.loss_curves import Curve, read_curves
from tercet.report.numbers import readable, without_rounding_error
from tercet.report.page import MAX_TABLE_ROWS, Block, Facts, Gallery, Page, PageTable, Picture
from tercet.report.pictures.curves import loss_curve
from tercet.report.saved_run import SavedRun
from tercet.report.summary import key_figures, repeat_blocks, result_sentence
from tercet.report.time_section import time_blocks
from tercet.storage.config_file import saved_config
from tercet.storage.listing import table_name
from tercet.storage.row_files import load_sample, load_scaled_rows
from tercet.terminal.coefficients import coefficient_table, exact_facts
from tercet.terminal.data import data_facts
from tercet.terminal.results import Result, model_summary, score_table
from tercet.terminal.text import counted

MAX_CLASS_COLUMNS = 30
UNFINISHED = {
    "running": "This run has not ended: it is still going, or it was killed.",
    "interrupted": "This run was interrupted. tercet resume finishes it.",
    "pruned": "This trial was pruned before it had a model to score.",
}


def run_page(folder: Path, result: Result) -> Page:
    config = resolved(saved_config(folder))
    title, kicker = f"Predicting {result.get('target') or config['data.target']}", f"run on {table_name(config)}"
    curve, repeat = _loss_curve(folder, result, config), {"Repeat it": repeat_blocks("train", folder)}
    if "baseline" not in result:
        lead = result.get("error") or UNFINISHED[result["status"]]
        data = [*about(config), *(data_facts(result) if "rows" in result else ())]
        sections: dict[str, list[Block]] = {"Training": [Gallery(curve)] if curve else [], "Data": [Facts(data)]}
        return Page(title, f"{kicker}, {result['status']}", lead, sections | repeat)

    run = SavedRun(folder, result, config, load_sample(folder))
    task = classification_sections if result["classes"] else regression_sections
    fit = task.fit_pictures(run)
    pictures = [*fit[:-2], *curve, *importance_pictures(run)]
    sections = {
        "Result": [
            Gallery(pictures),
            PageTable(*score_table(result), "Scores"),
            Facts([("Model", model_summary(result))]),
        ],
        "Over time": time_blocks(run),
        "Decision": list(classification_sections.decision_blocks(run)),
        "Errors": [Gallery(fit[-2:]), *task.error_tables(run), *explained_errors(run)],
        "Coefficients": list(_coefficients(run)),
        "Words and levels": list(effect_tables(run.predictor) if run.predictor else ()),
        "Features": [*dependence_galleries(run), *task.feature_galleries(run)],
        "Data": list(_data(run)),
    }
    lead = result_sentence(result, config)
    return Page(title, kicker, lead, sections | repeat, key_figures(result), result["notices"])


def _loss_curve(folder: Path, result: Result, config: Mapping[str, Any]) -> list[Picture]:
    if not result.get("epochs") and result["status"] != "running":
        return []
    if not (curves := read_curves(folder, result)):
        return []
    # After a refit, `exact` is the optimum of other rows than the curve's.
    optimum = result["exact"].get("mse") if "exact" in result and "refit" not in result else None
    caption = " ".join(_curve_facts(curves, result))
    caption += " The dashed line is the exact solution's loss." * (optimum is not None)
    caption += " Class weights count in the curves, but not in the stars." * bool(config["data.class_weight"])
    return [Picture("Loss curve", caption, partial(loss_curve, curves=curves, optimum=optimum), tag="loss_curve")]


def _curve_facts(curves: Mapping[str, Curve], result: Result) -> Iterator[str]:
    curve = next(iter(curves.values()))
    yield f"{counted(len(curve.losses), 'epoch')}; the training loss is taken before each update."
    if "out_of_fold" in result:
        yield "Each curve is the mean of the members, each validated on its own fold and kept at its own best epoch."
    if curve.saved is not None:
        model = "the model before the refit" if "refit" in result else "the saved model"
        epoch = f", from epoch {curve.best_epoch:,}" if curve.best_epoch else ""
        names = {"train_loss": "train", "valid_loss": "out of fold" if "out_of_fold" in result else "valid"}
        losses = ", ".join(f"{name} {readable(curves[key].saved, 4)}" for key, name in names.items() if key in curves)
        yield f"A star marks {model}{epoch}: {losses}."


def _coefficient_units(run: SavedRun) -> str:
    if run.target.classes:
        return "In log odds, for one unit of each column"
    if run.target.outputs_are_logarithms:
        return f"In the logarithm of {run.target.column}, where 0.01 is about 1% more, for one unit of each column"
    return "In the units of the table"


def _coefficients(run: SavedRun) -> Iterator[Block]:
    result = run.result
    if not (line := result.get("linear")):
        return
    caption = _coefficient_units(run) + ", from the refit on all rows" * ("refit" in result) + "."
    if "classes" in line and "exact" not in result:
        lines = dict(list(line["classes"].items())[:MAX_CLASS_COLUMNS])
        columns = [{"intercept": fit["intercept"], **fit["coefficients"]} for fit in lines.values()]
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        shown = f"the first {len(lines)} classes" if len(lines) < len(line["classes"]) else "each class"
        yield PageTable(["", *lines], rows, caption=f"{caption} They give the logit of {shown}.", digits=4)
        return
    header, rows = coefficient_table(result)
    tested = " Errors, tests and intervals are those of the exact fit." * ("std error" in header and "exact" in header)
    yield PageTable(header, rows, caption=caption + tested)
    if "exact" in result:
        yield Facts(list(exact_facts(result["exact"])))


def _data(run: SavedRun) -> Iterator[Block]:
    result, part, target = run.result, run.sample.part, run.target.column
    columns: dict[str, Values] = {target: run.actual, **run.features}
    train, before = run.rows("train"), np.flatnonzero((part == TRAIN) | (part == DROPPED))
    yield Facts([*about(run.config), *data_facts(result)])

    roles = {name: column["role"] for name, column in result["columns"].items()}
    roles[target] = "categorical" if result["classes"] else "numeric"
    described = {name: {"role": roles[name], "used": True, "missing": 0} for name in columns}
    for name in list(columns)[:MAX_TABLE_ROWS]:
        described[name] |= describe_column(columns[name][train], roles[name]) | result["columns"][name]
        described[name]["role"] = roles[name]
    source = run.describe_rows("train")
    exact = " A feature's missing, mean, min and max are of all of them." * (len(train) < result["rows"]["train"])
    yield columns_table(described, target, f"Of {source}.{exact}", "result.json")

    ordered = {name: columns[name] for name in [target, *run.relevant]}
    yield from relations({name: values[train] for name, values in ordered.items()}, target, source)
    if run.config["data.outlier_z"] is not None:
        counts = result["rows"]["train"], result["rows"]["dropped"].get("outlier", 0)
        yield outlier_boxes(ordered, before, train, *counts, run.config["data.outlier_z"])
    scales = f"data.scale={run.config['data.scale']}, data.scale_target={run.config['data.scale_target']}"
    numbers, scaled = load_scaled_rows(run.folder)
    scaled = {name: np.array(without_rounding_error(np.asarray(values).tolist())) for name, values in scaled.items()}
    yield rows_table(numbers, scaled, "Scaled table", f"The first rows as the model sees them ({scales}).")
