"""The words and levels that push a network's or an ensemble's prediction most."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np

from tercet.data_modules.columns.target import Target
from tercet.data_modules.encoding.effects.fitting import class_codes
from tercet.data_modules.encoding.effects.terms import Effects, WordTerm
from tercet.data_modules.table import Array, Labels
from tercet.report.page import PageTable
from tercet.trainers.predictor import Predictor

N_SHOWN, N_SHOWN_BY_CLASS = 10, 6
MAX_CLASSES = 20
MAX_LETTERS = 60
NEGLIGIBLE = 0.01  # of the strongest effect


def effect_tables(predictor: Predictor) -> list[PageTable]:
    """The words of each column that is read by them, and the levels of each category. The strongest come first."""
    if not predictor.encoder.effects:
        return []
    effects, target = predictor.encoder.effects[0], predictor.scorer.target
    found = [*_word_tables(effects, target), *_level_tables(effects, predictor)]
    return [table for _, table in sorted(found, key=lambda pair: -pair[0])]


def _word_tables(effects: Effects, target: Target) -> Iterator[tuple[float, PageTable]]:
    for term in effects.terms:
        if isinstance(term, WordTerm):
            vocabulary = term.vocabulary
            pushes = term.coefficients[: len(vocabulary.words) + len(vocabulary.pairs)]
            note = " In a text of n distinct words, each counts 1/√n of this."
            yield (
                np.abs(pushes).max(initial=0),
                _table(f"Words of {term.column}", pushes, vocabulary.phrase, target, note),
            )


def _level_tables(effects: Effects, predictor: Predictor) -> Iterator[tuple[float, PageTable]]:
    for name, levels in predictor.encoder.categories.items():
        if terms := [term for term in effects.terms if term.columns == (name,)]:
            every_level = {name: Labels(np.arange(len(levels.known), dtype=np.int32), levels.known)}
            pushes = np.sum([term.effect(every_level) for term in terms], axis=0)
            note = " A level with few rows is shrunk towards 0."
            table = _table(f"Levels of {name}", pushes, levels.known.__getitem__, predictor.scorer.target, note)
            yield np.abs(pushes).max(initial=0), table


def _table(title: str, pushes: Array, label: Callable[[int], str], target: Target, note: str) -> PageTable:
    """`pushes` are (words or levels, outputs)."""

    def strongest(values: Array, limit: int) -> list[tuple[str, float]]:
        best = np.argsort(-values, kind="stable")[:limit].tolist()
        least = NEGLIGIBLE * np.abs(values).max(initial=0)
        return [(label(place)[:MAX_LETTERS], float(values[place])) for place in best if values[place] > least]

    if target.d_out > 1:
        classes, codes = target.classes[:MAX_CLASSES], class_codes(len(target.classes))
        rows = [
            [name, " · ".join(text for text, _ in strongest(pushes @ code, N_SHOWN_BY_CLASS))]
            for name, code in zip(classes, codes, strict=False)
        ]
        shown = f"the first {MAX_CLASSES} classes" if len(classes) < len(target.classes) else "each class"
        return PageTable(["class", "strongest first"], rows, title, f"Those that speak most for {shown}.", left=(0, 1))
    ups, downs = strongest(pushes[:, 0], N_SHOWN), strongest(-pushes[:, 0], N_SHOWN)
    pairs = zip_longest(ups, [(text, -size) for text, size in downs], fillvalue=("", None))
    up, down = [f"towards {name}" for name in target.classes[::-1]] or ["raise", "lower"]
    caption = "Effects are in standard deviations of the target, with the other columns held fixed." + note
    return PageTable([up, "effect", down, "effect"], [[*a, *b] for a, b in pairs], title, caption, (0, 2), digits=3)
