"""Replays the forward and backward pass of a user's module as a CUDA graph, as long as that changes no number.

A graph repeats its kernels and skips all Python. So the first step of each epoch runs eagerly and is watched. The rest
of the epoch is replayed if that step launched the kernels of the one an epoch earlier, and did nothing else.
"""

import gc
import random
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tercet.trainers.backends.torch.graphs import Replayed, undisturbed
from tercet.trainers.losses import Loss

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
MIN_STEPS = 8  # in an epoch; with fewer, watching one costs more than replaying the others saves


class ReplayedNetwork:
    """It has the `backpropagate` of the module's `UserNetwork`."""

    def __init__(self, module: nn.Module, backpropagate: Callable[..., Tensor]) -> None:
        self._module, self._backpropagate = module, backpropagate
        self._operations: list[Any] | None = None  # of the last watched step, if a graph could hold them
        self._replayed: Replayed | None = None
        has_generator = any(isinstance(value, GENERATORS) for value in self._attributes())
        self._is_allowed = getattr(module, "cuda_graph", True) and not has_generator
        self.begin_epoch(0)

    def begin_epoch(self, n_steps: int) -> None:
        self._watches_next = self._is_allowed and n_steps >= MIN_STEPS
        self._replayed_shape: torch.Size | None = None

    def backpropagate(
        self, loss: Loss, x: Tensor, y: Tensor, row_weights: Tensor, masks: Sequence[Tensor], gradient: Tensor
    ) -> Tensor:
        def step(*batch: Tensor) -> Tensor:
            return backpropagate(loss, *batch, masks, gradient)

        backpropagate, batch = self._backpropagate, (x, y, row_weights)
        if self._watches_next:
            earlier, self._watches_next = self._operations, False
            losses, self._operations = self._watch(step, batch)
            if self._operations and self._operations == earlier:
                self._replayed, self._replayed_shape = self._replayed or Replayed(step), x.shape
            else:
                self._replayed = None
            return losses
        if self._replayed and x.shape == self._replayed_shape:
            try:
                return self._replayed(*batch)
            except RuntimeError:
                if not self._replayed.capture_failed:
                    raise
                self._replayed, self._is_allowed = None, False  # a capture runs nothing, so the step is still to do
        return step(*batch)

    def _watch(self, step: Callable[..., Tensor], batch: Sequence[Tensor]) -> tuple[Tensor, list[Any] | None]:
        before, debug_mode = self._python_state(), torch.cuda.get_sync_debug_mode()
        with undisturbed(), warnings.catch_warnings(record=True, action="always") as caught, _Operations(batch) as seen:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                with torch.autograd.set_multithreading_enabled(False):  # its threads would free the gradients late
                    losses = step(*batch)
            finally:
                torch.cuda.set_sync_debug_mode(debug_mode)
            gc.collect(0)  # the step's garbage, which is all in the youngest generation
        waits = any("called a synchronizing" in str(warning.message) for warning in caught)
        keeps_tensors = any(not memory.expired() for memory in seen.created - {*map(_memory, (losses, *batch))})
        is_pure = not (waits or keeps_tensors or seen.needs_host) and self._python_state() == before
        return losses, seen.calls if is_pure else None

    def _python_state(self) -> tuple[Any, ...]:
        """The global generators, and the numbers that layers keep, such as a count of steps."""
        _, numpy_key, *numpy_position = np.random.get_state(legacy=True)
        numbers = [value for value in self._attributes() if isinstance(value, int | float)]
        return random.getstate(), np.asarray(numpy_key).tobytes(), numpy_position, numbers

    def _attributes(self) -> list[Any]:
        return [value for layer in self._module.modules() for value in vars(layer).values()]


class _Operations(TorchDispatchMode):
    """Notes each operation with its arguments. A tensor from outside the step is known by its memory."""

    def __init__(self, batch: Sequence[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Any] = []
        self.created, self.needs_host = set(map(_memory, batch)), False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        arguments = tree_leaves((args, kwargs))
        inputs, outputs = ([t for t in leaves if isinstance(t, Tensor)] for leaves in (arguments, tree_leaves(result)))
        self.needs_host |= any(tensor.layout != torch.strided for tensor in inputs + outputs)  # sparse sizes vary
        if not self.needs_host:
            outside = [tensor for tensor in inputs if _memory(tensor) not in self.created]
            on_host = not operation.is_view and all(tensor.is_cpu for tensor in inputs + outputs)
            self.needs_host = on_host or any(tensor.is_cpu for tensor in outside)
            plain = [leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in arguments]
            self.calls.append((operation, plain, list(map(_memory, outside))))
            self.created |= set(map(_memory, outputs)) - set(map(_memory, inputs))
        return result


def _memory(tensor: Tensor) -> StorageWeakRef:
    return StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
