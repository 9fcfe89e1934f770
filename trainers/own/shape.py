"""A user's model as flat weights: first what is trained, then its frozen weights and buffers."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol, cast

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.frameworks import load_backend
from tercet.trainers.own.blueprint import BACKEND_OF_PACKAGE, Blueprint, backend_of
from tercet.trainers.own.optimizer import OwnOptimizer
from tercet.trainers.own.user_code import Factory
from tercet.trainers.shape import Shape

# Keeps the user's names apart from the other tensors of a saved model.
PREFIX = "net."


class OwnNetwork(Protocol):
    """What `own.py` of a backend makes of the user's class."""

    n_trained: int  # how many of the arrays

    def arrays(self) -> dict[str, Array]:
        """Its state by name, in the order of the flat weights."""

    def outputs(self, weights: Array, x: Array) -> Array:
        """(rows, d_out) of the flat weights, in evaluation mode."""

    def to_onnx(self, weights: Array, opset: int) -> Any:
        """The same as an ONNX model, by the framework's own exporter."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnShape(Shape):
    blueprint: Blueprint
    sizes: Mapping[str, tuple[int, ...]]
    n_trained: int
    factory: Factory | None  # None for a saved model whose class was not passed
    optimizer: OwnOptimizer | None = None

    # Equal only to itself, so that each fit is a stack of one.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @staticmethod
    def from_blueprint(
        blueprint: Blueprint, sizes: Mapping[str, tuple[int, ...]], n_trained: int, factory: Factory | None
    ) -> "OwnShape":
        d_in, d_out = blueprint.d_in, blueprint.d_out
        return OwnShape(d_in, d_out=d_out, blueprint=blueprint, sizes=sizes, n_trained=n_trained, factory=factory)

    @property
    def is_linear(self) -> bool:
        return False

    @cached_property
    def parts(self) -> dict[str, tuple[int, ...]]:
        return dict(self.sizes)

    def matrix_mask(self) -> Array:
        mask = np.zeros(self.n_weights)
        for view in list(self.split(mask).values())[: self.n_trained]:
            view[...] = view.ndim > 1
        return mask


def own_backend(name: str) -> ModuleType:
    """The backend's `own.py`, which has `UserNetwork` and `loss_values`."""
    load_backend(name)
    return importlib.import_module(f"tercet.trainers.backends.{name}.own")


def build_network(blueprint: Blueprint, factory: Factory) -> OwnNetwork:
    """On the CPU, and tried on a few rows."""
    needed = backend_of(factory)
    if blueprint.backend not in ([needed] if needed else BACKEND_OF_PACKAGE.values()):
        choice = needed or "torch if it gives a torch.nn.Module, or backend=tensorflow if it gives a Keras model"
        raise ConfigError(f"{blueprint.name} cannot run on backend={blueprint.backend}. It needs backend={choice}.")
    network = cast(OwnNetwork, own_backend(blueprint.backend).UserNetwork(blueprint, factory))
    if not network.n_trained:
        raise ConfigError(f"{blueprint.name} has no weights to train.")
    return network


def sizes_of(network: OwnNetwork) -> dict[str, tuple[int, ...]]:
    return {PREFIX + name: array.shape or (1,) for name, array in network.arrays().items()}


def flat_weights(network: OwnNetwork) -> Array:
    return np.concatenate([array.ravel() for array in network.arrays().values()])


def fits_in_weights(constant: Array, dtype: str) -> bool:
    """An infinite mask would look like divergence, and a large integer would be rounded. The constructor keeps them."""
    exact = constant.dtype.kind in "fb" or bool((np.abs(constant) < 2 ** np.finfo(dtype).nmant).all())
    return bool(constant.size and exact and np.isfinite(constant).all())
