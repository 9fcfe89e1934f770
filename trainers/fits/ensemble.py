"""Networks of several styles and boosted trees, each validated on its own fold, and weighed by those folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN, Dataset
from tercet.data_modules.disk_array import map_rows
from tercet.data_modules.encoding.choosing import EncodingOptions
from tercet.data_modules.encoding.matrix import Rows
from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array
from tercet.data_modules.threads import in_threads
from tercet.errors import DataError
from tercet.trainers.ensemble.blending import balancing_shift, blend
from tercet.trainers.ensemble.boosting import Grown
from tercet.trainers.ensemble.forest import join_forests
from tercet.trainers.ensemble.styles import FREQUENCIES, STYLES, Style
from tercet.trainers.ensemble.trees import grow_trees, scout, training_folds
from tercet.trainers.ensemble.views import create_guide, input_widths
from tercet.trainers.fits.network import NetworkFit
from tercet.trainers.member import Member, Progress
from tercet.trainers.predictor import ModelPart, Networks, Predictor, View
from tercet.trainers.scoring import HeldOut, Scores, score_rows
from tercet.trainers.settings import TrainSettings, unless_auto
from tercet.trainers.shape import Shape

USUAL_FOLDS, MAX_FOLDS = 6, 8
SOFT_LIMIT = 3.0
# A member trains for about this many rows times weights, and at least so many steps. A row has an overhead, in weights.
WORK, OVERHEAD = 1e10, 8000
MIN_STEPS, MAX_EPOCHS = 800, 70
RATES = {"adam": 0.03, "sgd": 0.02}
# Beyond this many numbers in the views of all folds, the first fold's serve all. One fold hardly shapes them then.
MAX_VIEW_CELLS = 2**22
FORWARD_ROWS = 2**14


@dataclass(frozen=True)
class Blend:
    centre: Array
    weights: Array  # of each style of network, and then of the trees
    shift: float  # of the blended outputs
    out_of_fold: Array  # the blended outputs on the training rows, scaled


class EnsembleFit(NetworkFit):
    """Member k has style k % styles, and holds out fold (k // styles) % folds. Each fold also has its trees."""

    fraction_for_epochs = 0.7  # the rest is for the trees

    def __init__(self, dataset: Dataset, settings: TrainSettings) -> None:
        self._blends: dict[tuple[int, ...], Blend] = {}
        super().__init__(dataset, settings)

    @staticmethod
    def encoding_options(settings: TrainSettings) -> EncodingOptions:
        n_members, styles = _members_and_styles(settings)
        n_folds = min(n_members // len(styles), MAX_FOLDS)
        return EncodingOptions(rich=True, n_folds=n_folds, embedded=True, soft_limit=SOFT_LIMIT)

    def network_shape(self) -> Shape:
        d_plain, n_embedded = input_widths(self.encoding.encoder)
        shape = super().network_shape()
        return replace(shape, d_in=d_plain + n_embedded, n_embedded=n_embedded, n_frequencies=len(FREQUENCIES))

    def create_members(self) -> list[Member]:
        settings, encoder, data, train = self.settings, self.encoding.encoder, self.matrix.rows, self.matrix.train
        n_members, self._styles = _members_and_styles(settings)
        self.chosen["model.members"] = n_members
        self._folds = training_folds(self.dataset, self.matrix, self.encoding_options(settings).n_folds)
        if (n_folds := self._folds.count) < 2:
            raise DataError("model=ensemble needs at least two members, and two groups or times in the training rows.")
        self._member_folds = np.arange(n_members) // len(self._styles) % n_folds
        n_looks = n_folds if n_folds * len(train) * self.shape.d_in <= MAX_VIEW_CELLS else 1
        looks = scout(self.dataset, self._folds, encoder, self.scorer.loss, settings.seed, n_looks)

        leading = data.x[:10_000]
        has_many_values = ((leading > leading.min(axis=0)) & (leading < leading.max(axis=0))).any(axis=0)
        guides = [create_guide(look.cuts, encoder, has_many_values) for look in looks]
        penalty = 0 if self.penalty is None else self.penalty
        noise = 0.5 if self.dataset.target.classes else float(np.mean([look.loss for look in looks]))
        penalties = {style: style.penalties(self.shape, noise / len(train)) + penalty for style in self._styles}
        seen: dict[bytes, Rows] = {}  # members with equal views share their rows

        members, self._views = [], list[View]()
        for k, fold in enumerate(self._member_folds):
            style, guide, random = self._styles[k % len(self._styles)], guides[fold % len(guides)], self.random(k)
            self._views.append(view := guide.view(style))
            if (key := b"".join(array.tobytes() for array in vars(view).values())) not in seen:
                seen[key] = replace(data, x=map_rows(view.inputs, data.x, self.dataset.memory_limit))
            start, (inside, held) = self.start(random), self._folds.splits[fold]
            style.adapt(self.shape, start, guide.emphasis(style, guide.embedded), random)
            matrix = replace(self.matrix, rows=seen[key], train=inside, valid=held)
            rate, dropout = self.usual_rate(), style.dropout * settings.model.dropout
            member = self.member(matrix, start, rate, 0.9, "cosine", k, dropout=dropout, penalty=penalties[style])
            members.append(replace(member, lr=style.rate * member.lr))
        return members

    def usual_rate(self) -> float:
        """Under a log link, one large target in a batch would throw the outputs far off at the full rate."""
        return RATES[self.settings.optimizer.rule] / (3 if self.dataset.target.has_log_link else 1)

    def usual_epochs(self, n_steps: int) -> int:
        affordable = WORK / ((self.shape.n_weights + OVERHEAD) * len(self.matrix.train))
        return int(np.clip(max(min(affordable, MAX_EPOCHS), MIN_STEPS / n_steps), 3, 200))

    def usual_patience(self, n_steps: int) -> int:
        return 30

    def logged_metrics(self) -> set[str]:
        return {str(self.settings.trainer.monitor)} - {"loss"}

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        found, kept = self._blend(progress), self._kept_members(progress)
        parts: list[ModelPart] = [
            Networks(self.shape, progress[k].kept[None], self._views[k]) for k in kept if k < len(progress)
        ]
        if kept[-1] >= len(progress):
            parts.append(join_forests([grown.forest for grown in self._trees]))
        # The weights' sum, by which outputs move away from the centre, becomes part of the target's scaling.
        target, total = self.encoding.target_scaling, found.weights.sum()
        target_scaling = Scaling(target.undo(found.centre * (1 - total) + found.shift), target.scale * total)
        weights = self._member_weights(progress)[kept] if total else np.ones(len(kept))
        plain = self.assemble(self.encoding.feature_scaling, parts)
        return replace(plain, target_scaling=target_scaling, blend=weights / weights.sum())

    def out_of_fold(self, progress: Sequence[Progress]) -> HeldOut:
        return HeldOut(self._table_rows, self.table_outputs(self._blend(progress).out_of_fold, self._table_rows))

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        found, outputs = self._blend(progress), scores.outputs.copy()
        outputs[self._table_rows] = self.out_of_fold(progress).outputs
        names = [*(style.name for style in self._styles), "trees"]
        return super().findings(predictor, scores, progress) | {
            "out_of_fold": score_rows(predictor.scorer, self.dataset, outputs, self.dataset.part == TRAIN),
            "styles": dict(zip(names, found.weights.tolist(), strict=True)),
        }

    @cached_property
    def _trees(self) -> list[Grown]:
        """Grown when first needed, which is after the networks have trained."""
        encoder, loss = self.encoding.encoder, self.scorer.loss
        return grow_trees(self.dataset, self._folds, encoder, loss, self.settings.seed, self.seconds_left)

    @property
    def _table_rows(self) -> Array:
        rows: Array = self.matrix.source[self.matrix.train]
        return rows

    def _member_weights(self, progress: Sequence[Progress]) -> Array:
        """Of each network, and then of each fold's trees."""
        n_styles = len(self._styles)
        styles = np.append(np.arange(len(progress)) % n_styles, [n_styles] * len(self._trees))
        weights: Array = (self._blend(progress).weights / np.bincount(styles))[styles]
        return weights

    def _kept_members(self, progress: Sequence[Progress]) -> list[int]:
        """Those with a weight. If none has one, the trees stand in for a model that is constant."""
        weights = self._member_weights(progress)
        return np.flatnonzero(weights).tolist() or list(range(len(progress), len(weights)))

    def _blend(self, progress: Sequence[Progress]) -> Blend:
        """Remembered, because a member's weights follow from its number of epochs."""
        if (key := tuple(state.epoch for state in progress)) not in self._blends:
            by_style, data, train = self._held_out_outputs(progress), self.matrix.rows, self.matrix.train
            weight = np.ones(len(train)) if data.weight is None else data.weight[train]
            y = data.y[train].astype(np.float64)
            centre, weights = blend(self.scorer.loss, by_style, y, weight, self._folds.of_row)
            by_style -= centre
            outputs = centre + np.tensordot(weights, by_style, 1)
            shift = balancing_shift(self.scorer.loss, outputs, y, weight)
            self._blends[key] = Blend(centre, weights, shift, outputs + shift)
        return self._blends[key]

    def _held_out_outputs(self, progress: Sequence[Progress]) -> Array:
        """(styles and trees, training rows, d_out), each row's from the members that never trained on it."""

        def predict_held_out(k: int) -> Array:
            member, network = self.members[k], Networks(self.shape, progress[k].kept[None])
            pieces = np.array_split(member.valid, -(-len(member.valid) // FORWARD_ROWS))
            return np.concatenate([network.outputs(member.data.x[rows])[0] for rows in pieces])

        n_styles = len(self._styles)
        outputs = np.zeros((n_styles + 1, len(self._folds.of_row), self.shape.d_out))
        for k, member_outputs in enumerate(in_threads(predict_held_out, range(len(progress)))):
            fold = self._member_folds[k]
            n_alike = np.count_nonzero(self._member_folds == fold) // n_styles
            outputs[k % n_styles, self._folds.of_row == fold] += member_outputs / n_alike
        for fold, grown in enumerate(self._trees):
            outputs[-1, self._folds.of_row == fold] = grown.held_out
        return outputs


def _members_and_styles(settings: TrainSettings) -> tuple[int, Sequence[Style]]:
    """The number of networks, and as many styles as it can hold in two folds or more."""
    n_members: int = unless_auto(settings.model.members, USUAL_FOLDS * len(STYLES))
    n_styles = next(n for n in range(len(STYLES), 0, -1) if n == 1 or (n_members % n == 0 and n_members >= 2 * n))
    return n_members, STYLES[:n_styles]
