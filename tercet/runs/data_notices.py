"""What a reader should know of the table that a run trained on: wild cells, unused columns and unscored classes."""

from collections.abc import Iterator

import numpy as np

from tercet.data_modules.dataset import DROPPED, TEST, Dataset
from tercet.data_modules.encoding.features import Number
from tercet.data_modules.encoding.fitted import Encoding
from tercet.data_modules.encoding.wild import is_wild, ordinary_range
from tercet.data_modules.sample import Sample
from tercet.data_modules.table import Array, match_column, unreadable_notes

MAX_NAMED = 5  # columns or classes
MANY_MISSING = 0.05  # of the rows
FEW_TEST_ROWS = 5  # of a class


def data_notices(dataset: Dataset, encoding: Encoding, sample: Sample, rich: bool) -> list[str]:
    """`rich` is as in `EncodingOptions`. Trials with one encoding have the same sampled rows, and share these."""
    return dataset.remember(("data notices", encoding), lambda: list(_notices(dataset, encoding, sample, rich))).copy()


def _notices(dataset: Dataset, encoding: Encoding, sample: Sample, rich: bool) -> Iterator[str]:
    yield from () if rich else _about_unused_columns(dataset, encoding)
    yield from _about_test_file(dataset)
    yield from _about_missing_classes(dataset)
    yield from _about_wild_features(dataset, encoding, sample, rich)
    if dataset.target.classes:
        yield from _about_rare_classes(dataset)
    else:
        yield from _about_wild_targets(dataset, encoding, sample)


def _about_unused_columns(dataset: Dataset, encoding: Encoding) -> Iterator[str]:
    encoder, texts = encoding.encoder, encoding.profile.texts
    if unused := [name for name in texts if name not in encoder.columns]:
        yield f"A linear model leaves out the text in {_quoted(unused)}. model=ensemble or model=mlp uses it."
    if flagged := [name for name in texts if name in encoder.columns]:
        yield (
            f"A linear model sees only the most common words of the text in {_quoted(flagged)}. "
            "model=ensemble or model=mlp uses all of it."
        )
    for name, levels in encoder.categories.items():
        n_levels, pooled_share = (
            len(encoding.profile.levels[name]),
            levels.shares[len(levels.levels)] if levels.has_other else 0,
        )
        if pooled_share > 0.5 or (pooled_share > 0.1 and n_levels > 2 * len(levels.levels)):
            yield (
                f"A linear model pools {n_levels - len(levels.levels):,} of the {n_levels:,} levels of {name!r}, with "
                f"{pooled_share:.0%} of the rows, as (other). model=ensemble or model=mlp uses every level."
            )


def _about_test_file(dataset: Dataset) -> Iterator[str]:
    if test := dataset.tables.test:
        used = filter(None, (match_column(name, test.types) for name in (*dataset.inputs, *dataset.named.values())))
        found = {name: {"role": "used", **test.unreadable[name].as_facts()} for name in used if name in test.unreadable}
        yield from unreadable_notes(found, " of the test file")


def _about_wild_features(dataset: Dataset, encoding: Encoding, sample: Sample, rich: bool) -> Iterator[str]:
    ranges = {}
    for feature in encoding.encoder.features:
        if isinstance(feature, Number):
            sampled, extent = np.asarray(sample.columns[feature.column]), encoding.profile.numbers[feature.column]
            ordinary = feature.ordinary if rich else ordinary_range(sampled)
            if is_wild(np.append(sampled, [extent.low, extent.high]), ordinary).any():
                ranges[feature.column] = ordinary
    fate = (
        "The model takes such a value as missing."
        if rich
        else "A linear fit follows it; if it is no real value, empty it."
    )
    for name in list(ranges)[:MAX_NAMED]:
        values = np.where(dataset.part == DROPPED, np.nan, np.asarray(dataset.tables.column(name)))
        # A sample's tail is shorter than the column's, so only all rows can tell.
        if (wild := is_wild(values, ranges[name] if rich else ordinary_range(values))).any():
            yield f"Column {name!r} {_cells(dataset, values, wild)} {fate}"


def _about_wild_targets(dataset: Dataset, encoding: Encoding, sample: Sample) -> Iterator[str]:
    def notice(wild: Array, fate: str) -> str:
        cells = _cells(dataset, dataset.y, wild)
        return f"The target {dataset.target.column!r} {cells} {fate} If it is no real value, empty it."

    left_out = np.zeros(len(dataset.y), dtype=bool)
    left_out[encoding.left_out] = True
    if left_out.any():
        yield notice(left_out, "Training left it out, but the scores count it.")
    forward, kept = dataset.target.forward, dataset.part != DROPPED
    extremes = np.array([dataset.y.min(where=kept, initial=np.inf), dataset.y.max(where=kept, initial=-np.inf)])
    if not is_wild(forward(extremes), ordinary_range(forward(sample.y[sample.part != DROPPED]))).any():
        return
    wild, y = kept.copy(), forward(dataset.y[kept])
    wild[kept] = is_wild(y, ordinary_range(y))
    if (wild := wild & ~left_out).any():
        if (dataset.part[wild] == TEST).all():
            yield notice(wild, "It lies in the test rows, so it spoils their scores but not the model.")
        else:
            yield notice(wild, "It weighs heavily on the result.")


def _cells(dataset: Dataset, values: Array, wild: Array) -> str:
    first, n_more = int(wild.argmax()), int(wild.sum()) - 1
    more = f", and so are {n_more:,} more cells" if n_more > 1 else ", and so is one more cell" * n_more
    return f"has {values[first]:.10g} in {dataset.tables.place(first)}, which is far from all ordinary values{more}."


def _about_missing_classes(dataset: Dataset) -> Iterator[str]:
    column, n_missing = dataset.target.column, int(np.isnan(dataset.y).sum())
    if dataset.tables.main.types[column].kind == "text" and n_missing >= MANY_MISSING * len(dataset.y):
        yield (
            f"{n_missing:,} rows have no class in {column!r}, and were dropped. Cells such as 'NA', 'N/A', 'null' and "
            "'-' count as missing here; if one of them is a class, rename it."
        )


def _about_rare_classes(dataset: Dataset) -> Iterator[str]:
    if not dataset.count(TEST):
        return
    classes = np.array(dataset.target.classes, dtype=object)
    counts = np.bincount(dataset.y[dataset.part == TEST].astype(np.intp), minlength=len(classes))
    if len(absent := classes[counts == 0]):
        yield f"The test rows have no {_quoted(list(absent))}, so their scores say nothing about finding that class."
    if len(few := classes[(counts > 0) & (counts < FEW_TEST_ROWS)]):
        yield (
            f"The test rows have fewer than {FEW_TEST_ROWS} of {_quoted(list(few))}, so auc and f1 are largely chance. "
            "Cross-validation, with trainer.folds, scores every training row."
        )


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(repr, names[:MAX_NAMED])) + more
