"""A user's `nn.Module` under the common step. It runs eagerly, because nothing says that it could be captured."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from tercet.data_modules.table import Array
from tercet.trainers.backends.torch.feed import Feed
from tercet.trainers.backends.torch.stack import DeviceStack
from tercet.trainers.backends.torch.threads import threads_for
from tercet.trainers.contract import Job, Rates, State
from tercet.trainers.own.blueprint import Blueprint, Factory
from tercet.trainers.own.engine import OwnEngine, Step
from tercet.trainers.own.shape import OwnShape, fits_in_weights

CPU = torch.device("cpu")


class UserNetwork:
    """The module keeps its own tensors, which it may replace or move. They are copied from and to the flat weights."""

    def __init__(self, blueprint: Blueprint, factory: Factory, device: torch.device = CPU) -> None:
        self._blueprint, self._device, self._dtype = blueprint, device, getattr(torch, blueprint.dtype)
        with blueprint.running() as seed, seeded(seed, CPU), torch.no_grad():
            self.module: nn.Module = blueprint.build(factory, nn.Module).to(CPU, self._dtype).eval()
            outputs = self.module(torch.zeros(2, blueprint.d_in, dtype=self._dtype))  # lazy layers get their weights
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

    def __call__(self, x: Tensor, masks: Sequence[Tensor] = ()) -> Tensor:
        outputs: Tensor = self.module(x)
        return outputs.reshape(len(x), self._blueprint.d_out)

    def parameters(self) -> list[Tensor]:
        return self.tensors()[: self.n_trained]

    def flatten(self, gradients: Sequence[Tensor], out: Tensor) -> None:
        """The rest of `out` stays zero, so no rule moves the frozen weights or the buffers."""
        flat = torch.cat([part.to_dense().flatten() for part in gradients])
        out[: len(flat)] = flat


class TorchOwnEngine(OwnEngine):
    network: UserNetwork

    def __init__(self, job: Job, shape: OwnShape, device: torch.device) -> None:
        super().__init__(job, shape)
        assert shape.factory
        self.network = UserNetwork(shape.blueprint, shape.factory, device)
        self._device, self._feed = device, Feed(job, device)

    def load(self, rates: Rates, state: State) -> None:
        super().load(rates, state)
        self._stack = DeviceStack(self.job, rates, state, self._device, replayed=False, network=self.network)

    def moving(self) -> Array:
        return torch.stack([self._stack.weights, self._stack.first, self._stack.second]).numpy(force=True)

    @torch.no_grad()
    def train_epoch(self, steps: Sequence[Step], seed: int) -> tuple[Array, Array]:
        stack, network, losses = self._stack, self.network, []
        network.assign(stack.weights)
        network.module.train()
        parameters = network.parameters()
        trained = views(stack.weights, parameters)
        with seeded(seed, self._device), threads_for(len(steps[0].rows) * self.shape.n_weights):
            for step in steps:
                stack.rate = step.rate
                x, y = self._feed.gather(step.rows)
                losses.append(stack.step(x, y, stack.tensor(step.row_weights), stack.tensor(step.coefficients)))
                for parameter, view in zip(parameters, trained, strict=True):
                    parameter.copy_(view)
        stack.weights.copy_(torch.cat([tensor.flatten().to(stack.weights.dtype) for tensor in network.tensors()]))
        return torch.stack(losses).numpy(force=True), np.array(stack.weights.numpy(force=True))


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
