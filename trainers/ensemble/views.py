"""What one member sees of the table: the columns, each with its own emphasis, and indicators of the trees' cuts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.matrix import Matrix
from tercet.data_modules.table import Array
from tercet.trainers.ensemble.scouting import Cuts, find_cuts
from tercet.trainers.ensemble.styles import Style

N_CUTS = 24
INPUT_SIZE = 2.0  # of the most useful column, and of the most useful cut
# The trees see at most this many rows, and fewer of a wide table.
SCOUTED_ROWS = 10_000
SCOUTED_CELLS = 500_000
MIN_SCOUTED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class View:
    """Its rows are: the plain columns times `scale`, N_CUTS centred indicators times `cut_scale`, the embedded ones."""

    scale: Array
    columns: Array  # of the cuts; there may be fewer than N_CUTS
    thresholds: Array
    cut_scale: Array

    @staticmethod
    def plain(d_plain: int) -> "View":
        return View(np.ones(d_plain), np.zeros(0, np.intp), np.zeros(0), np.zeros(0))

    def rows(self, x: Array) -> Array:
        d_plain = len(self.scale)
        seen = np.zeros((len(x), x.shape[1] + N_CUTS), x.dtype)
        np.multiply(x[:, :d_plain], self.scale.astype(x.dtype), out=seen[:, :d_plain])
        seen[:, d_plain : d_plain + len(self.columns)] = ((x[:, self.columns] > self.thresholds) - 0.5) * self.cut_scale
        seen[:, d_plain + N_CUTS :] = x[:, d_plain:]
        return seen

    @property
    def cuts(self) -> list[tuple[int, float]]:
        return list(zip(self.columns.tolist(), self.thresholds.tolist(), strict=True))

    def absorbed(self, parts: Mapping[str, Array], all_cuts: list[tuple[int, float]]) -> dict[str, Array]:
        """A first layer that does to the unchanged columns and 0/1 indicators of `all_cuts` what this one did."""
        first, d_plain = parts["weight0"], len(self.scale)
        of_cuts = np.zeros((len(all_cuts), first.shape[1]))
        own = first[d_plain : d_plain + len(self.columns)] * self.cut_scale[:, None]
        of_cuts[[all_cuts.index(cut) for cut in self.cuts]] = own
        weight = np.concatenate([first[:d_plain] * self.scale[:, None], of_cuts, first[d_plain + N_CUTS :]])
        return {"weight0": weight, "bias0": parts["bias0"] - own.sum(axis=0) / 2}


@dataclass(frozen=True, eq=False)
class Scouted:
    """What the trees found in some of the training rows."""

    cuts: Cuts
    gains: Array  # for each encoded column: the gain of the table's column that it comes from
    has_many_values: Array  # for each plain column

    @staticmethod
    def of(matrix: Matrix, rows: Array, encoder: Encoder, n_classes: int, random: np.random.Generator) -> "Scouted":
        rows = random.permutation(rows)[: most_scouted_rows(encoder)]
        x, y, weight = (
            matrix.rows.x[rows, : len(encoder.names) - encoder.n_embedded],
            matrix.rows.y[rows],
            matrix.rows.weight,
        )
        targets = y[:, None] == np.arange(n_classes) if n_classes > 2 else y[:, None]
        cuts = find_cuts(x, targets.astype(np.float64), np.ones(len(rows)) if weight is None else weight[rows])
        places = {name: place for place, name in enumerate(encoder.columns)}
        sources = np.array(
            [places[feature.column] for feature, span in encoder.spans for _ in range(span.start, span.stop)]
        )
        gains = np.bincount(sources[cuts.columns], cuts.gains, len(places))[sources]
        return Scouted(cuts, gains, ((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))

    def emphasis(self, style: Style) -> Array:
        return style.emphasis(self.gains, self.gains.max())

    def view(self, style: Style) -> View:
        cuts = self.cuts
        best = np.argsort(-cuts.gains, kind="stable")
        best = best[self.has_many_values[cuts.columns[best]]][:N_CUTS]
        scale = INPUT_SIZE * self.emphasis(style)[: len(self.has_many_values)]
        cut_scale = INPUT_SIZE * style.emphasis(cuts.gains[best], cuts.gains.max(initial=0))
        return View(scale, cuts.columns[best], cuts.thresholds[best], cut_scale)


def most_scouted_rows(encoder: Encoder) -> int:
    return int(np.clip(SCOUTED_CELLS // len(encoder.names), MIN_SCOUTED_ROWS, SCOUTED_ROWS))
