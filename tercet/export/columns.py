"""The graph's inputs and their encoding: the counterpart of each class in `data_modules.encoding`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from tercet.data_modules.columns.levels import level_key, positions_of
from tercet.data_modules.encoding.effects.terms import Effects, Factor, LevelTerm, Term
from tercet.data_modules.encoding.features import (
    Calendar,
    Codes,
    Exposure,
    Feature,
    Interaction,
    LevelCount,
    Levels,
    MissingFlag,
    Number,
    Rank,
    ValueFlags,
    WordFlags,
)
from tercet.data_modules.forecasting.forecast import Forecast
from tercet.data_modules.preparation import LARGEST_NUMBER
from tercet.data_modules.reading.typing.marks import MISSING_TEXT, MISSING_VALUE
from tercet.data_modules.table import ColumnType, Labels
from tercet.export.forecast import offset_and_scale
from tercet.export.graph import DOUBLE, STRING, Graph, Tensor
from tercet.export.times import date_part, filled, last_not_above
from tercet.export.words import run_flags, word_effect, word_flags
from tercet.trainers.predictor import Predictor

_NUMBERS = {"number": "a number; NaN if missing", "date": "seconds since 1970-01-01 00:00; NaN if missing"}


@dataclass(frozen=True)
class Input:
    """One column of the table."""

    values: Tensor  # (rows, 1): numbers with NaN for missing, or the codes of levels
    missing: Tensor
    usable: Tensor
    texts: Tensor | None = None  # (rows,), with an empty text where it is missing
    known: tuple[str, ...] = ()  # the levels that the codes stand for


def encode(graph: Graph, predictor: Predictor) -> tuple[Tensor, Tensor]:
    """The encoded rows, and whether each has any value that the model can use. Both are 2-D."""
    encoder = predictor.encoder
    inputs = {
        name: _input(graph, name, predictor.types[name], encoder.categories.get(name)) for name in encoder.columns
    }
    encoded = [piece for feature in encoder.features for piece in _pieces(feature, inputs)]
    usable = [column.usable for name, column in inputs.items() if name not in encoder.read_by_words]
    usable += [inputs[name].missing.op("Not") for name in encoder.read_by_words]
    any_usable = reduce(lambda some, more: some.op("Or", more), usable)
    if predictor.exposure_column:
        any_usable = any_usable.op("And", inputs[predictor.exposure_column].values.op("Greater", 0.0))
    return graph.op("Concat", *encoded, axis=1), any_usable


def _input(graph: Graph, name: str, type_: ColumnType, levels: Levels | None) -> Input:
    if levels is None and type_.kind != "text":
        numbers = graph.input(name, DOUBLE, _NUMBERS[type_.kind]).with_axis()
        usable = numbers.op("Abs").op("LessOrEqual", LARGEST_NUMBER)
        return Input(usable.where(numbers, math.nan), usable.op("Not"), usable)
    texts = graph.input(name, STRING, f"{'a category' if levels else 'text'}; empty if missing")
    known = levels.known if levels else ()
    codes = _codes(texts, known, type_)
    missing = codes.op("Equal", len(known))
    usable = codes.op("GreaterOrEqual", 0).op("And", missing.op("Not"))
    texts = missing.where(np.array("", object), texts)
    return Input(codes.with_axis(), missing.with_axis(), usable.with_axis(), texts, known)


def _pieces(feature: Feature, inputs: Mapping[str, Input]) -> list[Tensor]:
    column = inputs[feature.columns[0]]
    values = column.values
    match feature:
        case Number():
            return _powers(_unusable(column, feature.ordinary).where(float(feature.fill), values), feature.degree)
        case Rank():
            return _powers(filled(values, _interpolated(values, feature), 0.0), feature.degree)
        case MissingFlag():
            return [_unusable(column, feature.ordinary).as_double()]
        case ValueFlags():
            distances = (values - np.array(feature.values, np.float64)).op("Abs")
            return [distances.op("LessOrEqual", feature.margins).as_double()]
        case Levels():
            # Gather counts negative positions from the end, as NumPy does.
            place = values.pick(feature.column_of_code.astype(np.int64))
            one_hot = place.op("Equal", np.arange(len(feature.shares))).as_double()
            return [place.op("Less", 0).where(np.array(feature.shares), one_hot)]
        case Codes():
            return [values.pick(feature.renumbered)]
        case LevelCount():
            return [values.pick(feature.log_counts).as_double()]
        case WordFlags() if column.texts:
            return [(run_flags if feature.are_runs else word_flags)(column.texts, feature.words)]
        case Calendar():
            parts = zip(feature.parts, feature.fills, strict=True)
            pieces = {part: filled(values, date_part(values, part), fill) for part, fill in parts}
            if feature.last_day is not None:
                pieces["days"] = pieces["days"].op("Min", feature.last_day)
            return list(pieces.values())
        case Forecast():
            codes = [_factor_codes(factor, inputs[factor.column]) for factor in feature.series.factors]
            return offset_and_scale(feature, values, codes)
        case Exposure():
            return [values.op("Log")]
        case Interaction():
            first, second = (
                values.graph.op("Concat", *_pieces(factor, inputs), axis=1).op("Gather", places, axis=1)
                for factor, places in zip(feature.factors, np.array(feature.pairs).T, strict=True)
            )
            return [first * second]
        case Effects():
            effects = [(term.name, _effect(term, inputs)) for term in feature.terms]
            return [
                values.graph.op("Sum", *(effect for name, effect in effects if group in (name, feature.groups[-1])))
                for group in feature.groups
            ]
    raise NotImplementedError(f"{type(feature).__name__} has no counterpart in ONNX")


def _effect(term: Term, inputs: Mapping[str, Input]) -> Tensor:
    if not isinstance(term, LevelTerm):
        texts = inputs[term.column].texts
        assert texts
        return word_effect(texts, term)
    keys, *second = (_factor_codes(factor, inputs[factor.column]) for factor in term.factors)
    if second:
        keys = keys.op("Min", second[0]).op("Less", 0).where(-1, keys * term.factors[1].n_codes + second[0])
    places = keys.op("Squeeze", [1]).look_up(term.cells.tolist(), range(len(term.cells)), -1)
    return places.pick(np.pad(term.coefficients, ((0, 1), (0, 0)))).as_double()


def _factor_codes(factor: Factor, column: Input) -> Tensor:
    if isinstance(factor, Levels):  # it may order the levels in another way than the input's codes do
        recoded = factor.codes(Labels(np.append(np.arange(len(column.known)), -1), column.known))
        return column.values.pick(np.append(recoded, -1))
    numbers = date_part(column.values, factor.part) if factor.part else column.values
    below = last_not_above(numbers, factor.values)
    return below.pick(factor.values).op("Equal", numbers).op("And", column.usable).where(below, -1)


def _unusable(column: Input, ordinary: tuple[float, ...] | None) -> Tensor:
    if not ordinary:
        return column.missing
    wild = column.values.op("Less", float(ordinary[0])).op("Or", column.values.op("Greater", float(ordinary[1])))
    return wild.op("Or", column.missing)


def _powers(x: Tensor, degree: int) -> list[Tensor]:
    return [x, *(x.op("Pow", float(power)) for power in range(2, degree + 1))]


def _interpolated(x: Tensor, rank: Rank) -> Tensor:
    knots, scores = np.array(rank.knots, np.float64), np.array(rank.scores, np.float64)
    slopes = np.append(np.diff(scores) / np.diff(knots), 0.0)
    x = x.op("Max", knots[0])
    below = last_not_above(x, knots)
    return (x - below.pick(knots)) * below.pick(slopes) + below.pick(scores)


def _codes(texts: Tensor, known: tuple[str, ...], type_: ColumnType) -> Tensor:
    """As `Levels.codes` gives them. Only ASCII is lowered, so the other usual spellings are listed."""
    positions = positions_of(known)
    spellings = {
        spelling.encode(errors="replace").lower(): positions[level_key(spelling)]
        for form in (*positions, *known)
        for spelling in (form, form.lower(), form.upper(), form.title(), form.capitalize(), f"{form}.0")
        if level_key(spelling) in positions
    }
    marks = (MISSING_TEXT if type_.kind == "text" else MISSING_VALUE) - set(type_.spelling.get("levels", "").split())
    spellings |= {mark.encode(): len(known) for mark in sorted(marks)}
    return texts.lowered().look_up(list(spellings), list(spellings.values()), -1)
