"""A trained model of the user's own, which predicts through its framework, on the CPU."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.own.engine import outputs_in_blocks
from tercet.trainers.own.shape import OwnNetwork, OwnShape, build_network, sizes_of


@dataclass(frozen=True, eq=False)
class OwnPart:
    shape: OwnShape
    weights: Array  # (1, P)

    @property
    def n_members(self) -> int:
        return 1

    @property
    def cost(self) -> float:
        return self.shape.n_weights

    def select(self, members: Array) -> "OwnPart":
        return self

    def check_class(self) -> None:
        """A missing or wrong class fails here, and not in the first prediction."""
        self.outputs(np.zeros((1, self.shape.d_in)))

    @cached_property
    def _network(self) -> OwnNetwork:
        return self.build(self.shape.blueprint.dtype)

    def build(self, dtype: str) -> OwnNetwork:
        shape, name = self.shape, self.shape.blueprint.name
        if shape.factory is None:
            raise ConfigError(
                f"This model is a {name}, and loading never imports code that a folder names. If you trust that "
                f"class, pass it: --model-class {name}, or in Python tercet.load(path, model_class=...)."
            )
        network = build_network(replace(shape.blueprint, dtype=dtype), shape.factory)
        built, saved = list(sizes_of(network).items()), list(shape.parts.items())
        if built != saved:
            pairs = zip([*built, "nothing"], [*saved, "nothing"], strict=False)
            has, had = next(pair for pair in pairs if pair[0] != pair[1])
            raise ConfigError(f"That class is not the {name} that was trained: it has {has} in place of {had}.")
        return network

    def outputs(self, x: Array) -> Array:
        if not len(x):
            return np.empty((1, 0, self.shape.d_out))
        inputs = x.astype(self.shape.blueprint.dtype, order="C")
        return outputs_in_blocks(self._network, self.weights[0], inputs).astype(np.float64)[None]
