"""Applies a saved model to a new table, chunk by chunk, and notes what is doubtful about each row."""

import shlex
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from tercet.data_modules.encoding.dates import days_since_1970
from tercet.data_modules.percentages import in_trained_scale
from tercet.data_modules.preparation import LARGEST_NUMBER
from tercet.data_modules.reading import read_table
from tercet.data_modules.scanning import block_rows
from tercet.data_modules.table import (
    Array,
    Chunk,
    ColumnType,
    Labels,
    ReadOptions,
    Values,
    encoding_hint,
    is_missing,
    match_column,
)
from tercet.data_modules.threads import in_threads
from tercet.errors import ConfigError, DataError, nearest
from tercet.progress import showing_progress, working
from tercet.storage.row_files import prediction_columns
from tercet.trainers.metrics import Metrics, Piece
from tercet.trainers.predictor import Predictor
from tercet.trainers.shapley import Explainer, Explanation

# A value is out of range when it lies beyond the training values by this share of their range.
FAR = 0.5
MANY_LATER = 0.02  # of the rows; a few held-out rows are later by chance
NO_PREDICTION, OUT_OF_RANGE, BY_WORDS = "no prediction", "out of range", "unseen, read by its words"
LATER = "after the training dates"
MAX_LISTED = 20  # columns in a message


@dataclass(frozen=True)
class Predicted:
    """The predictions for one chunk of rows."""

    outputs: Array  # NaN in rows with no usable feature
    bounds: tuple[Array, Array] | None
    doubts: dict[str, dict[str, Array]]  # by kind, then column: a mask of rows
    columns: dict[str, Values]  # as read, under the model's names


