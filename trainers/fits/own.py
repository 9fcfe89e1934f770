"""A user's own model, with a network's data and defaults."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tercet.data_modules.table import Array
from tercet.trainers.fits.network import NetworkFit
from tercet.trainers.member import Progress
from tercet.trainers.own.blueprint import Blueprint, import_class
from tercet.trainers.own.part import OwnPart
from tercet.trainers.own.shape import OwnShape, build_network, flat_weights, sizes_of
from tercet.trainers.predictor import Predictor
from tercet.trainers.settings import OwnModelSettings


class OwnFit(NetworkFit):
    def network_shape(self) -> OwnShape:
        settings, model = self.settings, self.settings.model
        assert isinstance(model, OwnModelSettings)
        widths = len(self.encoding.encoder.names), self.dataset.target.d_out
        blueprint = Blueprint(
            model.target, model.arguments, settings.backend.name, settings.dtype, settings.seed, *widths
        )
        factory = import_class(model.target)
        network = build_network(blueprint, factory)
        self._start = flat_weights(network)
        return OwnShape.of(blueprint, sizes_of(network), network.n_trained, factory)

    def start(self, random: np.random.Generator) -> Array:
        """As its constructor left it."""
        return self._start

    def predictor(self, progress: Sequence[Progress]) -> Predictor:
        assert isinstance(self.shape, OwnShape)
        plain = self.assemble(self.encoding.of_features, [OwnPart(self.shape, progress[0].kept[None])])
        return replace(plain, target_scaling=self.encoding.of_target)
