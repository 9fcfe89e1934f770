"""Chooses the features of each column from the training rows."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from tercet.data_modules.columns.levels import as_labels, in_order
from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.encoding.dates import DAYS_PER_YEAR, WEEKDAYS
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.features import (
    Calendar,
    Codes,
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
from tercet.data_modules.encoding.profile import DateProfile, NumberProfile, Profile
from tercet.data_modules.encoding.wild import is_wild, ordinary_range
from tercet.data_modules.encoding.words import common_runs, common_words
from tercet.data_modules.preparation import LARGEST_NUMBER
from tercet.data_modules.table import Array, Values, distinct_texts, find_column, match_column
from tercet.errors import ConfigError, DataError

MAX_ENCODED_COLUMNS = 20_000
# A column with more than FEW_LEVELS levels pools those with fewer than MIN_LEVEL_ROWS rows.
FEW_LEVELS = 20
MIN_LEVEL_ROWS = 3
# Beside its effect, such a column needs indicators only for the levels that have this share of the rows.
COMMON_LEVEL = 0.01
MAX_REMEMBERED_LEVELS = 10_000
MAX_SAMPLED_ROWS = 100_000
N_KNOTS = 256
MAX_VALUE_FLAGS, MAX_ALL_VALUE_FLAGS = 64, 256
MIN_EMBEDDED_VALUES = 8
ROWS_PER_WORD = 10  # a linear model gets at most one word's indicator for so many rows


@dataclass(frozen=True)
class EncodingOptions:
    """What a model asks of its encoding. The defaults give the readable columns of an ordinary regression."""

    centre: bool = True
    scaled: bool = True  # whether `data.scale` is applied
    # Effects of text, many levels and dates; indicators of repeated values; and no harm from wild cells.
    rich: bool = False
    n_folds: int = 5  # in which effects are fitted
    embedded: bool = False  # each number with many values enters again, last, as a Rank
    soft_limit: float | None = None  # as in `Scaling`
    coded: bool = False  # each category enters only as `Codes`, after all else


def fit_encoder(dataset: Dataset, profile: Profile, options: EncodingOptions = EncodingOptions()) -> Encoder:
    """Without the effects, which need the target."""
    settings = dataset.settings
    names = [name for name in dataset.inputs if settings.features is not None or not profile.is_constant(name)]
    numbers = [name for name in names if name in profile.numbers]
    _check_width(len(numbers) * settings.degree)
    sampled = _sample(dataset, numbers if options.rich or settings.scale == "quantile" else [])
    samples = {name: np.asarray(values)[~np.isnan(np.asarray(values))] for name, values in sampled.items()}
    features: list[Feature] = []
    last: list[Feature] = []
    for name in names:
        # Networks cannot tell what comes after the last time, so they take every later time for the last one.
        is_held = options.rich and name == dataset.named.get("time")
        if name in profile.spellings and options.coded:
            features.append(_all_levels(name, profile.levels[name], profile.n_rows))
        elif name in profile.spellings:
            features += _category(name, profile.levels[name], profile.n_rows, settings.max_levels, options.rich)
        elif name in profile.numbers and is_held:
            features.append(
                Rank(name, (float(profile.numbers[name].low), float(profile.numbers[name].high)), (-2.0, 2.0))
            )
        elif name in profile.numbers:
            features += _number(dataset, name, profile.numbers[name], samples.get(name), options)
            if options.embedded and len(np.unique(samples[name])) >= MIN_EMBEDDED_VALUES:
                last.append(_rank(name, samples[name], 1))
        elif name in profile.dates:
            smooth = _calendar(name, profile.dates[name], _smooth_parts(profile.dates[name]))
            features.append(replace(smooth, last_day=float(profile.extents[name].high) if is_held else None))
            features += [MissingFlag(name)] * bool(profile.n_missing(name))
            last += [_calendar(name, profile.dates[name], [part]) for part in _places(profile.dates[name], options)]
        elif options.rich:
            features.append(MissingFlag(name))
    if options.rich:
        features += _value_flags(samples)
    elif texts := [name for name in names if name in profile.texts]:
        takes_all = not features or settings.features is not None
        features += _word_flags(dataset, [name for name in texts if takes_all or match_column(name, settings.text)])
    features += _interactions(dataset, features)
    if not features:
        raise DataError(
            "No column is left to predict from: all besides the target are ids, constants or dropped. "
            "Name the columns to use in data.features."
        )
    if options.coded:
        last += [Codes(feature.column, feature) for feature in features if isinstance(feature, Levels)]
        features = [feature for feature in features if not isinstance(feature, Levels)]
    encoder = Encoder((*features, *last), len(last) if options.embedded else 0)
    _check_width(len(encoder.names))
    return encoder


def _interactions(dataset: Dataset, features: list[Feature]) -> list[Feature]:
    plain = {feature.column: feature for feature in features[::-1] if isinstance(feature, Number | Rank | Levels)}
    interactions: dict[frozenset[str], Feature] = {}
    for pair in dataset.settings.interactions:
        names = [find_column(name, dataset.tables.main, "data.interactions") for name in pair]
        if unfit := [name for name in names if name not in plain]:
            raise ConfigError(f"data.interactions: {unfit[0]!r} must be a number or a category among the features.")
        _check_width(math.prod(len(plain[name].names) - 1 for name in names))
        if (interaction := Interaction(tuple(plain[name] for name in names))).pairs:
            interactions.setdefault(frozenset(names), interaction)
    return list(interactions.values())


def _check_width(n_columns: int) -> None:
    if n_columns > MAX_ENCODED_COLUMNS:
        raise DataError(
            f"The table encodes to {n_columns:,} columns, and the limit is {MAX_ENCODED_COLUMNS:,}. "
            "Choose columns with data.features, or lower data.max_levels or data.degree."
        )


def _sample(dataset: Dataset, names: list[str]) -> dict[str, Values]:
    """Each column's values in the same evenly spaced training rows."""
    if not names:
        return {}
    rows = dataset.rows(TRAIN)
    return dataset.gather(rows[:: -(-len(rows) // MAX_SAMPLED_ROWS)], names)


def _category(name: str, counts: Counter[str], n_rows: int, max_levels: int, rich: bool) -> list[Feature]:
    by_size = sorted(counts, key=lambda level: (-counts[level], level.casefold()))
    has_effect = rich and len(counts) > FEW_LEVELS
    least_rows = 0 if len(counts) <= FEW_LEVELS else max(MIN_LEVEL_ROWS, COMMON_LEVEL * n_rows * has_effect)
    common = [level for level in by_size[:max_levels] if counts[level] >= least_rows]
    kept = in_order(common if common or has_effect else by_size[:max_levels])
    levels = _levels(name, counts, n_rows, kept, by_size[len(kept) : None if rich else MAX_REMEMBERED_LEVELS])
    if not has_effect:
        return [levels]
    log_counts = np.log([*(counts[level] for level in levels.known), n_rows - counts.total() or 1, 1], dtype=np.float32)
    return [levels, LevelCount(name, levels, log_counts)]


def _all_levels(name: str, counts: Counter[str], n_rows: int) -> Levels:
    """Of many levels, those with one row are pooled. They train the code that unseen levels get."""
    rare = {level for level, count in counts.items() if count == 1 and len(counts) > FEW_LEVELS}
    return _levels(name, counts, n_rows, in_order(counts.keys() - rare), sorted(rare))


def _levels(name: str, counts: Counter[str], n_rows: int, kept: list[str], pooled: list[str]) -> Levels:
    sizes = [counts[level] for level in kept]
    n_other, n_missing = counts.total() - sum(sizes), n_rows - counts.total()
    shares = tuple(size / n_rows for size in (*sizes, n_other, n_missing) if size)
    return Levels(name, tuple(kept), n_other > 0, n_missing > 0, shares, tuple(pooled))


def _number(
    dataset: Dataset, name: str, extent: NumberProfile, sample: Array | None, options: EncodingOptions
) -> list[Feature]:
    degree, fill = dataset.settings.degree, extent.mean
    if sample is not None and len(sample) and dataset.settings.scale == "quantile":
        return [_rank(name, sample, degree), *[MissingFlag(name)] * bool(extent.n_missing)]
    if extent.n_missing and not extent.varies:
        return [MissingFlag(name)]
    ordinary = ordinary_range(sample) if options.rich and sample is not None else None
    extremes = np.array([extent.low, extent.high])
    if has_wild_cells := bool(is_wild(extremes, ordinary).any()):
        assert sample is not None
        fill = float(sample[~is_wild(sample, ordinary)].mean())
    elif extent.n_present and np.abs(extremes).max() > LARGEST_NUMBER ** (1 / degree):
        raise DataError(f"data.degree={degree} is too high for the values of {name!r}.")
    features: list[Feature] = [Number(name, fill, degree, ordinary)]
    if extent.n_missing or has_wild_cells:
        features.append(MissingFlag(name, ordinary))
    if has_wild_cells and sample is not None and not options.embedded:
        features.append(_rank(name, sample, 1))  # far values may be real, and keep their order here
    return features


def _rank(name: str, sample: Array, degree: int) -> Rank:
    ordered = np.sort(sample)
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, N_KNOTS).round().astype(np.intp)])
    mid_ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")) / (2 * len(ordered))
    scores = map(NormalDist().inv_cdf, np.clip(mid_ranks, 0.5 / N_KNOTS, 1 - 0.5 / N_KNOTS).tolist())
    return Rank(name, tuple(knots.tolist()), tuple(scores), degree)


