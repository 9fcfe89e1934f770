"""The network as a module whose parameters are views of flat weights: (P,) for a single run, (K, P) for a stack."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from tercet.trainers.shape import EMBEDDING_PARTS, Shape

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "gelu": partial(functional.gelu, approximate="tanh"),
}


class StackedLinear(nn.Module):
    """K of `nn.Linear`, each with its own rows."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)  # (K, d_from, d_to)
        self.bias = None if bias is None else nn.Parameter(bias[:, None])

    def forward(self, x: Tensor) -> Tensor:
        return torch.bmm(x, self.weight) if self.bias is None else torch.baddbmm(self.bias, x, self.weight)


class ContiguousLinear(nn.Linear):
    """On `mps`, PyTorch 2.8 gives wrong numbers for a weight that is a transposed view."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight.contiguous(), self.bias)


def single_linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    kind = ContiguousLinear if weight.is_mps else nn.Linear
    # On the meta device, making the layer draws no random numbers.
    layer = kind(weight.shape[0], weight.shape[1], bias=False, device="meta")
    layer.weight = nn.Parameter(weight.T)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer


class PeriodicEmbedding(nn.Module):
    def __init__(self, *parts: Tensor) -> None:
        super().__init__()
        self.frequency, self.phase, self.amplitude = (nn.Parameter(part.unsqueeze(-3)) for part in parts)

    def forward(self, x: Tensor) -> Tensor:
        n_embedded = self.phase.shape[-2]
        angles = torch.addcmul(self.phase, self.frequency, math.tau * x[..., -n_embedded:, None])
        return torch.cat([x[..., :-n_embedded], (self.amplitude * angles.cos()).flatten(-2)], dim=-1)


class Network(nn.Module):
    def __init__(self, shape: Shape, weights: Tensor) -> None:
        super().__init__()
        self.members = weights.shape[:-1]
        pieces = weights.split_with_sizes([math.prod(size) for size in shape.parts.values()], dim=-1)
        parts = {
            name: piece.view(*self.members, *size)
            for (name, size), piece in zip(shape.parts.items(), pieces, strict=True)
        }
        linear = StackedLinear if self.members else single_linear
        self.layers = nn.ModuleList(
            linear(parts[f"weight{layer}"], parts.get(f"bias{layer}")) for layer in range(len(shape.hidden) + 1)
        )
        self.embedding = PeriodicEmbedding(*(parts[name] for name in EMBEDDING_PARTS)) if shape.n_embedded else None
        self.activation = ACTIVATIONS[shape.activation]

    def forward(self, x: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        """Outputs (..., B, d_out) of rows (..., B, d_in). For dropout, `masks` multiply the hidden layers."""
        *hidden, last = self.layers
        if self.embedding is not None:
            x = self.embedding(x)
        for index, layer in enumerate(hidden):
            x = self.activation(layer(x))
            if masks:
                x = x * masks[index]
        outputs: Tensor = last(x)
        return outputs

    def flatten(self, gradients: Sequence[Tensor], out: Tensor) -> None:
        """Lay the parameters' gradients out like the flat weights."""
        if self.members:
            torch.cat([part.flatten(1) for part in gradients], dim=1, out=out)
        else:
            torch.cat([(part.T if part.ndim == 2 else part).flatten() for part in gradients], out=out)
