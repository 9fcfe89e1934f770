"""Chooses the features of each column from the training rows, and encodes any rows with them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from tercet.data_modules.columns.levels import in_order
from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.encoding.features import (
    DAYS_PER_YEAR,
    WEEKDAYS,
    Calendar,
    Feature,
    Levels,
    MissingFlag,
    Number,
    Rank,
    ValueFlags,
)
from tercet.data_modules.encoding.profile import NumberProfile, Profile
from tercet.data_modules.preparation import LARGEST_NUMBER, check_magnitude
from tercet.data_modules.scanning import Block
from tercet.data_modules.table import Array, Labels, Values
from tercet.errors import DataError

MAX_ENCODED_COLUMNS = 20_000
# A column with more than FEW_LEVELS levels pools those with fewer than MIN_LEVEL_ROWS rows.
FEW_LEVELS = 20
MIN_LEVEL_ROWS = 3
MAX_REMEMBERED_LEVELS = 10_000
QUANTILE_SAMPLE = 100_000
N_KNOTS = 256
MAX_VALUE_FLAGS, MAX_ALL_VALUE_FLAGS = 64, 256


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    n_embedded: int = 0  # the last features, which a network turns into waves

    @cached_property
    def spans(self) -> list[tuple[Feature, slice]]:
        ends = np.cumsum([0, *(len(feature.names) for feature in self.features)]).tolist()
        return list(zip(self.features, map(slice, ends, ends[1:]), strict=True))

    @cached_property
    def names(self) -> list[str]:
        """Distinct, even where a column of the table is called `x^2` or `intercept`."""
        taken = {"intercept": None}
        for name in (name for feature in self.features for name in feature.names):
            while name in taken:
                name += "'"
            taken[name] = None
        return list(taken)[1:]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @cached_property
    def scaled(self) -> list[bool]:
        """Which encoded columns `data.scale` applies to."""
        return [feature.scaled for feature, span in self.spans for _ in range(span.start, span.stop)]

    @property
    def one_hot_spans(self) -> list[slice]:
        """Each set of encoded columns that adds up to 1."""
        return [span for feature, span in self.spans if isinstance(feature, Levels)]

    def encode(self, columns: Mapping[str, Values], n_spare: int = 0) -> Array:
        """(rows, features + n_spare) in column order. The spare columns are the caller's to fill."""
        out = np.empty((len(columns[self.columns[0]]), len(self.names) + n_spare), order="F")
        for feature, span in self.spans:
            feature.write(columns[feature.column], out[:, span])  # type: ignore[arg-type]
        return out


def profile_block(dataset: Dataset, block: Block) -> Profile:
    profile = Profile.of(block.columns, dataset.roles, len(block.rows))
    for name, number in profile.numbers.items():
        if max(-number.low, number.high) > LARGEST_NUMBER:
            check_magnitude(np.asarray(block.columns[name]), name, dataset.tables, block.rows)
    return profile


def profile_training_rows(dataset: Dataset) -> Profile:
    profile = Profile()
    for part in dataset.scan_anywhere(dataset.part == TRAIN, profile_block, dataset.inputs, 0):
        profile += part
    return profile


def fit_encoder(dataset: Dataset, profile: Profile, model: str = "linear") -> Encoder:
    """Networks also get ValueFlags. For an ensemble, each number with many values enters again, last, as a Rank."""
    settings = dataset.settings
    names = [name for name in dataset.inputs if settings.features is not None or not profile.is_constant(name)]
    numbers = [name for name in names if name in profile.numbers]
    if len(numbers) * settings.degree > MAX_ENCODED_COLUMNS:
        raise _too_wide(len(numbers) * settings.degree)
    samples = _sample(dataset, numbers) if model != "linear" or settings.scale == "quantile" else {}
    features: list[Feature] = []
    flags: list[Feature] = []
    embedded: list[Feature] = []
    for name in names:
        if name in profile.spellings:
            features.append(_levels(name, profile.levels[name], profile.n_rows, settings.max_levels))
            continue
        extent = profile.extent(name)
        if name in profile.dates:
            features.append(_calendar(name, profile.dates[name]))
        elif settings.scale == "quantile" and len(samples[name]):
            features.append(_rank(name, samples[name], settings.degree))
        elif extent.varies or not extent.n_missing:
            if extent.n_present and max(-extent.low, extent.high) > LARGEST_NUMBER ** (1 / settings.degree):
                raise DataError(f"data.degree={settings.degree} is too high for the values of {name!r}.")
            features.append(Number(name, extent.mean, settings.degree))
        if extent.n_missing:
            features.append(MissingFlag(name))
        if model != "linear" and name in samples:
            values, counts = np.unique(samples[name], return_counts=True)
            if len(values) > 2:
                flags += _value_flags(name, values, counts)
                embedded += [_rank(name, samples[name], 1)] if model == "ensemble" else []
    if sum(len(feature.names) for feature in flags) > MAX_ALL_VALUE_FLAGS:  # sparse counts, not codes
        flags = []
    encoder = Encoder((*features, *flags, *embedded), len(embedded))
    if not features:
        raise DataError(
            "No column is left to predict from: all besides the target are ids, constants or dropped. "
            "Name the columns to use in data.features."
        )
    if len(encoder.names) > MAX_ENCODED_COLUMNS:
        raise _too_wide(len(encoder.names))
    return encoder


