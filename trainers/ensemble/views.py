"""What a member sees of the table. Networks are slow to ignore a useless column and to find a sharp threshold, so the
trees tell them which columns gain, and where to cut."""

from dataclasses import dataclass

import numpy as np

from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.table import Array
from tercet.trainers.ensemble.boosting import Cuts
from tercet.trainers.ensemble.styles import Style
from tercet.trainers.predictor import View

# A member's inputs: so many plain columns, cuts and embedded columns at most, by their gains.
MAX_PLAIN, N_CUTS, MAX_EMBEDDED = 160, 16, 16
INPUT_SIZE = 2.0  # of the most useful column, and of the most useful cut


def input_widths(encoder: Encoder) -> tuple[int, int]:
    """How many of a member's inputs reach its first layer directly, and how many are embedded."""
    return min(len(encoder.names) - encoder.n_embedded, MAX_PLAIN) + N_CUTS, min(encoder.n_embedded, MAX_EMBEDDED)


@dataclass(frozen=True, eq=False)
class Guide:
    """What one fold's trees found."""

    plain: Array  # the encoded columns that members get
    embedded: Array
    gains: Array  # for each encoded column: the gain of all those that come from the same column of the table
    cuts: Cuts  # the best ones

    def emphasis(self, style: Style, columns: Array) -> Array:
        return style.emphasis(self.gains[columns], self.gains.max())

    def view(self, style: Style) -> View:
        """The plain columns, N_CUTS centred indicators, and the embedded columns. A cut that is lacking gives 0."""
        spare = (0, N_CUTS - len(self.cuts.gains))
        columns = np.concatenate([self.plain, np.pad(self.cuts.columns, spare), self.embedded])
        thresholds, offset, scale = np.full(len(columns), np.nan), np.zeros(len(columns)), np.ones(len(columns))
        cuts = slice(len(self.plain), len(self.plain) + N_CUTS)
        if style.cuts:
            scale[: cuts.start] = INPUT_SIZE * self.emphasis(style, self.plain)
            scale[cuts] = np.pad(INPUT_SIZE * style.emphasis(self.cuts.gains, self.cuts.gains.max(initial=0)), spare)
            thresholds[cuts], offset[cuts] = np.pad(self.cuts.thresholds, spare), 0.5
        else:
            columns[cuts], scale[cuts] = 0, 0
        return View(columns, thresholds, offset, scale)


def create_guide(cuts: Cuts, encoder: Encoder, has_many_values: Array) -> Guide:
    """An indicator needs no cut, so only those of the encoded columns that `has_many_values` marks are taken."""
    by_column = np.bincount(cuts.columns, cuts.gains, len(encoder.names))
    by_source: dict[tuple[str, ...], float] = {}
    for feature, span in encoder.spans:
        by_source[feature.columns] = by_source.get(feature.columns, 0.0) + by_column[span].sum()
    gains = by_column.copy()
    for feature, span in encoder.spans:
        if len(feature.columns) == 1:
            gains[span] = by_source[feature.columns]
    d_plain = len(gains) - encoder.n_embedded
    plain = np.sort(np.lexsort((-gains[:d_plain], -by_column[:d_plain]))[:MAX_PLAIN])
    embedded = d_plain + np.sort(np.argsort(-gains[d_plain:], kind="stable")[:MAX_EMBEDDED])
    best = np.argsort(-cuts.gains, kind="stable")
    best = best[has_many_values[cuts.columns[best]]][:N_CUTS]
    return Guide(plain, embedded, gains, Cuts(cuts.columns[best], cuts.thresholds[best], cuts.gains[best]))
