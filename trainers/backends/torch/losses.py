"""Each row's loss."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

ONE_OUTPUT: dict[str, Callable[..., Tensor]] = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "logistic": functional.binary_cross_entropy_with_logits,
}


def row_losses(loss: str, outputs: Tensor, y: Tensor) -> Tensor:
    """Losses (..., B) of outputs (..., B, d_out)."""
    if loss == "softmax":
        return functional.cross_entropy(outputs.flatten(0, -2), y.flatten().long(), reduction="none").view_as(y)
    return ONE_OUTPUT[loss](outputs.view_as(y), y, reduction="none")
