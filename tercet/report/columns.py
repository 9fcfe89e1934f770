"""Sampled columns of any kind as groups, and how closely each goes with the target."""

from collections.abc import Mapping

import numpy as np

from tercet.data_modules.columns.levels import as_labels, in_order
from tercet.data_modules.table import Array, Labels, Values
from tercet.terminal.text import counted

N_GROUPS = 8


def by_role(values: Values, role: str) -> Values:
    return as_labels(values) if role == "categorical" else values


def is_numeric(values: Values) -> bool:
    return not isinstance(values, Labels) and values.dtype.kind == "f"


def common_levels(labels: Labels, limit: int = N_GROUPS) -> Labels:
    """Only the most common levels, in their natural order. The others count as missing."""
    counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]
    kept = {labels.levels[code]: code for code in np.argsort(-counts, kind="stable")[:limit] if counts[code]}
    levels, lookup = in_order(kept), np.full(len(labels.levels) + 1, -1, np.int32)
    lookup[[kept[level] for level in levels]] = np.arange(len(levels))
    return Labels(lookup[labels.codes], levels)


def left_out_note(values: Values) -> str:
    """What a picture against this column cannot show."""
    missing = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
    n_levels = len(np.unique(values.codes[~missing])) if isinstance(values, Labels) else 0
    rare = f"Only the {N_GROUPS} most common of {n_levels:,} categories. " * (n_levels > N_GROUPS)
    return (
        rare + f"Left out, for lack of a value: {counted(int(missing.sum()), 'row')}." * bool(missing.any())
    ).strip()


def groups_of(values: Values) -> Array:
    """Each row's common level or its bin of about equal size, and -1 for the rest."""
    if isinstance(values, Labels):
        return common_levels(values).codes
    missing = np.isnan(values)
    ordered = np.sort(values[~missing])
    # Equal values share their middle rank, or a column of mostly zeros would be a single group.
    twice_rank = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
    return np.where(missing, -1, twice_rank * N_GROUPS // max(2 * len(ordered), 1))


def by_relevance(columns: Mapping[str, Values], target: Values) -> list[str]:
    """The names, by the share of the target's variance that lies between a column's groups, beyond chance."""
    if isinstance(target, Labels):
        y = (common_levels(target).codes[:, None] == np.arange(N_GROUPS)).astype(float)
    else:
        y = np.where(np.isnan(target), np.nan, target.astype(float))[:, None]
    y = np.nan_to_num(y - np.nanmean(y, axis=0)).T.copy()
    variance = float(np.square(y).sum()) / y.shape[1]

    def explained(name: str) -> float:
        groups = groups_of(columns[name]) + 1
        sizes = np.bincount(groups)
        between = sum(np.square(np.bincount(groups, part)) @ (1 / np.maximum(sizes, 1)) for part in y)
        return float(between - np.count_nonzero(sizes) * variance)

    return sorted(columns, key=explained, reverse=True)
