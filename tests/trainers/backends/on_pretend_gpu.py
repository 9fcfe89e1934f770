"""What only a second device shows. `test_pretend_gpu.py` runs this in a process of its own."""

import random
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

import pretend_gpu
from engine_cases import CASES, DEVICES, assert_agree, cases, draw, inputs, new_engine, reference, train
from pretend_gpu import STATE
from support import mixed_table
from tercet.trainers import backends
from tercet.trainers.backends.tensorflow.own import TensorFlowOwnEngine
from tercet.trainers.backends.tensorflow.stack import DeviceStack as TensorFlowStack
from tercet.trainers.backends.tensorflow.startup import keras
from tercet.trainers.backends.torch import feed
from tercet.trainers.backends.torch.stack import DeviceStack
from tercet.trainers.contract import WeightedRows
from tercet.trainers.frameworks import load_backend

RELU = CASES["relu"]


@pytest.fixture(autouse=True)
def count_replays_afresh():
    STATE.n_replays = 0


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda masks: masks * torch.ones(masks.shape, dtype=masks.dtype), "two devices"),
        (lambda masks: masks * torch.ones(masks.shape, dtype=masks.dtype).to(masks.device), "during a capture"),
        (lambda masks: masks * (1 + 0 * masks.sum().item()), "during a capture"),
        (lambda masks: masks * len(masks.numpy()), "NumPy"),
    ],
    ids=["a CPU tensor", "a transfer", "a wait", "a bare numpy()"],
)
def test_a_planted_fault_is_caught(monkeypatch, fault, complaint):
    masks = DeviceStack._masks
    monkeypatch.setattr(DeviceStack, "_masks", lambda stack, noise: [fault(mask) for mask in masks(stack, noise)])
    train(new_engine("torch", RELU, device="cpu"), *inputs(RELU))
    with pytest.raises((RuntimeError, TypeError), match=complaint):
        train(new_engine("torch", RELU), *inputs(RELU))


def test_a_table_that_does_not_fit_is_fed_in_chunks_to_replayed_steps(monkeypatch):
    monkeypatch.setattr(feed, "fits", lambda n_bytes, device: False)
    monkeypatch.setattr(feed, "GPU_CHUNK", 300)
    assert_agree(train(new_engine("torch", RELU), *inputs(RELU)), reference(RELU), 1e-9)
    assert STATE.n_replays


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
@cases("line", "no_intercept", "linear_logistic", "linear_softmax")
def test_objectives_agree_with_numpys(backend, case):
    job, _, state, _ = draw(case)
    rows = WeightedRows(job.x, job.y, np.full(len(job.y), 1 / len(job.y)))
    (loss, gradient), (expected_loss, expected_gradient) = (
        load_backend(name).create_objective(job.shape, job.loss, rows, DEVICES[name])(state.weights[0] + 0.1)
        for name in (backend, "numpy")
    )
    assert_allclose([loss, *gradient], [expected_loss, *expected_gradient], atol=1e-12)


def test_tensorflows_table_and_state_stay_on_the_device():
    with patch.object(TensorFlowStack, "train", autospec=True, side_effect=TensorFlowStack.train) as calls:
        actual = train(engine := new_engine("tensorflow", RELU), *inputs(RELU))
    assert_agree(actual, reference(RELU), 1e-9)
    _, constants, state, *_ = calls.call_args.args
    tensors = [*(tensor for tensor in constants if tensor is not None), state, engine._state]
    assert {tensor.device[-5:] for tensor in tensors} == {"CPU:1"}


class Net(nn.Module):
    """`habit` is something that it does besides."""

    factor, seen = 1.0, []

    def __init__(self, d_in, d_out, cardinalities, habit=None):
        super().__init__()
        self.table, self.norm = nn.Embedding(cardinalities[0], 4), nn.BatchNorm1d(d_in)
        self.body = nn.Sequential(nn.Linear(d_in + 4, 6), nn.GELU(), nn.Dropout(0.2), nn.Linear(6, d_out))
        self.register_buffer("mean", torch.zeros(d_in))
        self.habit, self.n_steps, self.cuda_graph = habit, 0, habit != "opts_out"
        self.generator = random.Random(0) if habit == "has_a_generator" else None

    def forward(self, x, codes):
        match self.habit if self.training else None:
            case "reads_a_value":
                x = x if x.mean() > -9 else -x
            case "counts_steps":
                self.n_steps += 1
                x = x * (2 if self.n_steps % 8 == 5 else 1)
            case "draws_in_python":
                x = x if random.random() < 0.9 else -x
            case "draws_in_numpy":
                x = x if np.random.rand() < 0.9 else -x
            case "draws_on_the_cpu":
                x = x if torch.rand(()) < 0.9 else -x
            case "replaces_a_buffer":
                self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
            case "keeps_tensors":
                Net.seen.append(x + 1)
            case "fails_in_a_capture" if STATE.capturing:
                raise RuntimeError("operation not permitted when stream is capturing")
        return self.body(torch.cat([self.norm(x - self.mean) * Net.factor, self.table(codes[:, 0])], dim=1))


