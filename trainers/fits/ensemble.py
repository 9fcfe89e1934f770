"""Networks of several styles, each validated on its own fold of the training rows, and weighed by those folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN
from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.errors import DataError
from tercet.trainers.ensemble.blending import blend
from tercet.trainers.ensemble.styles import FREQUENCIES, STYLES
from tercet.trainers.ensemble.views import N_CUTS, Scouted, View, most_scouted_rows
from tercet.trainers.fits.network import RATES, NetworkFit
from tercet.trainers.intervals import ConformalInterval, Interval
from tercet.trainers.member import Member, Progress
from tercet.trainers.predictor import CutIndicators, Predictor
from tercet.trainers.scoring import Scores, score_rows
from tercet.trainers.shape import Shape, forward

# A large table's folds agree well enough for fewer, which leaves each member more steps.
MAX_FOLDS, FOLDS_OF_LARGE_TABLE, LARGE_ROWS = 8, 6, 10_000
# A member trains for about this many rows times weights, and at least so many steps.
WORK = 3.2e10
MIN_STEPS = 1500
FORWARD_ROWS = 1024


class EnsembleFit(NetworkFit):
    """Member k has style k % styles, and holds out fold (k // styles) % folds."""

    def network_shape(self) -> Shape:
        shape, n_embedded = super().network_shape(), self.encoding.encoder.n_embedded
        return replace(shape, d_in=shape.d_in + N_CUTS, n_embedded=n_embedded, n_frequencies=len(FREQUENCIES))

    def create_members(self) -> list[Member]:
        train = self.matrix.train
        usual_folds = MAX_FOLDS if len(train) < LARGE_ROWS else FOLDS_OF_LARGE_TABLE
        n_members = self.choose("model.members", usual_folds * len(STYLES))
        self._styles = STYLES[: next((n for n in (3, 2) if n_members % n == 0 and n_members >= 2 * n), 1)]
        table_rows, splitter = self.matrix.source[train], self.dataset.splitter
        n_folds = min(n_members // len(self._styles), MAX_FOLDS, splitter.n_units(table_rows))
        if n_folds < 2:
            raise DataError("model=ensemble needs at least two members, and two groups or times in the training rows.")
        self._row_folds = splitter.blocks(table_rows, n_folds)
        self._member_folds = np.arange(n_members) // len(self._styles) % n_folds
        scouted = self._scout(n_folds)
        d_plain = self.matrix.rows.x.shape[1] - self.shape.n_embedded
        views = (
            {found: found.view(self._styles[1]) for found in dict.fromkeys(scouted)} if len(self._styles) > 1 else {}
        )
        plain, data = View.plain(d_plain), self.matrix.rows
        rows = {view: Rows(view.rows(data.x), data.y, data.weight) for view in (plain, *views.values())}
        penalties = {
            style: style.penalties(self.shape) + (0 if self.penalty is None else self.penalty) for style in self._styles
        }

        members, self._views = [], []
        for k, fold in enumerate(self._member_folds):
            style, random, held = self._styles[k % len(self._styles)], self.random(k), self._row_folds == fold
            self._views.append(views[scouted[fold]] if style.cuts else plain)
            start = self.start(random)
            style.adapt(self.shape, start, scouted[fold].emphasis(style)[d_plain:], random)
            matrix = replace(self.matrix, rows=rows[self._views[k]], train=train[~held], valid=train[held])
            lr, dropout = style.rate * RATES[self.settings.optimizer.rule], style.dropout * self.settings.model.dropout
            members.append(self.member(matrix, start, lr, 0.9, "cosine", k, dropout=dropout, penalty=penalties[style]))
        self.chosen["optimizer.lr"] = [member.lr for member in members[: len(self._styles)]]
        return members

    def usual_epochs(self, n_steps: int) -> int:
        affordable = WORK / (self.shape.n_weights * len(self.matrix.train))
        return int(np.clip(max(affordable, MIN_STEPS / n_steps), 6, 200))

    def usual_patience(self, n_steps: int) -> int:
        return 20

    def usual_decay(self) -> float:
        return 0.3

    def logged_metrics(self) -> set[str]:
        return {str(self.settings.trainer.monitor)} - {"loss"}

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        """The blend and each member's view are folded into the weights, so the model is the members' plain mean."""
        by_style, n_styles = self._held_out_outputs(progress), len(self._styles)
        data, train = self.matrix.rows, self.matrix.train
        weight = np.ones(len(train)) if data.weight is None else data.weight[train]
        centre, shares = blend(
            self.scorer.loss, by_style, data.y[train].astype(np.float64), weight, self._row_folds.max() + 1
        )
        self._shares = shares
        self._out_of_fold = self.encoding.of_target.undo(centre + np.tensordot(shares, by_style - centre, 1))
        used = np.flatnonzero(shares) if shares.any() else np.zeros(1, np.intp)
        self._kept = [k for k in range(len(progress)) if k % n_styles in used]

        cuts = list(dict.fromkeys(cut for k in self._kept for cut in self._views[k].cuts))
        shape = replace(self.shape, d_in=self.shape.d_in - N_CUTS + len(cuts))
        weights, last = np.zeros((len(self._kept), shape.n_weights)), len(shape.hidden)
        for own, k in zip(weights, self._kept, strict=True):
            parts, trained = shape.split(own), self.shape.split(progress[k].kept.astype(np.float64))
            for name, part in (trained | self._views[k].absorbed(trained, cuts)).items():
                parts[name][:] = part
            factor = shares[k % n_styles] * len(used)
            parts[f"weight{last}"] *= factor
            parts[f"bias{last}"][:] = centre + factor * (parts[f"bias{last}"] - centre)
        steps = CutIndicators(*map(np.array, zip(*cuts, strict=True))) if cuts else None
        return replace(self.unscaled(shape, weights), steps=steps)

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        outputs, train = np.zeros_like(scores.outputs), self.dataset.part == TRAIN
        outputs[train] = self._out_of_fold
        return {
            "out_of_fold": score_rows(self.scorer, self.dataset, outputs, train),
            "styles": {style.name: float(share) for style, share in zip(self._styles, self._shares, strict=True)},
        }

    def interval(self, predictor: Predictor, scores: Scores) -> Interval | None:
        if self.dataset.target.classes:
            return None
        errors = self.dataset.target.forward(self.dataset.y[self.dataset.rows(TRAIN)]) - self._out_of_fold[:, 0]
        held = self._member_folds[self._kept] == np.arange(self._row_folds.max() + 1)[:, None]
        return ConformalInterval.of(held / held.sum(axis=1, keepdims=True), errors, self._row_folds)

    def _scout(self, n_folds: int) -> list[Scouted]:
        """For each fold, from rows outside it, or its members' validation would flatter them.

        Where half the rows are more than the trees look at, two looks serve all folds.
        """
        train, encoder = self.matrix.train, self.encoding.encoder
        n_looks = 2 if len(train) >= 2 * most_scouted_rows(encoder) else n_folds

        def look(number: int) -> Scouted:
            rows, random = (
                train[self._row_folds % n_looks != number],
                np.random.default_rng([self.settings.seed, number]),
            )
            return Scouted.of(self.matrix, rows, encoder, len(self.dataset.target.classes), random)

        looks = list(in_threads(look, range(n_looks)))
        return [looks[fold % n_looks] for fold in range(n_folds)]

    def _held_out_outputs(self, progress: Sequence[Progress]) -> Array:
        """(styles, training rows, d_out), each row's from the members that never trained on it."""

        def of_member(k: int) -> Array:
            member = self.members[k]
            pieces = np.array_split(member.valid, -(-len(member.valid) // FORWARD_ROWS))
            return np.concatenate([forward(self.shape, progress[k].kept, member.data.x[rows]) for rows in pieces])

        n_styles = len(self._styles)
        outputs = np.zeros((n_styles, len(self._row_folds), self.shape.d_out))
        for k, own in enumerate(in_threads(of_member, range(len(progress)))):
            fold = self._member_folds[k]
            outputs[k % n_styles, self._row_folds == fold] += (
                own * n_styles / np.count_nonzero(self._member_folds == fold)
            )
        return outputs
