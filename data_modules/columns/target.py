"""The column to predict, and the way between its values and the numbers that a model is trained on."""

from dataclasses import dataclass, replace

import numpy as np

from tercet.data_modules.columns.levels import (
    as_labels,
    count_spellings,
    in_order,
    level_key,
    locate,
    merge_spellings,
    positions_of,
)
from tercet.data_modules.settings import DataSettings
from tercet.data_modules.table import Array, Labels, Values, is_missing
from tercet.errors import ConfigError, DataError

FEW_CLASSES, MAX_CLASSES = 20, 1000
UNSEEN_CLASS = -1
YES = ("1", "true", "yes")
LARGEST_LOG = 700.0  # its exponential is still finite


@dataclass(frozen=True)
class Target:
    column: str
    classes: tuple[str, ...] = ()  # none for regression
    transform: str | None = None
    # With one, the link is a logarithm, and the target's variance is proportional to its mean to this power.
    variance_power: float | None = None
    # Of two classes: the number of the one that is looked for, and the probability from which a row is given it.
    # The one output is the log odds of the second class, whichever is positive.
    positive: int = 1
    threshold: float = 0.5

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def require_two_classes(self, setting: str) -> None:
        if not self.is_binary:
            has = f"has {len(self.classes):,}: {self._listed_classes}" if self.classes else "is a number"
            raise ConfigError(f"{setting} needs a target of two classes, and {self.column!r} {has}.")

    def with_positive(self, setting: str | bool | None, y: Array) -> "Target":
        """By `data.positive`. Auto is the class that says yes, or else the rarer one among the class numbers `y`."""
        if setting is None:
            return self
        if setting != "auto":
            self.require_two_classes("data.positive")
            # YAML reads an unquoted yes or no as a boolean.
            names = [str(setting), *([] if isinstance(setting, str) else ["yes" if setting else "no"])]
        elif self.is_binary:
            names = [*YES, self.classes[int(2 * y.sum() <= len(y))]]
        else:
            return self
        positions = positions_of(self.classes)
        if not (found := [positions[key] for key in map(level_key, names) if key in positions]):
            raise ConfigError(f"data.positive: {self.column!r} has no class {setting!r}, only {self._listed_classes}.")
        return replace(self, positive=found[0])

    @property
    def _listed_classes(self) -> str:
        return ", ".join(map(repr, self.classes[:FEW_CLASSES])) + ", ..." * (len(self.classes) > FEW_CLASSES)

    @property
    def has_log_link(self) -> bool:
        return self.variance_power is not None

    @property
    def outputs_are_logarithms(self) -> bool:
        return self.has_log_link or bool(self.transform)

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def d_out(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    def labels(self, kind: str) -> Array:
        """The classes as a column of this kind has them: numbers, booleans or text."""
        if kind == "number":
            numbers = np.array(self.classes, dtype=np.float64)
            return numbers.astype(np.int64) if (numbers == numbers.round()).all() else numbers
        return np.array([False, True]) if self.classes == ("False", "True") else np.array(self.classes, dtype=object)

    def numbers(self, values: Values) -> Array:
        """The values of a regression target or the classes' numbers, with NaN for missing."""
        if not self.classes:
            return _digits_as_numbers(values) if isinstance(values, Labels) else values
        located = locate(as_labels(values), positions_of(self.classes), UNSEEN_CLASS, UNSEEN_CLASS)
        return np.where(is_missing(values), np.nan, located)

    def forward(self, y: Array) -> Array:
        return np.log(y) if self.transform else y

    def backward(self, output: Array) -> Array:
        return np.exp(np.minimum(output, LARGEST_LOG)) if self.outputs_are_logarithms else output

    @property
    def allows_zero(self) -> bool:
        return not (self.transform or self.variance_power == 2)

    def impossible(self, y: Array) -> Array:
        """A mask of the values that have no loss."""
        return (y < 0 if self.allows_zero else y <= 0) & self.outputs_are_logarithms

    def to_interval_scale(self, outputs: Array) -> Array:
        """Intervals have one width on a scale where the variance is constant. Under a log link, that is a power."""
        return np.exp(self._interval_power * outputs) if self._interval_power else outputs

    def from_interval_scale(self, ends: Array) -> Array:
        """In the table's units."""
        return np.maximum(ends, 0) ** (1 / self._interval_power) if self._interval_power else self.backward(ends)

    def interval_errors(self, y: Array, outputs: Array) -> Array:
        actual = y**self._interval_power if self._interval_power else np.log(y) if self.outputs_are_logarithms else y
        return actual - self.to_interval_scale(outputs)

    @property
    def _interval_power(self) -> float:
        return 0.0 if self.variance_power is None else 1 - self.variance_power / 2


def _digits_as_numbers(labels: Labels) -> Array:
    numbers: Array = np.array([*(float(it) if it.isdecimal() else np.nan for it in labels.levels), np.nan])[
        labels.codes
    ]
    return numbers


def describe_target(column: str, values: Values, settings: DataSettings, variance_power: float | None = None) -> Target:
    if is_missing(values).all():
        raise DataError(f"The target {column!r} has no values.")
    if isinstance(values, Labels):
        # Zeros in front make codes of digits, but very many different ones in a target are padded amounts.
        are_amounts = settings.task == "regression" or (settings.task == "auto" and len(values.levels) > FEW_CLASSES)
        if are_amounts and all(map(str.isdecimal, values.levels)):
            return Target(column, transform=settings.target_transform)
        if settings.task == "regression":
            example = next(level for level in values.levels if not level.isdecimal())
            raise DataError(
                f"data.task=regression needs numbers, but the target {column!r} is text, like {example!r}. "
                "To leave out the rows that have no number, list it in data.numeric."
            )
    elif values.dtype.kind == "M":
        raise DataError(f"The target {column!r} holds dates. Choose a column of numbers or classes.")
    else:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        two_valued = low < high and not ((values > low) & (values < high)).any()
        if settings.task == "regression" or (settings.task == "auto" and (variance_power or not two_valued)):
            return Target(column, transform=settings.target_transform, variance_power=variance_power)
    if settings.target_transform:
        raise DataError(f"data.target_transform is for regression, but the target {column!r} holds classes.")
    counts = merge_spellings(count_spellings(as_labels(values)))
    if len(counts) > MAX_CLASSES or len(counts) > max(FEW_CLASSES, 0.9 * counts.total()):
        raise DataError(
            f"The target {column!r} has {len(counts):,} different values in {counts.total():,} rows, such as "
            f"{next(iter(counts))!r}: too many for classes (at most {MAX_CLASSES:,}, and they must repeat)."
        )
    return Target(column, tuple(in_order(counts)))
