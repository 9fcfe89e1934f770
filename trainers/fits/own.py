"""A user's own model, with a network's data and defaults."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tercet.data_modules.encoding.choosing import EncodingOptions
from tercet.data_modules.encoding.features import Codes
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.fits.network import NetworkFit
from tercet.trainers.member import Progress
from tercet.trainers.own.blueprint import Blueprint, takes_codes, targets_in
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.shape import OwnShape, build_network, flat_weights, sizes_of
from tercet.trainers.own.user_code import import_class
from tercet.trainers.predictor import Predictor
from tercet.trainers.settings import OwnModelSettings, TrainSettings


class OwnFit(NetworkFit):
    @staticmethod
    def encoding_options(settings: TrainSettings) -> EncodingOptions:
        return EncodingOptions(rich=True, coded=takes_codes(import_class(_model(settings).target)))

    @property
    def method(self) -> str:
        optimizer = _model(self.settings).optimizer
        return optimizer.path if optimizer else super().method

    def network_shape(self) -> OwnShape:
        settings, model, encoder = self.settings, _model(self.settings), self.encoding.encoder
        factory, nested_targets = import_class(model.target), targets_in(model.arguments)
        for name in nested_targets:
            import_class(name)
        cardinalities = [feature.cardinality for feature in encoder.features if isinstance(feature, Codes)]
        if cardinalities and not takes_codes(factory):
            raise ConfigError(f"model.start_from has categories as codes, so {model.target} must take cardinalities.")
        blueprint = Blueprint(
            model.target,
            model.arguments,
            settings.backend.name,
            settings.dtype,
            settings.seed,
            d_in=len(encoder.names),
            d_out=self.dataset.target.d_out,
            cardinalities=cardinalities if takes_codes(factory) else None,
            nested_targets=nested_targets,
        )
        network = build_network(blueprint, factory)
        self._start = flat_weights(network)
        return replace(
            OwnShape.from_blueprint(blueprint, sizes_of(network), network.n_trained, factory), optimizer=model.optimizer
        )

    def usual_rate(self) -> float:
        optimizer = _model(self.settings).optimizer
        return (optimizer and optimizer.default_rate()) or super().usual_rate()

    def usual_decay(self) -> float:
        """An own optimizer keeps the default of its class."""
        return 0.0 if _model(self.settings).optimizer else super().usual_decay()

    def start(self, random: np.random.Generator) -> Array:
        """As its constructor left it."""
        return self._start

    def as_in_training(self, saved: Array) -> Array:
        return saved

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        assert isinstance(self.shape, OwnShape)
        plain = self.assemble(self.encoding.feature_scaling, [OwnPart(self.shape, progress[0].kept[None])])
        return replace(plain, target_scaling=self.encoding.target_scaling)


def _model(settings: TrainSettings) -> OwnModelSettings:
    assert isinstance(settings.model, OwnModelSettings)
    return settings.model
