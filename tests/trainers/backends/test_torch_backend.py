"""The PyTorch backend's paths for CUDA."""

import gc
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from engine_cases import CASES, assert_agree, cases, inputs, new_engine, reference, single_and_stack, train
from tercet.trainers.backends.torch import engine, feed


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph: a capture changes nothing, and a replay runs the same operations on the same memory."""

    n_replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert not gc.isenabled(), "an older graph could be freed"
        if operation._schema.is_mutable:
            target = kwargs.get("out", args[0])
            self.overwritten.append((target, target.clone()))
        result = operation(*args, **kwargs)
        assert all(isinstance(leaf, torch.Tensor | None) for leaf in tree_leaves(result)), "it waits for the device"
        if not operation.is_view:
            self.operations.append((operation, args, kwargs, result))
        return result

    def __exit__(self, *error):
        super().__exit__(*error)
        for target, before in reversed(self.overwritten):
            target.data.copy_(before)

    def replay(self):
        RecordedGraph.n_replays += 1
        for operation, args, kwargs, result in self.operations:
            for kept, fresh in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                kept.data.copy_(fresh)


@pytest.fixture
def graphs_on_the_cpu(monkeypatch):
    monkeypatch.setattr(engine, "can_replay", lambda device: True)
    monkeypatch.setattr(RecordedGraph, "n_replays", 0)
    stand_ins = {"Stream": Mock(), "current_stream": Mock(), "stream": nullcontext, "device": nullcontext}
    for name, stand_in in (stand_ins | {"CUDAGraph": RecordedGraph, "graph": lambda graph, **_: graph}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)


@cases()
@single_and_stack
@pytest.mark.usefixtures("graphs_on_the_cpu")
def test_replayed_steps_match_autograd(case, chosen):
    actual = train(new_engine("torch", case), *inputs(case, chosen))
    assert_agree(actual, reference(case), 1e-9, chosen)
    assert RecordedGraph.n_replays or chosen == [1]
    assert gc.isenabled()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_data_that_does_not_fit_the_gpu_is_fed_in_chunks(monkeypatch):
    monkeypatch.setattr(feed, "fits", lambda n_bytes, device: False)
    monkeypatch.setattr(feed, "GPU_CHUNK", 300)
    case = CASES["relu"]
    assert_agree(train(new_engine("torch", case, np.float64, "cuda:0"), *inputs(case)), reference(case), 1e-9)
