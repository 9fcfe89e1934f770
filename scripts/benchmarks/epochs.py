"""Time per epoch of a network with two hidden layers: Adam, float32, no dropout.

Each contestant runs in a process of its own and prints the time at which each epoch ended.
"""

import importlib.util
import json

import numpy as np

from benchmarks.measure import Timing, peer, process, report

USUAL = {
    "rows": 51_200,
    "features": 32,
    "width": 64,
    "batch": 256,
    "classes": 0,
    "epochs": 12,
    "members": 1,
    "device": "cpu",
}
PEERS = ("scikit_learn", "tuned_torch", "keras_xla", "keras_plain", "lightning")


def usual_shapes():
    """51,200 rows, 32 features, batch 256"""
    for width in (64, 256):
        shape = USUAL | {"width": width}
        peers = {name: _theirs(name, shape) for name in (*PEERS, "data_loader")}
        print(f"width {width}: " + ", ".join(f"{name} {timing}" for name, timing in peers.items()))
        fastest = min(PEERS, key=peers.get)
        for backend in ("numpy", "tensorflow"):
            report(f"width {width} on {backend}", _ours(backend, shape), fastest, peers[fastest])
        ours = _ours("torch", shape)
        for name in ("data_loader", "tuned_torch"):
            report(f"width {width} on torch", ours, name, peers[name])


def other_shapes():
    """other shapes, against the fastest of scikit-learn, a tuned PyTorch loop and Keras with XLA"""
    changes = [{"rows": 500, "epochs": 2000}, {"rows": 1_000_000, "epochs": 4}, {"features": 1000, "epochs": 5}]
    for change in [*changes, {"batch": 32, "epochs": 5}, {"batch": 4096}, {"classes": 26}]:
        shape = USUAL | change
        peers = {name: _theirs(name, shape | {"epochs": min(shape["epochs"], 100)}) for name in PEERS[:3]}
        fastest, (key, value) = min(peers, key=peers.get), next(iter(change.items()))
        for backend in ("numpy", "tensorflow", "torch"):
            ours = _ours(backend, shape)
            for name in dict.fromkeys([fastest, "tuned_torch"] if backend == "torch" else [fastest]):
                report(f"{key} {value:,} on {backend}", ours, name, peers[name])


def own_models():
    """a user's own module against Lightning, and their Keras model against fit; small, then heavy"""
    peers = {
        "torch": ("lightning", "lightning_ready_batches"),
        "tensorflow": ("keras_default", "keras_plain", "keras_xla"),
    }
    for change in ({}, {"width": 1024, "rows": 12_800, "epochs": 5}):
        shape = USUAL | change | {"own": True}
        for backend, names in peers.items():
            ours = _ours(backend, shape)
            for name in names:
                report(f"width {shape['width']} on {backend}", ours, name, _theirs(name, shape))


def on_gpu():
    """width 256 on a CUDA device, alone and as 64 members"""
    if not importlib.util.find_spec("torch") or not __import__("torch").cuda.is_available():
        print("There is no CUDA device here.")
        return
    shape = USUAL | {"width": 256, "device": "cuda"}
    report("one member", _ours("torch", shape), "tuned_torch", _theirs("tuned_torch", shape))
    report("each of 64 members", Timing(_ours("torch", shape | {"members": 64}).seconds / 64))
    for device in ("cuda", "cpu"):
        print(f"train_loss on {device}: {_run('torch', shape | {'device': device, 'epochs': 3})['loss']:.6g}")


def _run(backend, shape):
    return json.loads(process("-m", "benchmarks.timed_run", backend, json.dumps(shape), repeats=1).output)


def _ours(backend, shape):
    return _per_epoch(_run(backend, shape)["ends"])


def _theirs(name, shape):
    return _per_epoch(json.loads(peer("network_epochs", name, json.dumps(shape), repeats=1).output.splitlines()[-1]))


def _per_epoch(ends):
    """The median, from (epoch, time) pairs, without the first epoch, which compiles."""
    epochs, times = np.diff(ends, axis=0).T
    return Timing(float(np.median(times / epochs)))
