"""A stack that runs out of memory goes on in halves."""

import weakref
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tercet
from engine_cases import CASES, assert_agree, draw, engine_for, epochs, inputs, reference, results
from tercet.trainers.backends import torch as torch_backend
from tercet.trainers.backends.tensorflow.startup import tf
from tercet.trainers.backends.torch.engine import TorchEngine
from tercet.trainers.contract import Trace
from tercet.trainers.halving import HalvingEngine
from tercet.trainers.shape import forward

FULL = torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 8 GiB"
SWEEP = "data=tips", "model=mlp", "model.hidden=[8]", "backend=torch", "trainer.epochs=4", "trainer.dtype=float64"


class Cramped:
    """From its `first_failure`-th call on, it has room for only so many members. A run that fails spoils the state."""

    def __init__(self, engine, room, calls, first_failure):
        self.engine, self.room, self.calls, self.first_failure = engine, room, calls, first_failure

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.engine, name)(*arguments)
            n_members = len(arguments[0]) if name == "outputs" else len(self.engine.state().steps)
            if next(self.calls) >= self.first_failure and n_members > self.room:
                raise FULL[0](FULL[1])
            return result

        return call


@pytest.mark.parametrize(("backend", "first_failure"), [*(("torch", n) for n in range(8)), ("numpy", 3)])
def test_memory_may_run_out_in_any_call(backend, first_failure):
    case, calls = CASES["relu"], count()
    rates, state, plan = inputs(case)
    engine = HalvingEngine(lambda: Cramped(engine_for(backend, case), 1, calls, first_failure))
    engine.load(rates, state)
    traces, rows = [], np.arange(12).reshape(3, 4)
    for start, stop in [(0, 1), (1, 3), (3, None)]:
        traces.append(engine.run(epochs(plan, start, stop)))
        expected = np.take_along_axis(forward(case.shape, state.weights, draw(case)[0].x), rows[..., None], axis=1)
        assert_allclose(engine.outputs(state.weights, rows), expected, atol=1e-12)
    joined = Trace(*(np.concatenate([getattr(trace, name) for trace in traces]) for name in ("losses", "weights")))
    assert_agree(results(plan, joined, engine.state()), reference(case), 1e-9)


def test_a_sweep_gives_the_same_numbers_in_halves(train, monkeypatch):
    words = *SWEEP, "-m", "optimizer.lr=0.001,0.003,0.01,0.03,0.1"
    whole, calls = train(*words), count()
    monkeypatch.setattr(torch_backend, "TorchEngine", lambda *given: Cramped(TorchEngine(*given), 2, calls, 4))
    halved = train(*words)
    for number in range(5):
        assert_allclose(*(run.csv(f"{number}/history.csv") for run in (whole, halved)), rtol=1e-9)


def test_a_trial_that_does_not_fit_leaves_its_memory_to_the_next(train, monkeypatch):
    engines, run = weakref.WeakSet(), TorchEngine.run

    def run_if_narrow(engine, plan):
        assert set(engines) <= {engine}
        if engine.state().weights.shape[1] > 300:
            engines.add(engine)
            engine.circle = engine
            raise FULL[0](FULL[1])
        return run(engine, plan)

    monkeypatch.setattr(TorchEngine, "run", run_if_narrow)
    sweep = train(*SWEEP[:2], *SWEEP[3:], "-m", "model.hidden=[400],[500],[2]", "seed=0,1")
    assert sorted(sweep.csv("trials.csv").status) == ["failed"] * 4 + ["finished"] * 2
    assert "run_if_narrow" in (sweep.path / "0" / "traceback.txt").read_text()


@pytest.mark.parametrize(
    ("place", "error", "words"),
    [
        ("torch.engine.TorchEngine.outputs", FULL[0](FULL[1]), ["model=mlp"]),
        ("torch.feed.Feed.__init__", RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), ["model=mlp"]),
        ("torch.engine.TorchEngine.load", RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), ["model=mlp"]),
        ("torch.create_objective", RuntimeError("CUDA error: out of memory"), ["model.loss=huber"]),
        ("torch.own.TorchOwnEngine.train_epoch", FULL[0](FULL[1]), ["model=mine"]),
        (
            "tensorflow.engine.TensorFlowEngine.run",
            tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor by allocator GPU_0_bfc"),
            ["model=mlp"],
        ),
        (
            "tensorflow.create_objective",
            tf.errors.InternalError(None, None, "Failed copying input tensor: Dst tensor is not initialized."),
            ["model.loss=huber"],
        ),
    ],
)
def test_a_full_gpu_is_named_wherever_it_shows(train, monkeypatch, place, error, words):
    monkeypatch.setattr(f"tercet.trainers.backends.{place}", Mock(side_effect=error))
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("_target_: torch.nn.Linear")
    words = ["data=tips", f"backend={place.partition('.')[0]}", *words]
    message = train(*words, "--config-dir", "conf", status=2).err
    assert message.startswith("tercet: The GPU is out of memory") and message.count("\n") == 1
    with pytest.raises(MemoryError, match="The GPU is out of memory"):
        tercet.train(overrides=words, config_dir="conf")


def test_pytorchs_own_error_for_a_full_host_is_known(train, monkeypatch):
    monkeypatch.setattr(TorchEngine, "run", lambda *_: torch.empty(2**60, dtype=torch.int8))
    assert train(*SWEEP, status=2).err.startswith("tercet: Out of memory")