class Prediction:
    def __init__(
        self,
        predictor: Predictor,
        source: Any,
        options: ReadOptions | None = None,
        level: float | None = None,
        always: bool = False,
    ) -> None:
        """With `always`, a row with no usable feature is predicted too, from what stands in for missing values."""
        self._predictor, self._level, self._always = predictor, level, always
        if level is not None:
            _check_interval(predictor, level)
        table = read_table(source, options or ReadOptions(), predictor.types, keep_empty_rows=True)
        self.table = in_trained_scale(table, predictor.types)
        self._aliases = self._positions() or {name: name for name in predictor.types}
        self._names = self._find(predictor.encoder.columns)
        self._changes = table.changes(list(self._names.values()))
        self.counts: Counter[str] = Counter()  # of rows, by kind of doubt
        self._later: Counter[str] = Counter()  # rows after the training dates, by column
        self._unusable: dict[str, Counter[str]] = {name: Counter() for name in self._names}  # cells, by kind of doubt

    def chunks(self, more_columns: Sequence[str] = ()) -> Iterator[Predicted]:
        with working("Predicting", self.table.n_rows) as task:
            for predicted in self._predict_chunks(more_columns):
                task.done += len(predicted.outputs)
                yield predicted

    def outputs(self) -> Array:
        """(rows, d_out) of the whole table. With no column of notes to look at, the caller is warned instead."""
        pieces = [predicted.outputs for predicted in self.chunks()]
        self.warn(stacklevel=4)
        return np.concatenate(pieces or [np.empty((0, self._predictor.d_out))])

    def columns(self, predicted: Predicted) -> dict[str, Values]:
        """What `tercet predict` adds to the rows."""
        target, unusable = self._predictor.scorer.target, np.isnan(predicted.outputs[:, 0])
        columns = prediction_columns(target, predicted.outputs)
        if isinstance(labels := columns["prediction"], Labels):
            labels.codes[unusable] = -1
        if predicted.bounds:
            columns["lower"], columns["upper"] = (np.where(unusable, np.nan, end) for end in predicted.bounds)
        self.counts[NO_PREDICTION] += int(unusable.sum())
        return columns | {"notes": _notes(predicted.doubts, unusable)}

    def explanations(self, progress: bool = True) -> Iterator[tuple[Predicted, Explanation]]:
        """For each chunk. After some seconds, `progress` shows on stderr."""
        explainer = Explainer(self._predictor)
        with (
            showing_progress(also_in_log=True) if progress else nullcontext(),
            working("Explaining", self.table.n_rows) as task,
        ):
            for predicted in self._predict_chunks():
                pieces = []
                for piece in explainer.explain(predicted.columns):
                    pieces.append(piece)
                    task.done += len(piece.baseline)
                explanation, unusable = Explanation.join(pieces), np.isnan(predicted.outputs[:, 0])
                explanation.baseline[unusable] = explanation.effects[unusable] = np.nan
                yield predicted, explanation

    def evaluate(self) -> tuple[Metrics, dict[str, int]]:
        """The metrics, and the rows by what became of them."""
        predictor, target = self._predictor, self._predictor.scorer.target
        rows: Counter[str] = Counter()

        def piece(predicted: Predicted) -> Piece:
            y = target.numbers(predicted.columns[target.column])
            weight: Any = predicted.columns.get(predictor.weight_column or "")
            reasons = {
                "no target": np.isnan(y),
                "unseen class": (y < 0) & bool(target.classes),
                "no logarithm": target.impossible(y),
                "no weight": ~(weight > 0) if weight is not None else False,
                NO_PREDICTION: np.isnan(predicted.outputs[:, 0]),
            }
            scored = np.ones(len(y), dtype=bool)
            for reason, left_out in reasons.items():
                rows[reason] += int((scored & left_out).sum())
                scored &= np.logical_not(left_out)
            rows["scored"] += int(scored.sum())
            return predicted.outputs[scored], y[scored], None if weight is None else weight[scored]

        pieces = [scored for scored in map(piece, self.chunks([target.column])) if len(scored[1])]
        if not pieces:
            reasons = ", ".join(f"{n} with {why}" for why, n in (+rows).items())
            raise DataError(f"No row can be scored: {reasons or 'the table has none'}.")
        return predictor.scorer.score(pieces), {"read": self.table.n_rows, **+rows}

    def remarks(self) -> list[str]:
        """What is doubtful about whole columns, once all chunks are predicted."""
        remarks, n_rows = list(self._changes), self.table.n_rows
        if units := ", ".join(f"{unit!r} in {name!r}" for name, unit in self._new_units().items()):
            remarks.append(f"Training had no units where this table has {units}. The numbers are not converted.")
        unusable = [
            f"{name!r} ({' or '.join(kinds)})"
            for name, kinds in self._unusable.items()
            # A gap in a single row is just a gap.
            if 0 < kinds.total() == n_rows and (n_rows > 1 or "missing" not in kinds)
        ]
        if unusable:
            more = f" and {len(unusable) - MAX_LISTED:,} more" if len(unusable) > MAX_LISTED else ""
            remarks.append(f"No row has a usable value in {', '.join(unusable[:MAX_LISTED])}{more}.")
        for name, n_later in self._later.most_common(1):
            if n_later >= MANY_LATER * n_rows:
                remarks.append(
                    f"{n_later:,} of {n_rows:,} rows lie after the training dates in {name!r}, and this model was not "
                    f"made for the future. For one that is, train with {shlex.quote(f'data.time={name}')}."
                )
        return remarks

    def warn(self, stacklevel: int) -> None:
        for remark in self.remarks():
            warnings.warn(remark, stacklevel=stacklevel)

    def _new_units(self) -> dict[str, str]:
        """By column, the units of numbers which had none in training. They may mean another scale."""

        def unit(type_: ColumnType) -> str | None:
            return "%" if type_.spelling.get("shown") == "percent" else type_.spelling.get("unit")

        units = {name: unit(self.table.types[there]) for name, there in self._names.items()}
        return {name: now for name, now in units.items() if now and not unit(self._predictor.types[name])}

    def _predict_chunks(self, more_columns: Sequence[str] = ()) -> Iterator[Predicted]:
        names, weight = self._names | self._find(more_columns), self._predictor.weight_column
        if weight and (found := match_column(self._aliases.get(weight, ""), self.table.types)):
            names[weight] = found
        chunks = self.table.chunks(list(set(names.values())))
        return map(self._counted, in_threads(lambda chunk: self._predict(chunk, names), chunks))

    def _counted(self, predicted: Predicted) -> Predicted:
        for kind, masks in predicted.doubts.items():
            if kind == LATER:
                self._later.update({name: int(mask.sum()) for name, mask in masks.items()})
                continue
            self.counts[kind] += int(np.any(list(masks.values()), axis=0).sum())
            for name, mask in masks.items() if kind not in (OUT_OF_RANGE, BY_WORDS) else ():
                self._unusable[name][kind] += int(mask.sum())
        return predicted

    def _positions(self) -> dict[str, str] | None:
        """Without headers, a table that lacks only the target has its later columns one place to the left."""
        trained, given = list(self._predictor.types), list(self.table.types)
        if any(names != [str(place) for place in range(len(names))] for names in (trained, given)) or given == trained:
            return None
        if len(given) != len(trained) - 1:
            raise DataError(
                f"Columns without names are matched by place. The model's table had {len(trained)}, with the target, "
                f"but this one has {len(given)}."
            )
        trained.remove(self._predictor.scorer.target.column)
        return dict(zip(trained, given, strict=True))

    def _find(self, names: Sequence[str]) -> dict[str, str]:
        present = self.table.types
        found = {name: match_column(self._aliases[name], present) if name in self._aliases else None for name in names}
        if absent := [name for name, there in found.items() if there is None]:
            others = [name for name in present if name not in found.values()]
            listed = ", ".join(map(repr, absent[:MAX_LISTED]))
            alike = nearest(absent[0], others)
            fix = f"If it is {alike!r}, rename that." if alike else "Add what is lacking; a cell may be empty."
            raise DataError(f"The table lacks {listed}, which the model needs. {fix}{encoding_hint(self.table)}")
        return {name: there for name, there in found.items() if there is not None}

    def _predict(self, chunk: Chunk, names: dict[str, str]) -> Predicted:
        predictor, encoder = self._predictor, self._predictor.encoder
        columns = {name: chunk.columns[there] for name, there in names.items()}
        doubts: dict[str, dict[str, Array]] = {}
        n_unusable = np.zeros(chunk.n_rows, dtype=np.int32)

        def doubt(kind: str, name: str, rows: Array, unusable: bool = True) -> None:
            if rows.any():
                doubts.setdefault(kind, {})[name] = rows
                n_unusable[rows] += unusable

        for name in encoder.columns:
            values, unreadable = columns[name], chunk.unreadable.get(names[name], np.False_)
            if name in predictor.ranges and not isinstance(values, Labels):
                numbers = days_since_1970(values) if values.dtype.kind == "M" else values
                low, high = predictor.ranges[name]
                if values.dtype.kind == "M" and predictor.time_column is None and not 0 <= low <= high < 1:
                    doubt(LATER, name, numbers > high, unusable=False)
                low, high = low - FAR * (high - low), high + FAR * (high - low)
                if low <= numbers.min() and numbers.max() <= high:
                    continue
                if (infinite := np.abs(numbers) > LARGEST_NUMBER).any():
                    values = columns[name] = np.where(infinite, np.nan, values)
                    unreadable = unreadable | infinite
                doubt(OUT_OF_RANGE, name, ((numbers < low) | (numbers > high)) & ~infinite, unusable=False)
            doubt("unreadable", name, np.broadcast_to(unreadable, chunk.n_rows))
            doubt("missing", name, is_missing(values) & ~unreadable)
        if exposure := predictor.exposure_column:
            doubt(OUT_OF_RANGE, exposure, np.asarray(columns[exposure]) <= 0)
        for name, levels in encoder.categories.items():
            by_words = name in encoder.read_by_words
            doubt(BY_WORDS if by_words else "unseen", name, levels.unseen(columns[name]), unusable=not by_words)

        outputs, bounds = np.empty((chunk.n_rows, predictor.d_out)), np.empty((2, chunk.n_rows))
        step = block_rows(len(encoder.names))
        with np.errstate(all="ignore"):
            for rows in (slice(start, start + step) for start in range(0, chunk.n_rows, step)):
                block = columns if step >= chunk.n_rows else {name: values[rows] for name, values in columns.items()}
                x = encoder.encode(block)
                by_member = predictor.member_outputs(x)
                outputs[rows] = predictor.blended(by_member)
                if self._level is not None:
                    bounds[:, rows] = predictor.bounds(block, x, by_member, self._level)
        if not self._always:
            outputs[n_unusable == len(encoder.columns)] = np.nan
        return Predicted(outputs, None if self._level is None else (bounds[0], bounds[1]), doubts, columns)