def _too_wide(n_columns: int) -> DataError:
    return DataError(
        f"The table encodes to {n_columns:,} columns, and the limit is {MAX_ENCODED_COLUMNS:,}. "
        "Choose columns with data.features, or lower data.max_levels or data.degree."
    )


def _levels(name: str, counts: Counter[str], n_rows: int, max_levels: int) -> Levels:
    by_size = sorted(counts, key=lambda level: (-counts[level], level.casefold()))
    common = [level for level in by_size if len(counts) <= FEW_LEVELS or counts[level] >= MIN_LEVEL_ROWS]
    kept = in_order((common or by_size)[:max_levels])
    sizes = [counts[level] for level in kept]
    n_other, n_missing = counts.total() - sum(sizes), n_rows - counts.total()
    shares = tuple(size / n_rows for size in (*sizes, n_other, n_missing) if size)
    pooled = tuple(by_size[len(kept) : MAX_REMEMBERED_LEVELS])
    return Levels(name, tuple(kept), n_other > 0, n_missing > 0, shares, pooled)


def _calendar(name: str, parts: Mapping[str, NumberProfile]) -> Calendar:
    """The trend, and each cycle that the dates both cover and are dense enough to show."""
    days = parts["days"]
    span = days.high - days.low
    spacing = span / max(days.n_present - 1, 1)
    chosen = ["days"]
    season = ["season_sin", "season_cos"]
    if span > 0.9 * DAYS_PER_YEAR and any(parts[part].high - parts[part].low > 1 for part in season):
        chosen += season
    if span > 0.9:
        chosen += [part for part in ("hour_sin", "hour_cos") if parts[part].high - parts[part].low > 1e-6]
    if span >= 14 and spacing < 4:
        chosen += [part for part in WEEKDAYS if parts[part].varies]
    return Calendar(name, tuple(chosen), tuple(parts[part].mean for part in chosen))


def _sample(dataset: Dataset, names: list[str]) -> dict[str, Array]:
    """Each column's values in the same evenly spaced training rows."""
    rows = dataset.rows(TRAIN)
    wanted = np.zeros(len(dataset.part), dtype=bool)
    wanted[rows[:: -(-len(rows) // QUANTILE_SAMPLE)]] = True
    blocks = list(dataset.scan(wanted, lambda block: block.columns, names, 0)) if names else []
    columns = {
        name: np.concatenate([values for block in blocks if not isinstance(values := block[name], Labels)])
        for name in names
    }
    return {name: values[~np.isnan(values)] for name, values in columns.items()}


def _rank(name: str, sample: Array, degree: int) -> Rank:
    ordered = np.sort(sample)
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, N_KNOTS).round().astype(np.intp)])
    mid_ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")) / (2 * len(ordered))
    scores = map(NormalDist().inv_cdf, np.clip(mid_ranks, 0.5 / N_KNOTS, 1 - 0.5 / N_KNOTS).tolist())
    return Rank(name, tuple(knots.tolist()), tuple(scores), degree)


def _value_flags(name: str, values: Array, counts: Array) -> list[Feature]:
    """A number that is mostly one value is often a code in its other values too."""
    if counts.max() < counts.sum() / 2:
        return []
    common = np.argsort(-counts, kind="stable")[:MAX_VALUE_FLAGS]
    return [ValueFlags(name, tuple(sorted(values[common[counts[common] >= min(10, counts.max())]].tolist())))]