def _value_flags(samples: dict[str, Array]) -> list[Feature]:
    """A number that is mostly one value is often a code in its other values too."""
    flags: list[Feature] = []
    for name, sample in samples.items():
        values, counts = np.unique(sample, return_counts=True)
        if len(values) > 2 and counts.max() >= counts.sum() / 2:
            common = np.argsort(-counts, kind="stable")[:MAX_VALUE_FLAGS]
            repeated = values[common[counts[common] >= min(10, counts.max())]]
            flags.append(ValueFlags(name, tuple(sorted(repeated.tolist())), float(np.finfo(np.float32).eps)))
    are_sparse_counts = sum(len(feature.names) for feature in flags) > MAX_ALL_VALUE_FLAGS
    return [] if are_sparse_counts else flags


def _calendar(name: str, date: DateProfile, parts: list[str]) -> Calendar:
    return Calendar(name, tuple(parts), tuple(date.parts[part].mean for part in parts))


def _smooth_parts(date: DateProfile) -> list[str]:
    """The trend, and each cycle that the dates both cover and are dense enough to show."""
    spread = {part: profile.high - profile.low for part, profile in date.parts.items()}
    chosen, season = ["days"], ["season_sin", "season_cos"]
    if spread["days"] > 0.9 * DAYS_PER_YEAR and any(spread[part] > 1 for part in season):
        chosen += season
    if spread["days"] > 0.9 or date.is_clock_time:
        chosen += [part for part in ("hour_sin", "hour_cos") if spread[part] > 1e-6]
    if date.shows_weekdays:
        chosen += [part for part in WEEKDAYS if date.parts[part].varies]
    return chosen


def _places(date: DateProfile, options: EncodingOptions) -> list[str]:
    """The date's exact place in each cycle that it covers."""
    span = date.parts["days"].high - date.parts["days"].low
    covered = {
        "minute_of_day": span > 0.9 or date.is_clock_time,
        "day_of_month": span > 45 and date.shows_weekdays,
        "day_of_year": span > 0.9 * DAYS_PER_YEAR,
    }
    return [part for part, is_covered in covered.items() if options.rich and is_covered and date.parts[part].varies]


def _word_flags(dataset: Dataset, names: list[str]) -> list[Feature]:
    limit = min(dataset.settings.max_levels, max(dataset.count(TRAIN) // ROWS_PER_WORD, 1))
    flags: list[Feature] = []
    for name, values in _sample(dataset, names).items():
        texts = distinct_texts(as_labels(values))[0]
        if words := common_words(texts, limit):
            flags.append(WordFlags(name, words))
        elif runs := common_runs(texts, limit):
            flags.append(WordFlags(name, runs, are_runs=True))
    return flags
