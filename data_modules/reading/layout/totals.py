"""Rows of totals and subtotals, told from data by their label and by their arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.reading.arrays import distinct_texts, lengths, matches, spread
from tercet.data_modules.reading.layout.sums import Sums
from tercet.data_modules.reading.limits import CHUNK_CELLS
from tercet.data_modules.reading.part import Part
from tercet.data_modules.table import Array

_MAX_CLOSING_ROWS = 3
_TRIAL_ROWS = 30  # if the first so many suspects are no subtotals, the rest of the table is not added up
_SUBTOTAL = r"sub[- ]?totals?|sous[- ]total|zwischensumme|소 ?계|小[計计]"
_MEAN = r"average|avg|mean|mittelwert|평균"
_SUM = r"totals?|sum|summe|ergebnis|합 ?계|요약|合[計计]"
_LABEL = (
    rf"(?i)^((.* )?({_SUBTOTAL}|{_MEAN}|{_SUM})|(grand )?totals?\b.*|({_SUBTOTAL}|summe)[ :].*|gesamt\w*|insgesamt"
    r"|totaal|totale|totaux|suma|soma|somme|итого( .*)?|всего|all|overall|총 ?계|총합계?|계|전체|总计|総計)[.:]?$"
)


def total_rows(part: Part) -> Array:
    """The positions of the totals. A firm named Total stays, because its numbers add up to nothing."""
    if part.n_rows < 3 or not part.source.is_typed_by_hand:
        return np.empty(0, np.int64)
    labels, bare = _labels(part)
    found = _subtotals(part, labels.rows, lambda sums: _judge_labelled(sums, labels))
    if part.n_rows <= 5 or part.n_rows * len(part.types) > CHUNK_CELLS:  # nobody sums more by hand
        bare = bare[:0]
    if len(bare):
        suspects = np.union1d(bare, labels.rows)
        found = np.union1d(found, _subtotals(part, suspects, lambda sums: _judge_bare(sums, labels.rows)))
    last = part.n_rows - 1
    if last in bare and last not in found and _closes_with_sums(part, found):
        return np.append(found, last)
    return np.union1d(found, _totals_at_the_edges(part, labels, found))


@dataclass(frozen=True)
class _Labels:
    """The rows with a cell such as Total. All arrays have one entry for each of `rows`."""

    rows: Array
    columns: Array  # the name of the column that has the cell
    say_mean: Array
    say_subtotal: Array


def _labels(part: Part) -> tuple[_Labels, Array]:
    """The labelled rows and the rows without any word, going by the first columns that hold words."""
    names = [name for name in part.source.names if name not in part.source.kinds]
    names = [name for name in names if name not in part.evidence or part.evidence[name].words][:5]
    found = [(np.empty(0, np.int64), np.empty(0, object), np.empty(0, bool), np.empty(0, bool))]
    has_word, start = np.zeros(part.n_rows, bool), 0
    for batch in part.batches(names) if names else ():
        for name, column in batch.columns.items():
            texts, codes = distinct_texts(column)
            has_word[start : start + len(codes)] |= spread(lengths(texts) > 0, codes, False)
            if (is_label := matches(texts, _LABEL)).any():
                rows = np.flatnonzero(spread(is_label, codes, False))
                say_mean, say_subtotal = (matches(texts, f"(?i){word}")[codes[rows]] for word in (_MEAN, _SUBTOTAL))
                found.append((start + rows, np.array([name] * len(rows), object), say_mean, say_subtotal))
        start += len(batch.lines)
    fields = [np.concatenate(pieces) for pieces in zip(*found, strict=True)]
    _, first = np.unique(fields[0], return_index=True)
    bare = np.flatnonzero(~has_word) if names else np.array([part.n_rows - 1])
    return _Labels(*(field[first] for field in fields)), bare


def _subtotals(part: Part, suspects: Array, judge: Callable[[Sums], Array]) -> Array:
    """The suspects that add up. A few may do so by chance, so half of them must."""
    if not ((suspects > 0) & (suspects < part.n_rows - 1)).any():
        return suspects[:0]
    if len(suspects) > _TRIAL_ROWS and not judge(Sums(part, suspects[:_TRIAL_ROWS], suspects[_TRIAL_ROWS])).any():
        return suspects[:0]
    return np.extract(judge(Sums(part, suspects, part.n_rows)), suspects)


def _judge_labelled(sums: Sums, labels: _Labels) -> Array:
    n_suspects = len(sums.suspects)
    say_mean, unfilled = labels.say_mean[:n_suspects], sums.are_blank & labels.say_subtotal[:n_suspects]
    best = np.zeros(n_suspects, bool)
    for groups in sums.sides():
        fitting, proof = unfilled, 2 * unfilled.astype(int)
        for group in groups:
            fits = np.where(say_mean, group.is_mean, group.is_sum)
            fitting = fitting | fits
            proof = np.maximum(proof, fits * np.where(say_mean, group.mean_proof, group.sum_proof))
        is_proven = proof.sum() >= max(2, fitting.sum() / 2)
        if is_proven and 2 * fitting.sum() >= n_suspects and fitting.sum() > best.sum():
            best = fitting
    return best


def _judge_bare(sums: Sums, labelled: Array) -> Array:
    """Without a label, all of a row's numbers must be exact sums, and it takes three to rule out chance."""
    is_bare = ~np.isin(sums.suspects, labelled) & ~sums.are_blank
    groups = next(sums.sides())
    fitting: Array = is_bare & np.any([group.is_exact for group in groups], axis=0)
    n_proofs = max(group.n_numbers[is_bare & group.is_exact & (group.n_rows > 1)].sum() for group in groups)
    return fitting & bool(n_proofs > 2 and 2 * fitting.sum() > is_bare.sum())


def _totals_at_the_edges(part: Part, labels: _Labels, subtotals: Array) -> Array:
    """The first row and the last few, which are held against the whole table."""
    stop = part.n_rows
    while stop > max(2, part.n_rows - _MAX_CLOSING_ROWS) and stop - 1 in labels.rows:
        stop -= 1
    edges: Array = labels.rows[(labels.rows >= stop) | ((labels.rows == 0) & (stop > 2))]
    if not len(edges):
        return edges
    suspects = np.union1d(edges, subtotals)
    sums = Sums(part, suspects, part.n_rows)
    whole = sums.whole()

    def is_total(row: int) -> bool:
        at, column = np.searchsorted(suspects, row), labels.columns[np.searchsorted(labels.rows, row)]
        if row in subtotals or part.types[column].kind != "text" or whole.has_long_sum[at]:
            return True
        is_level = (labels.columns == column).sum() > len(suspects)  # such as the rating "Average"
        return not is_level and bool((whole.is_near[at] and whole.n_rows[at] > 1) or (row > 0 and sums.are_blank[at]))

    end = part.n_rows
    while end > stop and is_total(end - 1):
        end -= 1
    return np.extract((edges >= end) | ((edges == 0) & (edges[0] == 0 and is_total(0))), edges)


def _closes_with_sums(part: Part, subtotals: Array) -> bool:
    whole = Sums(part, np.append(subtotals, part.n_rows - 1), part.n_rows).whole()
    return bool(whole.is_exact[-1] and whole.n_numbers[-1] > 1 and whole.n_rows[-1] > 1)
