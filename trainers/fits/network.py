"""A multilayer perceptron, or the mean of several that differ in their seed."""

import math
from collections.abc import Sequence

import numpy as np

from tercet.data_modules.dataset import Dataset
from tercet.data_modules.encoding.choosing import EncodingOptions
from tercet.data_modules.encoding.fitted import fit_encoding
from tercet.data_modules.encoding.matrix import load_matrix
from tercet.data_modules.table import Array
from tercet.trainers.fits.base import Fit, check_size
from tercet.trainers.fits.fine_tuning import given_start, start_weights
from tercet.trainers.member import Member, Progress
from tercet.trainers.predictor import Networks, Predictor
from tercet.trainers.settings import TrainSettings, unless_auto
from tercet.trainers.shape import Shape

RATES = {"adam": 3e-3, "sgd": 1e-2}
STEP_BUDGET = 20_000


class NetworkFit(Fit):
    def __init__(self, dataset: Dataset, settings: TrainSettings) -> None:
        if "time" in dataset.named:
            from tercet.data_modules.forecasting.fitting import with_forecast  # brings SciPy

            dataset = with_forecast(dataset)
        super().__init__(dataset, settings, fit_encoding(dataset, self.encoding_options(settings)))
        self.matrix = load_matrix(dataset, self.encoding, settings.dtype)
        self.shape = self.network_shape()
        check_size(self.shape, unless_auto(settings.model.members, 1), settings)  # before the weights are drawn
        l2 = float(settings.model.l2)
        self.penalty = l2 * self.shape.matrix_mask() if l2 else None
        self.members = self.create_members()
        self.kind = self.stack_kind(self.shape, self.choose_batch_size())

    @staticmethod
    def encoding_options(settings: TrainSettings) -> EncodingOptions:
        return EncodingOptions(rich=True)

    def network_shape(self) -> Shape:
        model = self.settings.model
        return Shape(len(self.encoding.encoder.names), model.hidden, self.dataset.target.d_out, model.activation)

    def create_members(self) -> list[Member]:
        lr, dropout = self.usual_rate(), self.settings.model.dropout
        n_members = self.choose("model.members", 1)
        if trained := given_start(self.dataset):
            starts = list(self.as_in_training(start_weights(trained, self.shape, n_members)))
        else:
            starts = [self.start(self.random(index)) for index in range(n_members)]
        return [
            self.member(self.matrix, start, lr, 0.9, "constant", index, dropout=dropout, penalty=self.penalty)
            for index, start in enumerate(starts)
        ]

    def as_in_training(self, saved: Array) -> Array:
        """Undoes what `predictor` does to the members' weights, in place."""
        parts, last, target = self.shape.split(saved), len(self.shape.hidden), self.encoding.target_scaling
        parts[f"weight{last}"] /= target.scale
        parts[f"bias{last}"][:] = target.apply(parts[f"bias{last}"])
        return saved

    def start(self, random: np.random.Generator) -> Array:
        """Uniform within ±1/√inputs, as PyTorch starts its layers."""
        weights = np.zeros(self.shape.n_weights)
        parts = self.shape.split(weights)
        for layer, d_from in enumerate(self.shape.widths[:-1]):
            for part in (parts[f"weight{layer}"], parts[f"bias{layer}"]):
                part[:] = random.uniform(-1, 1, part.shape) / math.sqrt(d_from)
        return weights

    def usual_rate(self) -> float:
        return RATES[self.settings.optimizer.rule]

    def usual_epochs(self, n_steps: int) -> int:
        return int(np.clip(STEP_BUDGET // n_steps, 20, 500))

    def usual_average(self, n_steps: int) -> float:
        return 0.8

    def logged_metrics(self) -> set[str]:
        cheap = {"accuracy", "f1"} if self.dataset.target.classes else {"rmse", "mae", "r2"}
        return super().logged_metrics() | cheap | ({"auc"} if len(self.dataset.target.classes) == 2 else set())

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        """With the last layer changed to give the target in its own units."""
        weights = np.array([state.kept for state in progress], dtype=np.float64)
        parts, last, target = self.shape.split(weights), len(self.shape.hidden), self.encoding.target_scaling
        parts[f"weight{last}"] *= target.scale
        parts[f"bias{last}"][:] = target.undo(parts[f"bias{last}"])
        return self.assemble(self.encoding.feature_scaling, [Networks(self.shape, weights)])
