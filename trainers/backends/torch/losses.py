"""Each row's loss."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tercet.trainers.losses import AbsoluteError, ElementwiseLoss, Huber, Logistic, Loss, Softmax, SquaredError
from tercet.trainers.own.loss import OwnLoss

# PyTorch's own functions are one operation each, where a formula is several.
BUILT_IN: dict[type[Loss], Callable[..., Tensor]] = {
    SquaredError: functional.mse_loss,
    AbsoluteError: functional.l1_loss,
    Huber: functional.huber_loss,
    Logistic: functional.binary_cross_entropy_with_logits,
}


def row_losses(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """Losses (..., B) of outputs (..., B, d_out)."""
    if isinstance(loss, OwnLoss):
        targets = y[:, None] if outputs.shape[1] == 1 else functional.one_hot(y.long(), outputs.shape[1]).to(y.dtype)
        users_losses: Tensor = loss.of_tensors(outputs, targets.clone())
        return users_losses.to(y.dtype)
    if isinstance(loss, Softmax):
        return functional.cross_entropy(outputs.flatten(0, -2), y.flatten().long(), reduction="none").view_as(y)
    if type(loss) in BUILT_IN:
        return BUILT_IN[type(loss)](outputs.view_as(y), y, reduction="none")
    if not isinstance(loss, ElementwiseLoss):
        raise NotImplementedError(f"The PyTorch backend cannot compute the loss {loss!r}.")
    losses: Tensor = loss.formula(torch, outputs.view_as(y), y, loss.parameter)
    return losses
