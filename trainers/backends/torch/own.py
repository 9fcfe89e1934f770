"""A user's `nn.Module` under the common step."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tercet.data_modules.table import Array
from tercet.trainers.backends.torch.feed import Feed
from tercet.trainers.backends.torch.graphs import can_replay
from tercet.trainers.backends.torch.losses import WITH_DERIVATIVES, losses_and_derivatives, row_losses
from tercet.trainers.backends.torch.own_graphs import ReplayedNetwork
from tercet.trainers.backends.torch.rules import UserRule
from tercet.trainers.backends.torch.stack import DeviceStack
from tercet.trainers.backends.torch.threads import threads_for
from tercet.trainers.contract import Job, Rates, State
from tercet.trainers.losses import Loss
from tercet.trainers.own.blueprint import Blueprint
from tercet.trainers.own.engine import OwnEngine, Step, in_groups
from tercet.trainers.own.loss import OwnLoss
from tercet.trainers.own.shape import OwnShape, fits_in_weights
from tercet.trainers.own.user_code import Factory

CPU = torch.device("cpu")


class UserNetwork:
    """The module keeps its own tensors, which it may replace or move. They are copied from and to the flat weights."""

    def __init__(self, blueprint: Blueprint, factory: Factory, device: torch.device = CPU) -> None:
        self._blueprint, self._device, self._dtype = blueprint, device, getattr(torch, blueprint.dtype)
        with blueprint.running() as seed, seeded(seed, CPU), torch.no_grad():
            self.module: nn.Module = blueprint.build(factory, nn.Module).to(CPU, self._dtype).eval()
            outputs = self.module(*self.inputs(torch.zeros(2, blueprint.d_in, dtype=self._dtype)))  # builds lazy layers
        blueprint.check_outputs(tuple(outputs.shape) if isinstance(outputs, Tensor) else None, 2)
        trained = {name: tensor for name, tensor in self.module.named_parameters() if tensor.requires_grad}
        names = {id(tensor): name for name, tensor in trained.items() if tensor.numel()}
        self.n_trained = len(names)
        for name, tensor in self.module.state_dict(keep_vars=True).items():
            if isinstance(tensor, Tensor) and fits_in_weights(tensor.numpy(force=True), blueprint.dtype):
                names.setdefault(id(tensor), name)  # a tensor that layers share is kept once
        self._names = list(names.values())
        self.module.to(device)

    def tensors(self) -> list[Tensor]:
        state = self.module.state_dict(keep_vars=True)
        return [state[name] for name in self._names]

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.numpy(force=True) for name, tensor in zip(self._names, self.tensors(), strict=True)}

    def assign(self, flat: Tensor) -> None:
        tensors = self.tensors()
        for tensor, view in zip(tensors, views(flat, tensors), strict=True):
            tensor.copy_(view if tensor.is_floating_point() else view.round())  # an average of counts is not whole

    @torch.no_grad()
    def outputs(self, weights: Array, x: Array) -> Array:
        with self._blueprint.running() as seed, seeded(seed, self._device), threads_for(len(x) * len(weights)):
            self.assign(torch.tensor(weights, dtype=self._dtype).to(self._device))
            self.module.eval()
            return self(torch.from_numpy(x).to(self._device)).numpy(force=True).copy()

    def to_onnx(self, weights: Array, opset: int) -> Any:
        with torch.no_grad():
            self.assign(torch.tensor(weights, dtype=self._dtype))
        example = torch.zeros(3, self._blueprint.d_in, dtype=self._dtype)
        rows = {0: torch.export.Dim("rows", max=2**40)}  # without a bound, PyTorch 2.6 cannot export a slice
        program = torch.onnx.export(
            _OfEncodedRows(self).eval(),
            (example,),
            dynamic_shapes=(rows,),
            opset_version=opset,
            dynamo=True,
            verbose=False,
        )
        assert program
        return program.model_proto

    def inputs(self, x: Tensor) -> tuple[Tensor, ...]:
        """The module's arguments for encoded rows."""
        if self._blueprint.cardinalities is None:
            return (x,)
        return x[:, : self._blueprint.n_numbers].contiguous(), x[:, self._blueprint.n_numbers :].long()

    def __call__(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.module(*self.inputs(x))
        return outputs.reshape(-1, 1) if outputs.ndim == 1 else outputs

    def parameters(self) -> list[Tensor]:
        return self.tensors()[: self.n_trained]

    @contextmanager
    def training(self, weights: Tensor) -> Iterator[Callable[[], None]]:
        """Trains the flat weights, and gives the function that hands each step's result to the module.

        The gradient goes to `weights.grad`. Its rest stays zero, so no rule moves the frozen weights or the buffers.
        """
        assert weights.grad is not None
        self.module.train()
        self._trained = parameters = self.parameters()
        self._gradients, trained = views(weights.grad, parameters), views(weights, parameters)
        homes = [parameter.data for parameter in parameters]
        # A copy between tensors that share their memory is free. On a GPU, cuDNN wants a layout of its own.
        for parameter, data in zip(parameters, trained if weights.is_cpu else homes, strict=True):
            parameter.data = data
        try:
            self.assign(weights)
            yield partial(torch._foreach_copy_, parameters, trained)
            tensors = self.tensors()
            for view, tensor in zip(views(weights, tensors), tensors, strict=True):
                view.copy_(tensor)
        finally:
            for parameter, data in zip(parameters, homes, strict=True):
                parameter.data = data

    def backpropagate(
        self, loss: Loss, x: Tensor, y: Tensor, row_weights: Tensor, masks: Sequence[Tensor], gradient: Tensor
    ) -> Tensor:
        """As `Network`'s, while `training`."""
        with torch.enable_grad():
            outputs = self(x)
            if type(loss) in WITH_DERIVATIVES:
                losses, derivatives = losses_and_derivatives(loss, outputs.detach(), y, row_weights)
                parts = torch.autograd.grad(outputs, self._trained, derivatives, allow_unused=True)
            else:
                losses = row_losses(loss, outputs, y)
                parts = torch.autograd.grad(losses.dot(row_weights), self._trained, allow_unused=True)
        pairs = zip(parts, self._gradients, strict=True)
        torch._foreach_copy_(
            self._gradients, [view.zero_() if part is None else part.to_dense() for part, view in pairs]
        )
        return losses.detach()


class _OfEncodedRows(nn.Module):
    """The exporter takes only a module."""

    def __init__(self, network: UserNetwork) -> None:
        super().__init__()
        self.module, self._network = network.module, network

    def forward(self, x: Tensor) -> Tensor:
        return self._network(x)


class TorchOwnEngine(OwnEngine):
    network: UserNetwork

    def __init__(self, job: Job, shape: OwnShape, device: torch.device) -> None:
        super().__init__(job, shape)
        assert shape.factory
        self.network = UserNetwork(shape.blueprint, shape.factory, device)
        self._device, self._feed = device, Feed(job, device)

    def load_rows(self, x: Array, y: Array) -> None:
        super().load_rows(x, y)
        self._feed = Feed(self.job, self._device)

    def load(self, rates: Rates, state: State) -> None:
        super().load(rates, state)
        self._replayed = ReplayedNetwork(self.network.module, self.network.backpropagate)
        network = self._replayed if can_replay(self._device) else self.network
        self._stack = stack = DeviceStack(self.job, rates, state, self._device, replayed=False, network=network)
        if self.shape.optimizer:
            assert stack.weights.grad is not None
            parameters = self.network.parameters()
            weights, gradients = views(stack.weights, parameters), views(stack.weights.grad, parameters)
            stack.rule = UserRule(self.shape.optimizer, weights, gradients, state.optimizer_state)

    def optimizer_state(self) -> dict[str, Array]:
        return self._stack.rule.state() if isinstance(self._stack.rule, UserRule) else {}

    def moving(self) -> Array:
        return torch.stack([self._stack.weights, self._stack.first, self._stack.second]).numpy(force=True)

    @torch.no_grad()
    def train_epoch(self, steps: Sequence[Step], seed: int) -> tuple[Array, Array]:
        self._replayed.begin_epoch(len(steps))
        stack, losses, work = self._stack, [], len(steps[0].rows) * self.shape.n_weights
        with seeded(seed, self._device), threads_for(work), self.network.training(stack.weights) as hand_over:
            for rate, batch in self._batches(steps):
                stack.rate = rate
                losses.append(stack.step(*batch))
                hand_over()
        return torch.stack(losses).numpy(force=True), np.array(stack.weights.numpy(force=True))

    def _batches(self, steps: Sequence[Step]) -> Iterator[tuple[float, list[Tensor]]]:
        """Each step's rate and tensors. The rows of many steps are gathered at once."""
        n_steps = max(1, self._feed.chunk_size // (len(steps[0].rows) * (self.shape.d_in + 1)))
        for group in in_groups(steps, n_steps):
            tensors = *self._feed.gather(group.rows), *map(self._stack.tensor, (group.row_weights, group.coefficients))
            # A copy of x, because autograd would take a module's change of one view for a change of all.
            for rate, x, *others in zip(group.rate.tolist(), *tensors, strict=True):
                yield rate, [x.clone(), *others]


@torch.no_grad()
def loss_values(loss: OwnLoss, outputs: Array, y: Array) -> Array:
    return row_losses(loss, torch.from_numpy(outputs), torch.from_numpy(y)).numpy(force=True)


def views(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The start of `flat`, cut into the shapes of `tensors`."""
    counts = [tensor.numel() for tensor in tensors]
    pieces = flat[: sum(counts)].split_with_sizes(counts)
    return [piece.view_as(tensor) for piece, tensor in zip(pieces, tensors, strict=True)]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """`torch.manual_seed` would also seed the GPUs that are not in use, whose state is not put back."""
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if not on_cpu:
            torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
