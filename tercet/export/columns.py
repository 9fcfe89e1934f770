"""The graph's inputs and their encoding: the counterpart of each class in `data_modules.features`."""

import math
from functools import reduce
from typing import assert_never

import numpy as np

from tercet.data_modules.columns.levels import level_key, positions_of
from tercet.data_modules.encoding.features import (
    DAYS_PER_YEAR,
    SECONDS_PER_DAY,
    WEEKDAYS,
    Calendar,
    Feature,
    Levels,
    MissingFlag,
    Number,
    Rank,
    ValueFlags,
)
from tercet.data_modules.preparation import LARGEST_NUMBER
from tercet.data_modules.reading.typing.marks import MISSING_TEXT, MISSING_VALUE
from tercet.data_modules.table import ColumnType
from tercet.export.graph import DOUBLE, ML, STRING, Graph, Tensor
from tercet.trainers.predictor import Predictor

UNSEEN, MISSING = -1, -2
_NUMBERS = {"number": "a number; NaN if missing", "date": "seconds since 1970-01-01 00:00; NaN if missing"}


def encode(graph: Graph, predictor: Predictor) -> tuple[Tensor, Tensor]:
    """The encoded rows, and whether each has any value that the model can use. Both are 2-D."""
    features = predictor.encoder.features
    categories = {feature.column: feature for feature in features if isinstance(feature, Levels)}
    values, usable = {}, []
    for name in predictor.encoder.columns:
        type_ = predictor.types[name]
        if name in categories:
            texts = graph.input(name, STRING, "a category; empty if missing")
            values[name] = _locate(texts, categories[name], type_).with_axis()
            usable.append(values[name].op("GreaterOrEqual", 0))
        else:
            numbers = graph.input(name, DOUBLE, _NUMBERS[type_.kind]).with_axis()
            usable.append(numbers.op("Abs").op("LessOrEqual", LARGEST_NUMBER))
            values[name] = usable[-1].where(numbers, math.nan)
    encoded = [piece for feature in features for piece in _pieces(feature, values[feature.column])]
    return graph.op("Concat", *encoded, axis=1), reduce(lambda some, more: some.op("Or", more), usable)


def _pieces(feature: Feature, values: Tensor) -> list[Tensor]:
    match feature:
        case Number():
            return _powers(_filled(values, values, feature.fill), feature.degree)
        case Rank():
            return _powers(_filled(values, _interpolated(values, feature), 0.0), feature.degree)
        case MissingFlag():
            return [values.op("IsNaN").as_double()]
        case ValueFlags():
            return [values.op("Equal", np.array(feature.values, np.float64)).as_double()]
        case Levels():
            return [_one_hot(values, feature)]
        case Calendar():
            days = values.op("Floor") / float(SECONDS_PER_DAY)
            parts = zip(feature.parts, feature.fills, strict=True)
            return [_filled(values, _calendar_part(days, part), fill) for part, fill in parts]
    assert_never(feature)


def _filled(values: Tensor, result: Tensor, fill: float) -> Tensor:
    return values.op("IsNaN").where(float(fill), result)


def _powers(x: Tensor, degree: int) -> list[Tensor]:
    return [x, *(x.op("Pow", float(power)) for power in range(2, degree + 1))]


def _interpolated(x: Tensor, rank: Rank) -> Tensor:
    """By a binary search of the knots, which needs no array of rows times knots."""
    knots, scores = np.array(rank.knots, np.float64), np.array(rank.scores, np.float64)
    slopes = np.append(np.diff(scores) / np.diff(knots), 0.0)
    n_steps = (len(knots) - 1).bit_length()
    knots = np.pad(knots, (0, 2**n_steps - len(knots)), constant_values=np.inf)
    x = x.op("Max", knots[0])
    below = x.graph.op("Identity", 0)
    for step in reversed(range(n_steps)):
        probe = below + 2**step
        below = x.op("GreaterOrEqual", probe.pick(knots)).where(probe, below)
    return (x - below.pick(knots)) * below.pick(slopes) + below.pick(scores)


def _calendar_part(days: Tensor, part: str) -> Tensor:
    if part == "days":
        return days
    if part in WEEKDAYS:
        from_monday = days.op("Floor") + 3.0
        weekday = from_monday - (from_monday / 7.0).op("Floor") * 7.0
        return weekday.op("Equal", WEEKDAYS.index(part) + 1.0).as_double()
    cycle, wave = part.split("_")
    angle = days * (2 * math.pi / DAYS_PER_YEAR) if cycle == "season" else (days - days.op("Floor")) * (2 * math.pi)
    return angle.op("Sin") if wave == "sin" else angle.cos()


def _locate(texts: Tensor, feature: Levels, type_: ColumnType) -> Tensor:
    """Each text's position among the known levels, or UNSEEN or MISSING.

    Only the C locale is on every machine, and it lowers only ASCII. So the other usual spellings are listed.
    """
    known = feature.levels + feature.pooled
    positions = positions_of(known)
    spellings = {
        spelling.encode(errors="replace").lower(): positions[level_key(spelling)]
        for level in known
        for form in (level, level_key(level))
        for spelling in (form, form.lower(), form.upper(), form.title(), form.capitalize(), f"{form}.0")
        if level_key(spelling) in positions
    }
    marks = (MISSING_TEXT if type_.kind == "text" else MISSING_VALUE) - set(type_.spelling.get("levels", "").split())
    spellings |= {mark.encode(): MISSING for mark in sorted(marks)}
    return texts.op("StringNormalizer", case_change_action="LOWER", is_case_sensitive=1, locale="C").op(
        "LabelEncoder",
        domain=ML,
        keys_strings=list(spellings),
        values_int64s=list(spellings.values()),
        default_int64=UNSEEN,
    )


def _one_hot(located: Tensor, feature: Levels) -> Tensor:
    n_levels, n_columns = len(feature.levels), len(feature.shares)
    # Gather counts negative positions from the end, as NumPy does.
    columns = np.minimum(np.arange(n_levels + len(feature.pooled) + 2), n_levels)
    columns[UNSEEN] = n_levels if feature.has_other else -1
    columns[MISSING] = n_columns - 1 if feature.has_missing else -1
    column = located.pick(columns)
    return column.op("Less", 0).where(np.array(feature.shares), column.op("Equal", np.arange(n_columns)).as_double())
