"""Wide layers on AMD's processors, whose widest instructions MKL leaves unused and oneDNN does not."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

MIN_WIDTH, MIN_WORK = 128, 2**23


def gains_from_onednn(weight: Tensor) -> bool:
    capabilities: Mapping[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # older PyTorch does not tell
    is_amd = capabilities.get("cpu_name", "").startswith("AMD") and capabilities.get("avx512_f", False)
    is_wide = min(weight.shape) >= MIN_WIDTH and weight.is_cpu and weight.dtype == torch.float32
    return bool(is_amd and is_wide and hasattr(torch.ops.mkldnn, "_linear_pointwise"))


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if len(input) * self.weight.numel() < MIN_WORK:
            return super().forward(input)
        outputs: Tensor = _Linear.apply(input, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return outputs


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The operator that `torch.compile` uses. The public way, `to_mkldnn`, loses the gain in copies."""
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return outputs


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        x, weight = context.saved_tensors
        by_input = _linear(slopes, weight.T) if context.needs_input_grad[0] else None
        return by_input, _linear(x.T, slopes.T).T, slopes.sum(0)
