"""A trained model of the user's own, which predicts through its framework, on the CPU."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tercet.data_modules.encoding.scaling import Scaling
from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.own.engine import outputs_in_blocks
from tercet.trainers.own.shape import OwnNetwork, OwnShape, build_network, sizes_of
from tercet.trainers.predictor import Predictor


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnPredictor(Predictor):
    shape: OwnShape
    scaling: Scaling
    of_target: Scaling  # tercet cannot fold it into a last layer that it does not know

    def check_class(self) -> None:
        """A missing or wrong class fails here, and not in the first prediction."""
        self.member_outputs(np.zeros((1, self.shape.d_in)))

    @cached_property
    def _network(self) -> OwnNetwork:
        shape, name = self.shape, self.shape.blueprint.name
        if shape.factory is None:
            raise ConfigError(
                f"This model is a {name}, and loading never imports code that a folder names. If you trust that "
                f"class, pass it: --model-class {name}, or in Python tercet.load(path, model_class=...)."
            )
        network = build_network(shape.blueprint, shape.factory)
        built, saved = list(sizes_of(network).items()), list(shape.parts.items())
        if built != saved:
            pairs = zip([*built, "nothing"], [*saved, "nothing"], strict=False)
            has, had = next(pair for pair in pairs if pair[0] != pair[1])
            raise ConfigError(f"That class is not the {name} that was trained: it has {has} in place of {had}.")
        return network

    def member_outputs(self, x: Array) -> Array:
        if not len(x):
            return np.empty((1, 0, self.shape.d_out))
        scaled = self.scaling.apply(x).astype(self.shape.blueprint.dtype, order="C")
        return self.of_target.undo(outputs_in_blocks(self._network, self.weights[0], scaled).astype(np.float64))[None]
