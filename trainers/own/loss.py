"""A user's loss, which is written in their framework's tensors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.losses import Loss
from tercet.trainers.own.shape import own_backend
from tercet.trainers.own.user_code import Factory, blamed_on, import_class


@dataclass(frozen=True)
class OwnLoss(Loss):
    """Only the framework differentiates it, so it serves only a user's own model."""

    path: str
    backend: str
    dtype: str
    name = "own"
    depends_on_scale = True

    @cached_property
    def function(self) -> Factory:
        return import_class(self.path)

    def unit(self, scale: float) -> float:
        """Nothing says how it grows with the target's scale, so it is reported as training sees it."""
        return 1.0

    def tensor_values(self, outputs: Any, targets: Any) -> Any:
        """Each row's loss. Both arguments are (rows, d_out)."""
        with blamed_on(self.path):
            losses = self.function(outputs, targets)
        size, wanted = tuple(losses.shape) if hasattr(losses, "shape") else type(losses).__name__, (outputs.shape[0],)
        if size != wanted:
            raise ConfigError(
                f"{self.path} must give one loss for each row: the shape {wanted} for outputs and targets of "
                f"{tuple(outputs.shape)}. It gave {size}. Sum or average over the last axis only."
            )
        return losses

    def values(self, outputs: Array, y: Array) -> Array:
        targets = np.broadcast_to(y, outputs.shape[:-1]).ravel().astype(self.dtype)
        rows = outputs.reshape(len(targets), -1).astype(self.dtype)
        losses: Array = own_backend(self.backend).loss_values(self, rows, targets)
        return losses.astype(np.float64).reshape(outputs.shape[:-1])

    def first_derivatives(self, outputs: Array, y: Array) -> Array:
        raise NotImplementedError(f"{self.path} has no derivatives in NumPy.")

    second_derivatives = first_derivatives

    def best_constant(self, y: Array, weight: Array, d_out: int = 1) -> Array:
        raise NotImplementedError(f"{self.path} has no known best constant.")
