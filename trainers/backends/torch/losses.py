"""Each row's loss, and its derivatives."""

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


def losses_and_derivatives(loss: Loss, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """`row_losses`, and their derivatives (..., B, d_out) by the outputs. The default losses do without autograd."""
    if type(loss) is SquaredError:
        residuals = outputs - y.unsqueeze(-1)
        return (residuals * residuals).squeeze(-1), residuals + residuals
    if type(loss) is Logistic:
        return row_losses(loss, outputs, y), outputs.sigmoid().sub_(y.unsqueeze(-1))
    if type(loss) is Softmax:
        log_probabilities, classes = outputs.log_softmax(-1), y.long().unsqueeze(-1)
        chosen = log_probabilities.gather(-1, classes)
        return -chosen.squeeze(-1), log_probabilities.exp_().scatter_(-1, classes, chosen.expm1())
    with torch.enable_grad():
        losses = row_losses(loss, outputs.requires_grad_(), y)
        return losses.detach(), torch.autograd.grad(losses.sum(), outputs)[0]
