"""One row's explanation in words and numbers. The report uses the same words."""

from collections.abc import Mapping

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.table import Array, Values
from tercet.terminal.data import cell_text
from tercet.terminal.text import TINY, counted, number, table, visible
from tercet.trainers.metrics import predicted_classes, probabilities

MAX_LISTED = 8


def explained_quantity(target: Target, predicted_class: str = "the predicted class") -> str:
    """What the baseline and the effects add up to."""
    if target.classes:
        return f"the log odds of {target.classes[target.positive] if target.is_binary else predicted_class}"
    return f"the logarithm of {target.column}" if target.outputs_are_logarithms else target.column


def leading_effects(columns: Mapping[str, Values], row: int, effects: Array, limit: int) -> list[tuple[str, float]]:
    """Such as ("age = 41", 0.3), the largest first. `effects` are this row's, in the order of `columns`."""
    names = list(columns)
    leading = np.argsort(-np.abs(effects), kind="stable")[: min(limit, _count_effects(effects))]
    cells = [cell_text(columns[names[place]], row) or "(missing)" for place in leading]
    return [(f"{names[place]} = {cell}", float(effects[place])) for place, cell in zip(leading, cells, strict=True)]


def describe_row(target: Target, columns: Mapping[str, Values], outputs: Array, baseline: float, effects: Array) -> str:
    """Of a table with one row."""
    if np.isnan(baseline):
        return "There is no prediction to explain, because the row has no usable value."
    if target.classes:
        chosen = int(predicted_classes(target, outputs)[0])
        judged = target.positive if target.is_binary else chosen
        probability, quantity = probabilities(outputs)[0, judged], explained_quantity(target, target.classes[judged])
        result = f"{target.classes[chosen]}, with a probability of {probability:.3g} for {target.classes[judged]}"
    else:
        result, quantity = number(float(target.backward(outputs[0, 0]))), explained_quantity(target)
    listed, total = leading_effects(columns, 0, effects, MAX_LISTED), float(effects.sum())
    if n_others := _count_effects(effects) - len(listed):
        listed.append((counted(n_others, "other column"), total - sum(effect for _, effect in listed)))
    rows = [[name, "raises it by" if effect > 0 else "lowers it by", number(abs(effect), 4)] for name, effect in listed]
    rows.append(["which gives", "", number(baseline + total)])
    sentences = f"The prediction for {target.column} is {result}.", f"How the row's values move {quantity}:"
    return "\n".join([*map(visible, sentences), table(["from the baseline", "", number(baseline)], rows, left=(0, 1))])


def _count_effects(effects: Array) -> int:
    """Those that are more than rounding error."""
    return int(np.count_nonzero(np.abs(effects) > TINY * np.abs(effects).max()))
