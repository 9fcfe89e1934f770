"""The network on views of flat weights: (P,) for a single run, (K, P) for a stack.

Its backward pass is written out, because autograd's bookkeeping would take longer than a small network's arithmetic.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tercet.trainers.backends.torch.losses import losses_and_derivatives
from tercet.trainers.losses import Loss
from tercet.trainers.shape import EMBEDDING_PARTS, Shape

# A lone network of at most so many weights takes a batch of at least so many rows in tiles.
N_TILES, MAX_TILED_WEIGHTS, MIN_TILED_ROWS = 8, 2**15, 2048


class Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    # Of the gradient by its output, and of its argument as `forward` left it. It writes to `grad_input`.
    backward: Callable[..., Tensor]


ACTIVATIONS = {
    "relu": Activation(torch.relu_, partial(torch.ops.aten.threshold_backward.grad_input, threshold=0)),
    "tanh": Activation(torch.tanh_, torch.ops.aten.tanh_backward.grad_input),
    "gelu": Activation(
        partial(functional.gelu, approximate="tanh"),
        partial(torch.ops.aten.gelu_backward.grad_input, approximate="tanh"),
    ),
}


def recycling(product: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Each result overwrites the last one of its size. On a CPU, fresh memory would cost a fault for every page."""
    results: dict[torch.Size, Tensor] = {}

    def recycled(rows: Tensor, weight: Tensor) -> Tensor:
        result = results[rows.shape] = product(rows, weight, out=results.get(rows.shape))
        return result

    return recycled


class Linear:
    """One layer, or K of them that each have their own rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None, is_last: bool) -> None:
        self._weight, self._transposed, self._has_bias = weight, weight.mT, bias is not None  # (..., d_from, d_to)
        self._multiply, multiply_add = (torch.mm, torch.addmm) if weight.ndim == 2 else (torch.bmm, torch.baddbmm)
        # Batched products are up to ten times faster with a single row than with a single column.
        self._is_one_column = is_last and weight.ndim == 3 and weight.shape[-1] == 1
        forward: Callable[..., Tensor] = self._multiply if bias is None else partial(multiply_add, bias.unsqueeze(-2))
        backward: Callable[..., Tensor] = torch.mul if self._is_one_column else self._multiply
        self._forward = recycling(forward) if weight.is_cpu and not is_last else forward
        self._backward = recycling(backward) if weight.is_cpu else backward

    def forward(self, x: Tensor) -> Tensor:
        return self._forward(self._transposed, x.mT).mT if self._is_one_column else self._forward(x, self._weight)

    def weight_gradients(self, x: Tensor, by_output: Tensor) -> list[Tensor]:
        factors = (by_output.mT, x) if self._is_one_column else (x.mT, by_output)
        by_weight = self._multiply(*factors).flatten(-2)
        return [by_weight, by_output.sum(-2)] if self._has_bias else [by_weight]

    def input_gradient(self, by_output: Tensor) -> Tensor:
        return self._backward(by_output, self._transposed)


class PeriodicEmbedding:
    def __init__(self, *parts: Tensor) -> None:
        self._frequency, self._phase, self._amplitude = (part.unsqueeze(-3) for part in parts)
        self._size = self._phase.shape[-2:]  # embedded columns, frequencies

    def forward(self, x: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The first layer's input, and what `weight_gradients` needs."""
        radians = math.tau * x[..., -self._size[0] :, None]
        angles = torch.addcmul(self._phase, self._frequency, radians)
        cosines = angles.cos()
        features = (self._amplitude * cosines).flatten(-2)
        return torch.cat([x[..., : -self._size[0]], features], dim=-1), (radians, angles, cosines)

    def weight_gradients(self, saved: Sequence[Tensor], by_output: Tensor) -> list[Tensor]:
        radians, angles, cosines = saved
        by_feature = by_output[..., -self._size.numel() :].view_as(angles)
        by_angle = angles.sin_().mul_(by_feature).mul_(-self._amplitude)
        return [part.sum(-3).flatten(-2) for part in (by_angle * radians, by_angle, cosines.mul_(by_feature))]


class Network:
    def __init__(self, shape: Shape, weights: Tensor) -> None:
        pieces = weights.split_with_sizes([math.prod(size) for size in shape.parts.values()], dim=-1)
        parts = {
            name: piece.view(*piece.shape[:-1], *size)
            for (name, size), piece in zip(shape.parts.items(), pieces, strict=True)
        }
        last = len(shape.hidden)
        self._layers = [Linear(parts[f"weight{n}"], parts.get(f"bias{n}"), n == last) for n in range(last + 1)]
        self._embedding = PeriodicEmbedding(*(parts[name] for name in EMBEDDING_PARTS)) if shape.n_embedded else None
        self._activation = ACTIVATIONS[shape.activation]

    def __call__(self, x: Tensor) -> Tensor:
        """Outputs (..., B, d_out) of rows (..., B, d_in)."""
        return self._forward(self._embedding.forward(x)[0] if self._embedding else x, ())[0]

    def backpropagate(
        self, loss: Loss, x: Tensor, y: Tensor, row_weights: Tensor, masks: Sequence[Tensor], gradient: Tensor
    ) -> Tensor:
        """Gives each row's loss, and writes the `gradient` of their weighted sum. `masks` are the layers' dropout."""
        x, saved = self._embedding.forward(x) if self._embedding else (x, ())
        outputs, inputs, arguments = self._forward(x, masks)
        losses, by_output = losses_and_derivatives(loss, outputs, y, row_weights)
        parts: list[Tensor] = []
        for index, layer in reversed(list(enumerate(self._layers))):
            parts = layer.weight_gradients(inputs[index], by_output) + parts
            if index:
                by_output = layer.input_gradient(by_output)
                if masks:
                    by_output.mul_(masks[index - 1])
                self._activation.backward(by_output, arguments[index - 1], grad_input=by_output)
        if self._embedding:
            parts += self._embedding.weight_gradients(saved, self._layers[0].input_gradient(by_output))
        torch.cat(parts, dim=-1, out=gradient)
        return losses

    def _forward(self, x: Tensor, masks: Sequence[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """The outputs, each layer's input, and each activation's argument."""
        inputs, arguments = [x], []
        for index, layer in enumerate(self._layers[:-1]):
            arguments.append(layer.forward(inputs[-1]))
            x = self._activation.forward(arguments[-1])
            inputs.append(x * masks[index] if masks else x)
        return self._layers[-1].forward(inputs[-1]), inputs, arguments


class TiledNetwork(Network):
    """A lone network on a CPU. It takes a large batch as a stack of tiles, so that each core keeps to its own rows."""

    def __init__(self, shape: Shape, weights: Tensor) -> None:
        super().__init__(shape, weights)
        self._stack = Network(shape, weights.expand(N_TILES, -1))
        self._gradients = weights.new_empty(N_TILES, len(weights))

    def backpropagate(
        self, loss: Loss, x: Tensor, y: Tensor, row_weights: Tensor, masks: Sequence[Tensor], gradient: Tensor
    ) -> Tensor:
        if len(y) < MIN_TILED_ROWS or len(y) % N_TILES:
            return super().backpropagate(loss, x, y, row_weights, masks, gradient)
        x, y, row_weights, *masks = (torch.unflatten(rows, 0, (N_TILES, -1)) for rows in (x, y, row_weights, *masks))
        losses = self._stack.backpropagate(loss, x, y, row_weights, masks, self._gradients)
        torch.sum(self._gradients, 0, out=gradient)
        return losses.flatten()
