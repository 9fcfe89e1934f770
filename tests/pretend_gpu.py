"""A pytest plugin that gives each framework a second device. It changes the process for good.

PyTorch's `pretend` holds real numbers, and refuses what a GPU would: tensors on two devices, a bare `.numpy()`,
a transfer or a wait inside a captured graph, and on request float64, as `mps` does. It has no streams and no kernels.
TensorFlow gets a second logical CPU, and may not move an operation elsewhere.
"""

import gc
import warnings
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

import engine_cases
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.backends.torch import engine, own

aten = torch.ops.aten
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
STATE = SimpleNamespace(has_float64=True, capturing=None, sync_debug_mode=0, n_replays=0)


class Module(backend_registration._DummyBackendModule):
    """The device draws from the CPU's generator."""

    def get_rng_state(self, device):
        return torch.get_rng_state()

    def set_rng_state(self, state, device):
        torch.set_rng_state(state)


backend_registration._setup_privateuseone_for_python_backend("pretend", Module())
DEVICE = torch.device("pretend:0")


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64 and not STATE.has_float64:
            raise TypeError("The device has no float64.")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.on_host = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"OnDevice({self.on_host})"

    def numpy(self, force=False):
        if not force:
            raise TypeError("Cannot convert a tensor on the device to NumPy.")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run_on_device(operation, args, kwargs or {})


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def run_on_device(operation, args, kwargs):
    from_host = [tensor for tensor in tensors_in((args, kwargs)) if not isinstance(tensor, OnDevice)]
    to_host = torch.device(kwargs.get("device") or DEVICE).type == "cpu"
    is_copy = operation in (aten.copy_.default, aten._to_copy.default)
    if not is_copy and any(tensor.ndim for tensor in from_host):
        raise RuntimeError(f"{operation} got tensors on two devices.")
    if (is_copy and (from_host or to_host)) or WAITING & set(operation.tags):
        if STATE.capturing:
            raise RuntimeError(f"{operation} waits for the device during a capture.")
        if STATE.sync_debug_mode:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)

    host_args, host_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.on_host, (args, kwargs))
    host_kwargs |= {"device": "cpu"} if "device" in kwargs else {}
    with torch._C._DisableTorchDispatch():
        result = (STATE.capturing.record if STATE.capturing else call)(operation, host_args, host_kwargs)
    if to_host or (operation is aten.copy_.default and not isinstance(args[0], OnDevice)):
        return result
    return return_and_correct_aliasing(operation, args, kwargs, tree_map_only(torch.Tensor, OnDevice, result))


def call(operation, args, kwargs):
    return operation(*args, **kwargs)


def empty(size, dtype=None, memory_format=None, **_):
    return OnDevice(torch.empty(size, dtype=dtype, memory_format=memory_format))


def empty_strided(size, stride, dtype=None, **_):
    return OnDevice(torch.empty_strided(size, stride, dtype=dtype))


def copy_from(source, target, non_blocking=False):
    return run_on_device(aten.copy_.default, (target, source), {})


# The ways by which a first tensor gets onto the device.
KERNELS = torch.library.Library("aten", "IMPL")
for name, kernel in {"empty.memory_format": empty, "empty_strided": empty_strided, "_copy_from": copy_from}.items():
    KERNELS.impl(name, kernel, "PrivateUse1")


class Graph:
    """Like a CUDA graph: a capture changes nothing, and a replay runs the same operations on the same memory."""

    def __enter__(self):
        assert not gc.isenabled(), "an older graph could be freed"
        STATE.capturing, self.random_state = self, torch.get_rng_state()
        self.operations, self.overwritten = [], []

    def record(self, operation, args, kwargs):
        # Batch norm changes its running statistics without saying so in its schema.
        if operation._schema.is_mutable or "batch_norm" in operation.name():
            self.overwritten += [(tensor, tensor.clone()) for tensor in tensors_in((args, kwargs))]
        result = operation(*args, **kwargs)
        if not operation.is_view:
            self.operations.append((operation, args, kwargs, result))
        return result

    def __exit__(self, *error):
        STATE.capturing = None
        torch.set_rng_state(self.random_state)
        for tensor, before in reversed(self.overwritten):
            if 0 not in tensor.stride():
                tensor.data.copy_(before)

    def replay(self):
        STATE.n_replays += 1
        with torch._C._DisableTorchDispatch():
            for operation, args, kwargs, result in self.operations:
                for kept, fresh in zip(tensors_in(result), tensors_in(operation(*args, **kwargs)), strict=True):
                    kept.data.copy_(fresh)


vars(torch.cuda).update(
    Stream=Mock(),
    current_stream=Mock(),
    stream=nullcontext,
    device=nullcontext,
    CUDAGraph=Graph,
    graph=lambda graph, **_: graph,
    get_sync_debug_mode=lambda: STATE.sync_debug_mode,
    set_sync_debug_mode=lambda mode: setattr(STATE, "sync_debug_mode", mode),
)
# PyTorch makes no generator for a device that is written in Python.
own.torch = SimpleNamespace(**vars(torch) | {"Generator": lambda device: torch.Generator()})
engine.can_replay = own.can_replay = lambda device: device.type == DEVICE.type

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
tf.config.set_soft_device_placement(False)

engine_cases.DEVICES.update(torch=str(DEVICE), tensorflow="/CPU:1")
