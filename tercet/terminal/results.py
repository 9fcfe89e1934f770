"""The results of a run, a sweep and a comparison. The report shows the same rows and facts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tercet.config.text import setting_text
from tercet.storage.folder import read_result
from tercet.terminal.coefficients import (
    MAX_COEFFICIENTS,
    coefficient_table,
    count_coefficients,
    exact_facts,
    named_numbers,
)
from tercet.terminal.text import command, counted, labelled, number, table, visible
from tercet.trainers.backends import NAMES
from tercet.trainers.metrics import TWO_CLASSES

MAX_TRIALS = 15
ENDINGS = {
    "converged": "reached the optimum",
    "patience": "stopped early",
    "time": "ran out of time",
    "pruned": "pruned",
    "callback": "stopped by a callback",
    "epochs": "all that were asked for",
}

DIFFERENCE = "The largest difference is relative, between any epoch's train_loss and that of another backend."

Result = Mapping[str, Any]
Rows = tuple[list[str], list[list[Any]]]  # the header, then the cells


def describe_result(result: Result, folder: Path) -> str:
    describe = {"run": _run, "compare": _comparison}.get(result["kind"], _sweep)
    return "\n\n".join([*describe(result, folder), _where(folder)])


def _where(folder: Path) -> str:
    return f"{'Saved in':<13}{visible(str(folder))}\n{'Curves':<13}{command('tensorboard', '--logdir', folder)}"


def _run(result: Result, folder: Path) -> Iterator[str]:
    yield labelled("Model", model_summary(result))
    yield table(*score_table(result), digits=5 if "decision" in result else 7)  # for the width of a line
    if "decision" in result:
        yield labelled("Decision", decision_summary(result))
    if "linear" in result:
        header, rows = coefficient_table(result, MAX_COEFFICIENTS)
        n_more = count_coefficients(result) - len(rows)
        more = f"\nThese have the largest effects for one SD of their column. {n_more:,} more are in result.json."
        yield table(header, rows) + more * bool(n_more)
    if exact := result.get("exact"):
        facts = list(exact_facts(exact))
        if residuals := {key: value for key, value in exact.get("residuals", {}).items() if key != "mean"}:
            facts.append(("Residuals", named_numbers(residuals)))
        yield "\n".join(labelled(*fact) for fact in facts)


def model_summary(result: Result) -> str:
    how = "solved exactly"
    if "stopped_by" in result:
        epochs = counted(result["epochs"], "epoch")
        method = f" of {result['method']}" if result["model"] == "linear" and "method" in result else ""
        how = f"{epochs}{method} in {result['seconds']['train']:.2f} s ({ENDINGS[result['stopped_by']]}"
        has_best = result["best_epoch"] < result["epochs"] and "styles" not in result  # each member has its own
        how += f"; the best was epoch {result['best_epoch']:,})" if has_best else ")"
    return f"{result['model']} on {result['backend']} ({result['device']}), {how}"


def decision_summary(result: Result) -> str:
    decision, part = result["decision"], result["baseline"]["part"]
    chosen = next(row for row in decision["thresholds"] if row["threshold"] == decision["threshold"])
    cost = f" At {number(decision['miss_cost'])} false alarms for a miss, that costs {chosen['cost']:,.10g}."
    return (
        f"{result['positive']} from a probability of {number(decision['threshold'], 4)}. In the {part} rows, this "
        f"catches {chosen['caught']:,} of {chosen['caught'] + chosen['missed']:,}, with "
        f"{counted(chosen['false_alarms'], 'false alarm')}.{cost * (decision['miss_cost'] != 1)}"
    )


def score_table(result: Result) -> Rows:
    names = ["loss", "accuracy", "f1", "auc"] if result["classes"] else ["mse", "rmse", "mae", "r2", "sse"]
    counts, baseline, train = result["rows"], result["baseline"], result["metrics"]["train"]
    names += [name for name in (*TWO_CLASSES, *result.get("own_metrics", ())) if name in train]
    if "loss" not in names and train["loss"] != train["mse"]:
        names.insert(0, next(name for name in ("deviance", "pinball", "loss") if name in train))
    rows = [(part, counts[part], metrics) for part, metrics in result["metrics"].items() if metrics]
    if start := result.get("start"):
        part = baseline["part"]
        rows.append((f"starting model ({part})", counts[part], start["metrics"][part]))
    if "out_of_fold" in result:
        rows.insert(1, ("out of fold", counts["train"], result["out_of_fold"]))
    guess = (
        "class shares"
        if result["classes"]
        else result["baseline"].get("forecast") or f"always {constant_guess(result)}"
    )
    rows.append((f"{guess} ({baseline['part']})", counts[baseline["part"]], baseline["metrics"]))
    for name, label in (("latest", "latest rows by {}"), ("unseen", "unseen {}")):
        if check := result.get(name):
            rows.append(
                (
                    label.format(check["column"]) + " (quick fit)" * ("quick_fit" in check),
                    check["rows"],
                    check["metrics"],
                )
            )
    if folds := result.get("cross_validation"):
        n_folded = counts["train"] + counts["dropped"].get("outlier", 0)
        rows.append((f"{folds['folds']}-fold CV{' of the exact fit' * ('of' in folds)}", n_folded, folds["mean"]))
        rows.append(("  ± SD over the folds", None, folds["sd"]))
    if refit := result.get("refit"):
        rows.append(("refit on all rows (saved)", refit["rows"], refit["metrics"]))
    return ["", "rows", *names], [
        [label, count, *(_score(metrics, name) for name in names)] for label, count, metrics in rows
    ]


def constant_guess(result: Result) -> str:
    """What the baseline of a regression predicts."""
    if "pinball" in result["baseline"]["metrics"]:
        return "the quantile"
    return "the mean rate" if any(column["role"] == "exposure" for column in result["columns"].values()) else "the mean"


def _score(metrics: Result, name: str) -> Any:
    """The R² of the mean on its own rows is zero, but for rounding."""
    return round(metrics[name], 12) + 0.0 if name == "r2" and metrics.get(name) else metrics.get(name)


def trial_table(result: Result) -> Rows:
    trials, keys = result["trials"], result["keys"]
    scores = ["valid_loss", result["ranked_by"], "valid_loss_sd", "valid_r2", "valid_accuracy", "train_loss", "epochs"]
    scores = [name for name in dict.fromkeys(scores) if any(trial.get(name) is not None for trial in trials)]
    rows = [
        [trial["trial"], *(setting_text(trial[key]) for key in keys), trial["status"], *map(trial.get, scores)]
        for trial in trials
    ]
    return ["trial", *keys, "status", *scores], rows


def trial_counts(result: Result) -> str:
    counts = Counter(trial["status"] for trial in result["trials"])
    statuses = ", ".join(
        f"{count:,} {status}{' (ranked last)' * (status == 'pruned')}" for status, count in counts.items()
    )
    return f"{statuses}, in {result['seconds']['total']:.1f} s"


def _sweep(result: Result, folder: Path) -> Iterator[str]:
    header, rows = trial_table(result)
    more = f"\n({len(rows) - MAX_TRIALS:,} more in trials.csv)" if len(rows) > MAX_TRIALS else ""
    yield table(header, rows[:MAX_TRIALS], left=()) + more
    lines = [labelled("Trials", trial_counts(result))]
    if best := result["best"]:
        lines.append(
            labelled("Best", f"trial {best['trial']}, {result['ranked_by']} {number(best[result['ranked_by']])}")
        )
        if test := read_result(folder / str(best["trial"]))["metrics"]["test"]:
            shown = {name: score for name, score in test.items() if name not in ("mse", "sse")}
            lines.append(labelled("Its test", named_numbers(shown)))
        lines.append(f"{'Repeat it':<13}{command('tercet', 'train', '--from', folder / str(best['trial']))}")
    yield "\n".join(lines)


def _comparison(result: Result, folder: Path) -> Iterator[str]:
    yield table(*backend_table(result), digits=12)
    yield DIFFERENCE
    if absent := [name for name in NAMES if name not in result["backends"]]:
        yield f'Not installed: {", ".join(absent)}. In the tercet checkout, run: pip install ".[{",".join(absent)}]"'


def backend_table(result: Result) -> Rows:
    rows = result["backends"]
    names = ["status", "device", "epochs", "train_loss", "valid_loss", "test_loss"]
    names = [name for name in names if any(name in row for row in rows.values())]
    cells = [
        [backend, *map(row.get, names), number(row.get("seconds"), 3), number(row.get("largest_difference"), 2)]
        for backend, row in rows.items()
    ]
    return ["backend", *names, "seconds", "largest difference"], cells