def cool_down(epoch):
    Net.factor = 0.5 if epoch.number >= 2 else 1.0


def keras_net(d_in, d_out):
    layers = keras.layers
    return keras.Sequential([layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.2), layers.Dense(d_out)])


@pytest.fixture
def run(train, monkeypatch):
    """An epoch has seven steps and a short one, and `device=auto` is the second device."""
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(Net=Net, cool_down=cool_down, keras_net=keras_net))
    monkeypatch.setattr(backends, "GPU_WORK", 0)
    for name in ("torch", "tensorflow"):
        monkeypatch.setattr(load_backend(name), "devices", lambda name=name: [DEVICES[name]])
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("_target_: mine.Net\nhabit: null")
    Path("conf/model/keras.yaml").write_text("_target_: mine.keras_net")

    def train_on_device(*words):
        Net.factor = 1.0
        common = "trainer.epochs=4", "trainer.batch_size=11", "trainer.early_stop=false", "data.valid_size=0.1"
        return train(mixed_table(118), "--config-dir", "conf", *common, *words)

    return train_on_device


@pytest.mark.parametrize("words", [["model=mlp", "model.members=2"], ["model.loss=huber", "trainer.dtype=float32"]])
def test_a_whole_run_needs_no_float64(run, monkeypatch, words):
    monkeypatch.setattr(STATE, "has_float64", False)
    on_device, on_cpu = (run("backend=torch", *words, f"device={device}") for device in ("auto", "cpu"))
    assert on_device.result["device"] == str(pretend_gpu.DEVICE)
    assert_allclose(on_device.history.valid_loss, on_cpu.history.valid_loss, rtol=1e-3)


def test_an_own_model_is_replayed_with_the_numbers_of_eager_steps(run):
    words = "optimizer._target_=torch.optim.RMSprop", "trainer.callbacks=[mine.cool_down]"
    eager = run("model=mine", "model.habit=opts_out", *words)
    assert not STATE.n_replays
    replayed = run("model=mine", *words)
    assert STATE.n_replays and replayed.weights == eager.weights and replayed.history.equals(eager.history)
    assert_allclose(replayed.history, run("model=mine", "device=cpu", *words).history, rtol=1e-3)


def test_a_replayed_own_model_resumes_exactly(run, cli):
    whole, halves = (run("model=mine", f"trainer.epochs={n}") for n in (2, 1))
    assert STATE.n_replays
    cli("resume", halves.path, "trainer.epochs=2", "--config-dir", "conf")
    assert halves.weights == whole.weights


@pytest.mark.parametrize(
    "habit",
    [
        "reads_a_value",
        "counts_steps",
        "draws_in_python",
        "draws_in_numpy",
        "draws_on_the_cpu",
        "has_a_generator",
        "replaces_a_buffer",
        "keeps_tensors",
    ],
)
def test_a_module_that_does_more_than_launch_kernels_is_never_captured(run, habit):
    with patch.object(torch.cuda, "CUDAGraph") as graph:
        assert run("model=mine", f"model.habit={habit}", "trainer.epochs=2").result["device"] != "cpu"
    assert not graph.called


def test_after_a_failed_capture_the_steps_are_eager(run):
    failed, eager = (
        run("model=mine", f"model.habit={habit}", "trainer.epochs=2") for habit in ("fails_in_a_capture", "opts_out")
    )
    assert failed.weights == eager.weights


def test_a_keras_model_is_compiled_for_the_device(run):
    with patch.object(TensorFlowOwnEngine, "_run", autospec=True, side_effect=TensorFlowOwnEngine._run) as calls:
        run("model=keras", "backend=tensorflow", "optimizer._target_=keras.optimizers.SGD", "trainer.epochs=1")
    engine = calls.call_args.args[0]
    assert engine._xla_works and engine._moving[0].device.endswith("CPU:1")
