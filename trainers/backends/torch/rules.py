"""The update rules. Each changes the flat weights and moments in place, given the gradient that is `weights.grad`.

`moving` are the weights and both moments. `decayed` is 1 at the weights that decay, or None if no member has decay.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tercet.data_modules.table import Array
from tercet.errors import ConfigError
from tercet.trainers.contract import ADAM_EPSILON, Job, Rates
from tercet.trainers.own.optimizer import OwnOptimizer
from tercet.trainers.own.user_code import blamed_on


class FusedAdam:
    """The kernel of `torch.optim.Adam(fused=True)`, for one member whose rate comes from the host.

    The class itself would take a second to import PyTorch's compiler, and longer to call the kernel than that runs.
    """

    def __init__(self, job: Job, rates: Rates, n_steps: int, moving: Sequence[Tensor], decayed: Tensor | None) -> None:
        self._weights, self._first, self._second = moving
        self._n_steps, self._betas = n_steps, (float(rates.momentum[0]), float(job.beta2))
        self._decayed, self._decay = decayed, float(rates.decay[0])
        self._step = self._weights.new_zeros((), dtype=torch.float32)

    def step(self, gradient: Tensor, rate: float) -> None:
        if self._decayed is not None:
            self._weights.addcmul_(self._weights, self._decayed, value=-rate * self._decay)
        self._n_steps += 1
        torch._fused_adam_(
            [self._weights],
            [gradient],
            [self._first],
            [self._second],
            [],
            [self._step.fill_(self._n_steps)],
            lr=rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=0.0,
            eps=ADAM_EPSILON,
            amsgrad=False,
            maximize=False,
        )


class UserRule:
    """The user's optimizer. It sees the flat weights and their gradient as views in the shapes of the parameters."""

    def __init__(
        self, choice: OwnOptimizer, weights: list[Tensor], gradients: list[Tensor], state: Mapping[str, Array]
    ) -> None:
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient
        self._name, self._optimizer = choice.path, choice.build(weights)
        if not isinstance(self._optimizer, torch.optim.Optimizer):
            raise ConfigError(f"optimizer._target_: a PyTorch model needs a torch.optim.Optimizer, not {choice.path}.")
        # Before each step it would ask whether a graph is being captured, and so start CUDA even in a run on the CPU.
        for kind in ("accelerator", "cuda"):
            setattr(self._optimizer, f"_{kind}_graph_capture_health_check", lambda: None)
        if state:

            def restored(plain: dict[str, Any]) -> Any:
                if "array" in plain:
                    return torch.tensor(state[plain["array"]]).reshape(plain["size"])
                return {int(key) if key.isdecimal() else key: value for key, value in plain.items()}

            self._optimizer.load_state_dict(json.loads(state["index"].tobytes(), object_hook=restored))

    def step(self, gradient: Tensor, rate: float) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        with blamed_on(self._name):
            self._optimizer.step()

    def state(self) -> dict[str, Array]:
        """Its tensors, and under `index` the JSON of all else."""
        arrays: dict[str, Array] = {}

        def stored(tensor: Tensor) -> dict[str, Any]:
            arrays[key := str(len(arrays))] = tensor.numpy(force=True).flatten()
            return {"array": key, "size": list(tensor.shape)}

        with blamed_on(f"Saving the state of {self._name}"):
            index = json.dumps(self._optimizer.state_dict(), default=stored)
        return arrays | {"index": np.frombuffer(index.encode(), np.uint8)}


class StackedRule:
    """Both rules with each member's coefficients in a tensor, which also lets a CUDA graph replay them."""

    def __init__(self, job: Job, moving: Sequence[Tensor], decayed: Tensor | None) -> None:
        self._job, self._decayed = job, decayed
        self._weights, self._first, self._second = moving

    def step(self, gradient: Tensor, coefficients: Sequence[Tensor]) -> None:
        active, shrink, keep_first, take_first, keep_second, _, step_size, epsilon = coefficients
        if self._decayed is not None:
            self._weights.addcmul_(self._weights * self._decayed, shrink, value=-1)
        if gradient.ndim > 1:  # a single member is given only the steps that it takes
            gradient.masked_fill_(active == 0, 0)
        if self._job.rule == "adam":
            self._first.lerp_(gradient, take_first)
            self._second.mul_(keep_second).addcmul_(gradient, gradient, value=1 - self._job.beta2)
            direction = torch.div(self._first, torch.sqrt(self._second, out=gradient).add_(epsilon), out=gradient)
        else:
            direction = torch.addcmul(gradient, self._first, keep_first, out=self._first)
        self._weights.addcmul_(direction, step_size, value=-1)
