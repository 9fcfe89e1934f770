"""Networks with learned periodic features, each validated on its own fold of the training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN
from tercet.data_modules.table import Array
from tercet.errors import DataError
from tercet.trainers.fits.network import RATES, NetworkFit
from tercet.trainers.intervals import ConformalInterval, Interval
from tercet.trainers.member import Member, Progress
from tercet.trainers.predictor import Predictor
from tercet.trainers.scoring import Scores, score_rows
from tercet.trainers.shape import Shape, forward

N_MEMBERS = 8
N_WAVES = 8
STEP_BUDGET = 6000


class EnsembleFit(NetworkFit):
    embeds = True

    def network_shape(self) -> Shape:
        return replace(super().network_shape(), n_embedded=self.encoding.encoder.n_embedded, n_waves=N_WAVES)

    def create_members(self) -> list[Member]:
        n_members, train = self.choose("model.members", N_MEMBERS), self.matrix.train
        rows = self.matrix.source[train]
        self._n_folds = min(n_members, N_MEMBERS, self.dataset.splitter.n_units(rows))
        if self._n_folds < 2:
            raise DataError("model=ensemble needs at least two members, and two groups or times in the training rows.")
        self._folds = self.dataset.splitter.blocks(rows, self._n_folds)
        members = []
        for index, frequency in enumerate(np.geomspace(0.04, 2.4, n_members)):
            held = self._folds == index % self._n_folds
            matrix = replace(self.matrix, train=train[~held], valid=train[held])
            start = self._start_with_waves(self.random(index), frequency)
            lr, dropout = RATES[self.settings.optimizer.rule], self.settings.model.dropout
            members.append(self.member(matrix, start, lr, 0.9, "cosine", index, dropout=dropout, penalty=self.penalty))
        return members

    def usual_epochs(self, n_steps: int) -> int:
        return int(np.clip(STEP_BUDGET // n_steps, 8, 200))

    def logged_metrics(self) -> set[str]:
        return {str(self.settings.trainer.monitor)} - {"loss"}

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        outputs = np.zeros_like(scores.outputs)
        outputs[self.dataset.part == TRAIN] = self._out_of_fold(predictor)
        return {"out_of_fold": score_rows(self.scorer, self.dataset, outputs, self.dataset.part == TRAIN)}

    def interval(self, predictor: Predictor, scores: Scores) -> Interval | None:
        if self.dataset.target.classes:
            return None
        errors = self.dataset.target.forward(self.dataset.y[self.dataset.rows(TRAIN)])
        errors = errors - self._out_of_fold(predictor)[:, 0]
        return ConformalInterval.of(self._fold_members(), errors, self._folds)

    def _start_with_waves(self, random: np.random.Generator, frequency: float) -> Array:
        weights = self.start(random)
        if self.shape.n_embedded:
            parts = self.shape.split(weights)
            parts["frequency"][:] = frequency * random.standard_normal(parts["frequency"].shape)
            parts["phase"][:] = random.uniform(-math.pi, math.pi, parts["phase"].shape)
            parts["amplitude"][:] = 1
        return weights

    def _fold_members(self) -> Array:
        held = np.arange(len(self.members)) % self._n_folds == np.arange(self._n_folds)[:, None]
        shares: Array = held / held.sum(axis=1, keepdims=True)
        return shares

    def _out_of_fold(self, predictor: Predictor) -> Array:
        """Each training row's output from the members that never trained on it."""
        outputs = np.zeros((len(self._folds), self.shape.d_out))
        for fold, shares in enumerate(self._fold_members()):
            held = self._folds == fold
            x = self.matrix.rows.x[self.matrix.train[held]]
            for k in np.flatnonzero(shares):
                outputs[held] += shares[k] * forward(self.shape, predictor.weights[k], x)
        return outputs
