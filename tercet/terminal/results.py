"""The results of a run, a sweep and a comparison. The report shows the same rows and facts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tercet.config.text import setting_text
from tercet.storage.folder import read_result
from tercet.terminal.text import command, counted, labelled, number, table, visible
from tercet.trainers.backends import NAMES

MAX_COEFFICIENTS = 40
MAX_TRIALS = 15
ENDINGS = {
    "converged": "reached the optimum",
    "patience": "stopped early",
    "time": "ran out of time",
    "pruned": "pruned",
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
    yield table(*score_table(result), digits=7)
    if "coefficients" in result.get("linear", {}):
        header, rows = coefficient_table(result)
        more = f"\n({len(rows) - MAX_COEFFICIENTS:,} more in result.json)" if len(rows) > MAX_COEFFICIENTS else ""
        yield table(header, rows[:MAX_COEFFICIENTS]) + more
    if exact := result.get("exact"):
        residuals = _pairs({key: of for key, of in exact["residuals"].items() if key != "mean"})
        yield "\n".join(labelled(*fact) for fact in [*exact_facts(exact), ("Residuals", residuals)])


def model_summary(result: Result) -> str:
    how = "solved exactly"
    if "stopped_by" in result:
        epochs = counted(result["epochs"], "epoch")
        how = f"{epochs} in {result['seconds']['train']:.2f} s ({ENDINGS[result['stopped_by']]}"
        has_best = result["best_epoch"] < result["epochs"] and "styles" not in result  # each member has its own
        how += f"; the best was epoch {result['best_epoch']:,})" if has_best else ")"
    return f"{result['model']} on {result['backend']} ({result['device']}), {how}"


def score_table(result: Result) -> Rows:
    names = ["loss", "accuracy", "f1", "auc"] if result["classes"] else ["mse", "rmse", "mae", "r2", "sse"]
    counts, baseline, train = result["rows"], result["baseline"], result["metrics"]["train"]
    if "loss" not in names and train["loss"] != train["mse"]:
        names.insert(0, "loss")
    rows = [(part, counts[part], metrics) for part, metrics in result["metrics"].items() if metrics]
    if "out_of_fold" in result:
        rows.insert(1, ("out of fold", counts["train"], result["out_of_fold"]))
    guess = "class shares" if result["classes"] else "always the mean"
    rows.append((f"{guess} ({baseline['part']})", counts[baseline["part"]], baseline["metrics"]))
    if latest := result.get("latest"):
        rows.append((f"latest rows by {latest['column']}", latest["rows"], latest["metrics"]))
    if folds := result.get("cross_validation"):
        n_folded = counts["train"] + counts["dropped"].get("outlier", 0)
        rows.append((f"{folds['folds']}-fold CV{' of the exact fit' * ('of' in folds)}", n_folded, folds["mean"]))
        rows.append(("  ± SD over the folds", None, folds["sd"]))
    if refit := result.get("refit"):
        rows.append(("refit on all rows (saved)", refit["rows"], refit["metrics"]))
    return ["", "rows", *names], [
        [label, count, *(_score(metrics, name) for name in names)] for label, count, metrics in rows
    ]


def _score(metrics: Result, name: str) -> Any:
    """The R² of the mean on its own rows is zero, but for rounding."""
    return round(metrics[name], 12) + 0.0 if name == "r2" and metrics.get(name) else metrics.get(name)


def coefficient_table(result: Result) -> Rows:
    line, exact = result["linear"], result.get("exact")
    own = {"intercept": line["intercept"], **line["coefficients"]}
    if exact is None:
        title = f"log odds of {result['classes'][1]}" if result["classes"] else "coefficient"
        return ["", title], list(map(list, own.items()))
    optimum = {"intercept": exact["intercept"], **exact["coefficients"]}
    elsewhere, tested = exact["gap"] > 1e-12, bool(exact["standard_errors"])
    header = ["", "coefficient", *["exact"] * elsewhere, *["std error", "t", "p", "95% interval", "VIF"] * tested]
    rows = []
    for name, value in own.items():
        row = [name, number(value, 8), *[number(optimum.get(name, 0.0), 8)] * elsewhere]
        if name in exact["standard_errors"]:
            interval = " to ".join(number(end, 4) for end in exact["confidence_intervals"][name])
            row += [number(exact["standard_errors"][name], 5), number(exact["t_values"][name], 4)]
            row += [number(exact["p_values"][name], 2), interval, number(exact["vif"].get(name), 3)]
        elif tested:
            row += ["reference" if name in exact["reference_levels"] else "", "", "", "", ""]
        rows.append(row)
    return header, rows


def exact_facts(exact: Result) -> Iterator[tuple[str, str]]:
    yield "Optimum", f"MSE {number(exact['mse'], 10)}; this run's gap above it is {exact['gap']:.2g}"
    if exact["l2"]:
        yield "Ridge", f"l2 = {exact['l2']:.4g}"
    if "aic" in exact:
        freedom = exact["degrees_of_freedom"]
        facts = {
            "R²": exact["r2"],
            "adjusted R²": exact["adjusted_r2"],
            f"F({freedom['model']}, {freedom['residual']})": exact["f_statistic"],
            "p": exact["f_p_value"],
            "AIC": exact["aic"],
            "BIC": exact["bic"],
            "condition number": exact["condition_number"],
        }
        yield "Exact fit", _pairs(facts)


def _pairs(facts: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{name} {number(value, 2 if name == 'p' else 6)}" for name, value in facts.items() if value is not None
    )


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
            shown = {name: of for name, of in test.items() if name not in ("mse", "sse")}
            lines.append(labelled("Its test", _pairs(shown)))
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
