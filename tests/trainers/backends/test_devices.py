"""The choice of a device."""

import os

import pytest
import torch

from tercet.errors import ConfigError
from tercet.runs import scheduler
from tercet.trainers import backends
from tercet.trainers.backends import GPU_WORK, choose_device
from tercet.trainers.backends import numpy as numpy_backend
from tercet.trainers.backends import torch as torch_backend
from tercet.trainers.frameworks import load_backend

SMALL = "data=tips", "model=mlp", "model.hidden=[8]", "trainer.early_stop=false"


@pytest.fixture
def used_devices(monkeypatch):
    """NumPy gets a GPU that pays from about three `SMALL` trials of 10 epochs."""
    used, create_engine = [], numpy_backend.create_engine
    monkeypatch.setattr(backends, "GPU_WORK", 1.5e6)
    monkeypatch.setattr(numpy_backend, "devices", lambda: ["cuda:0"])
    monkeypatch.setattr(numpy_backend, "create_engine", lambda job, name: used.append(name) or create_engine(job, name))
    return used


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["seed=0,1"], "cpu"), (["seed=range(6)"], "cuda:0"), (["seed=range(6)", "device=cpu"], "cpu")],
)
def test_auto_goes_by_the_work_of_the_stack(train, used_devices, words, expected):
    sweep = train(*SMALL, "trainer.epochs=10", "-m", *words)
    assert used_devices == [expected]
    assert f'"device": "{expected}"' in (sweep.path / "1" / "result.json").read_text()


def test_the_rest_of_a_stack_resumes_on_its_device(cli, used_devices, monkeypatch):
    def stop_before_the_last_ends(watcher, trials):
        if len(trials) == 1:
            watcher.paused(trials[0])
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "CHECKPOINT_SECONDS", -1)
        patch.setattr(scheduler, "MAX_CHECKPOINT_SHARE", -1)
        patch.setattr("tercet.runs.record.Recorder.stepped", stop_before_the_last_ends)
        cli("train", *SMALL, "report=false", "out=sweep", "-m", "trainer.epochs=7,8,9,10,14", status=130)
    cli("resume", "sweep")
    assert used_devices == ["cuda:0", "cuda:0"]


@pytest.mark.parametrize(
    ("builds", "expected"),
    [
        (["sm_75", "sm_80", "sm_90a"], ["cuda:1", "cuda:2"]),
        (["sm_75", "sm_100", "compute_100"], ["cuda:3"]),
        (["gfx90a"], ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]),
    ],
)
def test_a_card_without_kernels_is_left_out(monkeypatch, builds, expected):
    cards = [(6, 1), (8, 9), (9, 0), (12, 0)]
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for name, value in {"is_available": True, "device_count": len(cards), "get_arch_list": builds}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
    assert torch_backend.devices() == expected
    assert {choose_device("torch", asked, "float32", GPU_WORK) for asked in ("auto", "cuda")} == {expected[0]}


def test_mps_is_not_taken_for_float64(monkeypatch):
    monkeypatch.setattr(torch_backend, "devices", lambda: ["mps"])
    assert [choose_device("torch", "auto", dtype, GPU_WORK) for dtype in ("float32", "float64")] == ["mps", "cpu"]
    with pytest.raises(ConfigError, match="no float64"):
        choose_device("torch", "mps", "float64", 0)


@pytest.mark.parametrize(("backend", "advice"), [("torch", "CUDA build"), ("tensorflow", r"tensorflow\[and-cuda\]")])
def test_a_missing_gpu_comes_with_its_set_up(monkeypatch, backend, advice):
    monkeypatch.setattr(load_backend(backend), "devices", list)
    with pytest.raises(ConfigError, match=advice):
        choose_device(backend, "cuda", "float32", 0)


@pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("words", "seconds", "visible", "advice"),
    [
        ([], -1, "0,1", "backend=torch can use it"),
        (["backend=torch"], -1, "0", "CUDA build"),
        (["device=cpu"], -1, "0", None),
        ([], 1000, "0", None),
        ([], -1, "", None),
    ],
)
def test_a_long_run_mentions_an_idle_gpu_once(train, tmp_path, monkeypatch, words, seconds, visible, advice):
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\n[ "$1" = --id=0 ] && echo Big Card')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch_backend, "devices", list)
    monkeypatch.setattr("tercet.terminal.progress.GPU_WORK", 1)
    monkeypatch.setattr("tercet.terminal.progress.LONG_SECONDS", seconds)
    notes = [line for line in train(*SMALL, "trainer.epochs=3", *words).err.splitlines() if "Big Card" in line]
    assert [advice in note for note in notes] == ([True] if advice else [])
