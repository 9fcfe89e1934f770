"""The parts of a run's page that ask the model: which columns matter, how they move it, and why it erred."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tercet.data_modules.sample import Sample, spread_rows
from tercet.data_modules.table import Array, Labels, Values, is_missing
from tercet.report.columns import common_levels
from tercet.report.importance import row_cost
from tercet.report.numbers import readable
from tercet.report.page import Block, Gallery, PageTable, Picture
from tercet.report.pictures.table import dependence, importance_bars
from tercet.report.saved_run import N_LEADING, SavedRun
from tercet.storage.row_files import prediction_columns, with_background
from tercet.terminal.data import cell_text
from tercet.terminal.explanations import explained_quantity, leading_effects
from tercet.terminal.text import counted
from tercet.trainers.metrics import probabilities
from tercet.trainers.predictor import Predictor
from tercet.trainers.shapley import Explainer, Explanation

MAX_BARS = 12
N_POINTS, MIN_ROWS, MAX_ROWS = 14, 8, 200  # of a curve of partial dependence
N_EXPLAINED, N_EFFECTS = 5, 3
BUDGET = 4e9  # in multiplications, for the curves, and again for the explained rows


def importance_pictures(run: SavedRun) -> Iterator[Picture]:
    if not (rises := run.importance):
        return
    shown = {name: rises[name] for name in run.important[:MAX_BARS]}
    n_rows = max(rise.n_rows for rise in rises.values())
    caption = f"Each column was shuffled in turn, in {run.describe_judged(n_rows)}."
    caption += " Whiskers are margins of error." * bool(shown)
    if len(rises) < len(run.features):
        caption += f" Only the {len(rises)} of {len(run.features):,} columns closest to the target were tried."
    if len(run.important) > MAX_BARS:
        caption += f" These are the first {MAX_BARS}."
    if n_unclear := len(rises) - len(run.important):
        caption += f" Not ranked: {counted(n_unclear, 'column')} whose importance cannot be told from zero."
    if "refit" in run.result:
        caption += " The saved model was refitted on these rows too."
    yield Picture("Permutation importance", caption, partial(importance_bars, rises=shown), tag="importance")


def dependence_galleries(run: SavedRun) -> Iterator[Block]:
    """Partial dependence on each leading column. One that cannot be told from noise gets no curve."""
    if (predictor := run.predictor) is None:
        return
    names = [name for name in run.important if run.result["columns"][name]["role"] != "text"][:N_LEADING]
    n_rows = min(int(BUDGET / (row_cost(predictor, run.sample) * N_LEADING * N_POINTS)), MAX_ROWS)
    if not names or n_rows < MIN_ROWS:
        return
    judged = run.rows(run.judged_part)
    rows = run.sample[judged[spread_rows(np.ones(len(judged), dtype=bool), n_rows)]]
    classes = run.target.classes
    quantity = f"probability of {classes[run.shown_class]}" if classes else f"predicted {run.target.column}"
    pictures = []
    for name in names:
        if len(points := _grid(run.features[name])):
            outputs = _outputs_with(predictor, rows, name, run.sample.columns[name][points])
            predicted = probabilities(outputs)[:, run.shown_class] if classes else run.target.backward(outputs[:, 0])
            curve = run.features[name][points], predicted.reshape(len(points), -1).mean(axis=1)
            pictures.append(Picture(f"By {name}", "", partial(dependence, name=name, quantity=quantity, curve=curve)))
    caption = (
        f"Partial dependence: the mean prediction for {run.describe_rows(run.judged_part, limit=n_rows)}, when one "
        "column is set to each of its usual values and the others stay. It describes the model, not a cause."
    )
    yield Gallery(pictures, "How the prediction moves with each leading column", caption)


def explained_errors(run: SavedRun) -> Iterator[Block]:
    if run.predictor is None:
        return
    predictor, (judged, _) = with_background(run.predictor, run.folder), run.judged
    explainer = Explainer(predictor)
    if not (n_rows := min(int(BUDGET / explainer.row_cost), N_EXPLAINED)):
        return
    worst = judged[np.argsort(-predictor.scorer.losses(judged.outputs, judged.y), kind="stable")[:n_rows]]
    columns, target = {name: worst.columns[name] for name in predictor.encoder.columns}, run.target
    explanation = Explanation.join(list(explainer.explain(columns)))
    predicted = prediction_columns(target, predictor.outputs(predictor.encoder.encode(columns)))["prediction"]
    actual = Labels(worst.y.astype(np.int32), target.classes) if target.classes else worst.y
    rows = []
    for place, (baseline, effects) in enumerate(zip(explanation.baseline.tolist(), explanation.effects, strict=True)):
        leading = leading_effects(columns, place, effects, N_EFFECTS)
        words = [f"{'+' if effect > 0 else '−'}{readable(abs(effect), 3)}: {cell}" for cell, effect in leading]
        words += [""] * (N_EFFECTS - len(words))
        cells = [cell_text(values, place) for values in (actual, predicted)]
        rows.append([run.row_number(int(worst.rows[place])), *cells, baseline, baseline + float(effects.sum()), *words])
    caption = (
        f"Among {run.describe_judged()}. The baseline and all effects add up to the sum, which is "
        f"{explained_quantity(target)}. tercet predict --explain gives them for any row."
    )
    caption += " The predictions are the refit's." * ("refit" in run.result)
    header = ["row", "actual", "predicted", "baseline", "sum", "largest effects", *[""] * (N_EFFECTS - 1)]
    yield PageTable(header, rows, "The largest errors, explained", caption, left=range(5, len(header)), digits=4)


def _grid(values: Values) -> Array:
    """The places of rows that have the common levels, or the quantiles from 2% to 98%."""
    if isinstance(values, Labels):
        codes, places = np.unique(common_levels(values).codes, return_index=True)
        return places[codes >= 0]
    ordered = np.argsort(values)[: np.count_nonzero(~is_missing(values))]
    ordered = ordered[(np.linspace(0.02, 0.98, N_POINTS) * len(ordered)).astype(np.intp)] if len(ordered) else ordered
    return ordered[np.unique(values[ordered], return_index=True)[1]]


def _outputs_with(predictor: Predictor, rows: Sample, name: str, values: Values) -> Array:
    """Of all rows with the first of these values in one column, then with the second, and so on."""
    which_value, which_row = np.divmod(np.arange(len(values) * len(rows.y)), len(rows.y))
    return predictor.outputs(predictor.encoder.encode(rows[which_row].columns | {name: values[which_value]}))