def _check_interval(predictor: Predictor, level: float) -> None:
    if not 0 < level < 1:
        raise ConfigError(f"The interval's level must lie between 0 and 1, such as 0.9, not {level:g}.")
    if predictor.scorer.target.classes:
        raise ConfigError("Intervals are for regression. For classes, see the probabilities.")
    if predictor.interval is None:
        raise ConfigError(
            "This model has no interval: the classical one needs an unpenalised least-squares fit at its optimum, and "
            "any other needs validation rows. Train again with data.valid_size=0.2."
        )


def _notes(doubts: dict[str, dict[str, Array]], unusable: Array) -> Labels:
    """One text for each distinct combination of doubts."""
    codes = np.full(len(unusable), -1, dtype=np.int32)
    if not doubts:
        return Labels(codes, [])
    flags = np.array([mask for masks in doubts.values() for mask in masks.values()])
    rows = np.flatnonzero(flags.any(axis=0))
    packed = np.ascontiguousarray(np.packbits(flags[:, rows], axis=0).T)
    _, first, codes[rows] = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)

    def note(row: int) -> str:
        found = {kind: [name for name, mask in masks.items() if mask[row]] for kind, masks in sorted(doubts.items())}
        parts = [f"{kind}: {', '.join(names)}" for kind, names in found.items() if names]
        return "; ".join([NO_PREDICTION] * bool(unusable[row]) + parts)

    return Labels(codes, [note(row) for row in rows[first]])
