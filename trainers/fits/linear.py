"""What all linear models share: their start, their rates on batches, and their coefficients in the table's units."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tercet.data_modules.dataset import TRAIN
from tercet.data_modules.disk_array import in_blocks
from tercet.data_modules.encoding.background import Background, EncodedMeans
from tercet.data_modules.encoding.encoder import Encoder
from tercet.data_modules.encoding.matrix import Matrix
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.fits.base import Fit
from tercet.trainers.fits.fine_tuning import given_start, start_weights
from tercet.trainers.linear.penalties import Penalty
from tercet.trainers.member import Progress
from tercet.trainers.predictor import Networks, Predictor
from tercet.trainers.scoring import Scores
from tercet.trainers.shape import Shape

ADAM_RATE = 0.05
N_LEADING = 40


class LinearFit(Fit):
    @property
    def shape(self) -> Shape:
        """Of the saved model."""
        d_in, d_out = len(self.encoding.encoder.names), self.dataset.target.d_out
        return Shape(d_in, d_out=d_out, intercept=self.settings.model.intercept)

    @property
    def chooses_method(self) -> bool:
        optimizer = self.settings.optimizer
        return optimizer.name == "exact" or (optimizer.leaves_method_open and not self.choose_batch_size())

    @abstractmethod
    def deviations(self) -> Array:
        """Each encoded column's standard deviation in the training rows."""

    @abstractmethod
    def means(self) -> Array:
        """Each encoded column's mean in the training rows, weighted by `data.weight`."""

    def background(self, encoder: Encoder) -> Background:
        means, exposure = self.means(), self.dataset.exposure
        if exposure is not None:
            means = np.append(means, np.log(exposure[self.dataset.part == TRAIN]).mean())
        # Any further feature, such as a forecast, is not linear in its columns.
        return EncodedMeans(means) if len(means) == len(encoder.names) else super().background(encoder)

    def choose_penalty(self, cross_validate: Callable[[], Penalty]) -> Penalty:
        model = self.settings.model
        if model.l1 and not self.chooses_method:
            raise ConfigError(
                "model.l1 needs the default optimizer on all rows at once, because plain steps give no exact zeros. "
                "Leave the keys under optimizer, and trainer.batch_size, as they are."
            )
        best = cross_validate() if "auto" in (model.l1, model.l2) else Penalty()
        return Penalty(self.choose("model.l1", best.l1), self.choose("model.l2", best.l2))

    def start(self) -> Array:
        """Starting weights for the scaled columns."""
        model, shape = self.settings.model, self.shape
        if trained := given_start(self.dataset):
            parts = shape.split(start_weights(trained, shape, 1)[0])
            return self._from_table_units(parts["weight0"], parts.get("bias0", np.zeros(shape.d_out)))
        weights = self.random().random(shape.n_weights) if model.init == "uniform" else np.zeros(shape.n_weights)
        if model.init_weights is None and model.init_intercept is None:
            return weights
        if shape.d_out > 1:
            raise ConfigError("model.init_weights and model.init_intercept cannot set more than two classes.")
        coefficients = np.zeros(shape.d_in) if model.init_weights is None else np.array(model.init_weights)
        if len(coefficients) != shape.d_in:
            names = ", ".join(self.encoding.encoder.names[:20])
            raise ConfigError(f"model.init_weights needs {shape.d_in} values, not {len(coefficients)}: {names}.")
        return self._from_table_units(coefficients[:, None], np.array([model.init_intercept or 0]))

    def _from_table_units(self, coefficients: Array, intercepts: Array) -> Array:
        features, target = self.encoding.feature_scaling, self.encoding.target_scaling
        at_offset = target.apply(intercepts + features.offset @ coefficients)
        return np.append(coefficients * features.scale[:, None] / target.scale, at_offset)[: self.shape.n_weights]

    def in_table_units(self, weights: Array) -> tuple[Array, Array]:
        """Coefficients (d, d_out) and intercepts from weights for the scaled columns."""
        parts = self.shape.split(weights.astype(np.float64))
        features, target = self.encoding.feature_scaling, self.encoding.target_scaling
        coefficients = parts["weight0"] * target.scale / features.scale[:, None]
        return coefficients, target.undo(parts.get("bias0", np.zeros(1))) - features.offset @ coefficients

    def line(self, coefficients: Array, intercept: Array | float) -> Predictor:
        weights = np.append(coefficients, intercept)[: self.shape.n_weights]
        return self.assemble(None, [Networks(self.shape, weights[None])])

    def findings(self, predictor: Predictor, scores: Scores, progress: Sequence[Progress]) -> dict[str, Any]:
        assert predictor.line
        parts, names = self.shape.split(predictor.line.weights[0]), self.encoding.encoder.names
        intercepts = parts.get("bias0", np.zeros(predictor.d_out)).tolist()
        lines = [
            {"intercept": intercept, "coefficients": dict(zip(names, coefficients, strict=True))}
            for intercept, coefficients in zip(intercepts, parts["weight0"].T.tolist(), strict=True)
        ]
        classes = self.dataset.target.classes
        sections: dict[str, Any] = {
            "linear": lines[0] if len(lines) == 1 else {"classes": dict(zip(classes, lines, strict=True))}
        }
        if len(lines) * (len(names) + 1) > N_LEADING:  # by the effect of one standard deviation of the column
            effects = np.abs(parts["weight0"]).max(axis=1) * self.deviations()
            sections["leading_coefficients"] = [names[k] for k in np.argsort(-effects, kind="stable")[:N_LEADING]]
        return sections


def batch_curvature(matrix: Matrix, batch_size: int | None) -> float:
    """What the longest row adds to the curvature of a batch's mean squared output."""
    if batch_size is None:
        return 0.0
    squares = np.concatenate([np.einsum("nd,nd->n", x, x) for _, x in in_blocks(matrix.rows.x)])
    return float(squares[matrix.train].max() + 1) / batch_size
