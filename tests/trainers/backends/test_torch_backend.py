"""The PyTorch backend's dealings with CUDA itself. `test_pretend_gpu.py` has what needs no real one."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from engine_cases import CASES, assert_agree, inputs, new_engine, reference, train
from tercet.trainers.backends.torch import feed
from tercet.trainers.backends.torch.network import MIN_TILED_ROWS

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
MODEL = """
from torch import nn

def net(d_in, d_out, cuda_graph):
    module = nn.Sequential(nn.Linear(d_in, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, d_out))
    module.cuda_graph = cuda_graph
    return module
"""


@pytest.fixture(name="run")
def train_with_own_models(train):
    Path("conf/model").mkdir(parents=True)
    Path("conf/dropping.py").write_text(MODEL)
    Path("conf/model/mine.yaml").write_text("_target_: dropping.net\ncuda_graph: true")
    return lambda *words: train("data=tips", "backend=torch", "--config-dir", "conf", "trainer.epochs=4", *words)


@pytest.mark.parametrize("words", [["model=mlp"], ["model=mine", "optimizer._target_=torch.optim.Adam"]])
def test_a_run_on_the_cpu_does_not_start_cuda(run, monkeypatch, words):
    started = Mock(return_value=Mock(is_capturing=lambda: False))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_stream", started)
    run("device=cpu", *words)
    assert not started.called


@pytest.mark.parametrize("batch_size", [MIN_TILED_ROWS, MIN_TILED_ROWS + 1])
@pytest.mark.parametrize("name", ["relu", "tanh", "gelu"])
def test_a_large_batch_gives_the_same_in_tiles_as_whole(name, batch_size):
    case = replace(CASES[name], batch_size=batch_size, n_slots=2)
    assert_agree(train(new_engine("torch", case), *inputs(case, [0])), reference(case), 1e-9, [0])


@needs_cuda
def test_an_own_model_is_replayed_with_the_numbers_of_eager_steps(run, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    replayed, eager = (run("model=mine", "device=cuda", f"model.cuda_graph={allowed}") for allowed in (True, False))
    assert replays and replayed.weights == eager.weights


@needs_cuda
def test_data_that_does_not_fit_the_gpu_is_fed_in_chunks(monkeypatch):
    monkeypatch.setattr(feed, "fits", lambda n_bytes, device: False)
    monkeypatch.setattr(feed, "GPU_CHUNK", 300)
    case = CASES["relu"]
    assert_agree(train(new_engine("torch", case, np.float64, "cuda:0"), *inputs(case)), reference(case), 1e-9)
