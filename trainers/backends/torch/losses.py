"""Each row's loss, and its derivatives."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from tercet.trainers.losses import AbsoluteError, ElementwiseLoss, Huber, Logistic, Loss, Softmax, SquaredError
from tercet.trainers.own.loss import OwnLoss

# PyTorch's own functions are one operation each, where a formula is several.
BUILT_IN: dict[type[Loss], Callable[..., Tensor]] = {AbsoluteError: functional.l1_loss, Huber: functional.huber_loss}


def row_losses(loss: Loss, outputs: Tensor, y: Tensor) -> Tensor:
    """Losses (..., B) of outputs (..., B, d_out), for a loss whose derivatives come from autograd."""
    if isinstance(loss, OwnLoss):
        targets = y[:, None] if outputs.shape[1] == 1 else functional.one_hot(y.long(), outputs.shape[1]).to(y.dtype)
        users_losses: Tensor = loss.tensor_values(outputs, targets.clone())
        return users_losses.to(y.dtype)
    if type(loss) in BUILT_IN:
        return BUILT_IN[type(loss)](outputs.view_as(y), y, reduction="none")
    if not isinstance(loss, ElementwiseLoss):
        raise NotImplementedError(f"The PyTorch backend cannot compute the loss {loss!r}.")
    losses: Tensor = loss.formula(torch, outputs.view_as(y), y, loss.parameter)
    return losses


def _squared_error(outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    residuals = outputs - y.unsqueeze(-1)
    return (residuals * residuals).squeeze(-1), residuals + residuals


def _logistic(outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    losses = functional.binary_cross_entropy_with_logits(outputs.squeeze(-1), y, reduction="none")
    return losses, outputs.sigmoid().sub_(y.unsqueeze(-1))


def _softmax(outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    log_probabilities, classes = outputs.log_softmax(-1), y.long().unsqueeze(-1)
    chosen = log_probabilities.gather(-1, classes)
    return -chosen.squeeze(-1), log_probabilities.exp_().scatter_(-1, classes, chosen.expm1())


# The default losses are worth writing out: autograd would add a tenth to a small step.
WITH_DERIVATIVES = {SquaredError: _squared_error, Logistic: _logistic, Softmax: _softmax}


def losses_and_derivatives(loss: Loss, outputs: Tensor, y: Tensor, row_weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's loss (..., B), and the derivatives (..., B, d_out) of their weighted sum by the outputs."""
    if type(loss) in WITH_DERIVATIVES:
        losses, derivatives = WITH_DERIVATIVES[type(loss)](outputs, y)
        return losses, derivatives.mul_(row_weights.unsqueeze(-1))
    with torch.enable_grad():
        losses = row_losses(loss, outputs.requires_grad_(), y)
        return losses.detach(), torch.autograd.grad((losses * row_weights).sum(), outputs)[0]
