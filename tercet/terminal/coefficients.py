"""A linear model's coefficients and statistics, for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from tercet.terminal.text import number

Result = Mapping[str, Any]

MAX_COEFFICIENTS = 40
RATIOS = {"odds_ratios": "odds ratio", "rate_ratios": "rate ratio"}
ERRORS = {"robust": "robust to unequal variances", "clustered": "clustered by data.group, in {clusters:,} groups"}


def coefficient_table(result: Result, limit: int | None = None) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows. If there are more than `limit`, those that matter most are kept."""
    linear, exact = result["linear"], result.get("exact")
    lines = linear.get("classes", {"": linear})
    if exact and "classes" in exact:
        lines = {label: lines[label] for label in exact["classes"]}
    names = list(next(iter(lines.values()))["coefficients"])
    if limit and len(lines) * (len(names) + 1) > limit:
        names = result.get("leading_coefficients", names)[: max(limit // len(lines) - 1, 0)]
    rows = []
    for label, line in lines.items():
        values = {"intercept": line["intercept"]} | {name: line["coefficients"][name] for name in names}
        tests = exact and {**exact, **exact.get("classes", {}).get(label, {})}
        rows += [{"": f"{label}: {name}" if label else name, **_cells(name, values[name], tests)} for name in values]
    header = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    cells = [[row.get(key, "") for key in header] for row in rows[:limit]]
    if len(result["classes"]) == 2:
        header[1] = f"log odds of {result['classes'][1]}"
    return header, cells


def count_coefficients(result: Result) -> int:
    """The rows of the whole table."""
    lines = list(result["linear"].get("classes", {"": result["linear"]}).values())
    return (len(lines) - ("classes" in result.get("exact", {}))) * (len(lines[0]["coefficients"]) + 1)


def _cells(name: str, value: float, exact: Result | None) -> dict[str, str]:
    cells = {"coefficient": number(value, 8)}
    if not exact:
        return cells
    if exact["gap"] > 1e-12 and name not in exact.get("separated_columns", ()):
        optimum = exact["intercept"] if name == "intercept" else exact["coefficients"].get(name, 0.0)
        cells["exact"] = number(optimum, 8)
    if name in exact["standard_errors"]:
        cells["std error"] = number(exact["standard_errors"][name], 5)
        cells["t" if "mse" in exact else "z"] = number(exact["t_values"][name], 4)
        cells["p"] = number(exact["p_values"][name], 2)
        cells["95% interval"] = " to ".join(number(end, 4) for end in exact["confidence_intervals"][name])
        cells |= {title: number(exact[key][name], 4) for key, title in RATIOS.items() if key in exact}
        return cells | ({"VIF": number(exact["vif"].get(name), 3)} if "mse" in exact else {})
    reasons = {"reference_levels": "reference", "separated_columns": "separated", "dependent_columns": "collinear"}
    found = [reason for key, reason in reasons.items() if name in exact.get(key, ())]
    return cells | ({"std error": found[0]} if found else {})


def exact_facts(exact: Result) -> Iterator[tuple[str, str]]:
    optimum = f"MSE {number(exact['mse'], 10)}" if "mse" in exact else f"loss {number(exact['loss'], 10)}"
    yield "Optimum", f"{optimum}; this run's gap above it is {exact['gap']:.2g}"
    if penalties := [f"{key} = {exact[key]:.4g}" for key in ("l1", "l2") if exact.get(key)]:
        yield "Elastic net" if len(penalties) == 2 else "Ridge" if exact["l2"] else "Lasso", ", ".join(penalties)
    if "reference_class" in exact:
        yield "Classes", f"each against {exact['reference_class']}"
    if exact.get("errors") in ERRORS:
        yield "Errors", ERRORS[exact["errors"]].format_map(exact)
    if "aic" in exact:
        freedom = exact["degrees_of_freedom"]
        titles = {
            "r2": "R²",
            "adjusted_r2": "adjusted R²",
            "f_statistic": f"F({freedom['model']}, {freedom.get('tests', freedom['residual'])})",
            "f_p_value": "p",
            "deviance": "deviance",
            "null_deviance": "null deviance",
            "pearson_dispersion": "dispersion",
            "aic": "AIC",
            "bic": "BIC",
            "condition_number": "condition number",
        }
        yield "Exact fit", named_numbers({title: exact.get(key) for key, title in titles.items()})


def named_numbers(facts: Mapping[str, float | None]) -> str:
    return ", ".join(
        f"{name} {number(value, 2 if name == 'p' else 6)}" for name, value in facts.items() if value is not None
    )
