"""Jobs for the backends' tests, and what the contract says of them, read with plain autograd."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn import functional

from support import BACKENDS
from tercet.trainers.contract import NOISE_RANGE, Job, Plan, Rates, State, Trace
from tercet.trainers.frameworks import load_backend
from tercet.trainers.losses import create_loss
from tercet.trainers.shape import Shape

# Triton, which comes with PyTorch for CUDA, can crash the process if it is loaded after TensorFlow.
with suppress(ImportError):
    import triton  # noqa: F401

N_ROWS, N_EPOCHS, N_MEMBERS = 90, 5, 3
DEVICES = dict.fromkeys(BACKENDS, "cpu")  # `pretend_gpu` changes them


@dataclass(frozen=True)
class Case:
    shape: Shape
    loss: str
    rule: str
    extras: str = ""  # any of: dropout penalty decay clip repeated zeros
    n_slots: int = 3
    batch_size: int = 8


CASES = {
    "line": Case(Shape(4), "mse", "sgd", "repeated penalty", n_slots=1),
    "no_intercept": Case(Shape(4, intercept=False), "huber", "adam", "repeated decay clip"),
    "linear_logistic": Case(Shape(4), "logistic", "sgd", "zeros", n_slots=1),
    "linear_softmax": Case(Shape(4, d_out=3), "softmax", "sgd", "penalty decay clip"),
    "relu": Case(Shape(5, (9, 6), n_embedded=2, n_frequencies=3), "logistic", "adam", "dropout decay"),
    "tanh": Case(Shape(4, (7,), activation="tanh"), "mae", "sgd", "dropout penalty decay clip repeated"),
    "gelu": Case(
        Shape(3, (6, 5, 4), 3, "gelu", n_embedded=3, n_frequencies=2), "softmax", "adam", "dropout penalty clip"
    ),
}


def draw(case, dtype=np.float64):
    """A job, and rates, a state and a plan for members that differ in everything."""
    random, shape, extras = np.random.default_rng(0), case.shape, case.extras.split()
    n_classes = {"logistic": 2, "softmax": shape.d_out}.get(case.loss)
    y = random.integers(n_classes, size=N_ROWS) if n_classes else 2 * random.normal(size=N_ROWS)
    n_noise = case.batch_size * sum(shape.hidden)
    noise = random.integers(NOISE_RANGE, size=n_noise + 100, dtype=np.int16) if "dropout" in extras else None
    x = random.normal(size=(N_ROWS, shape.d_in))
    job = Job(shape, create_loss(case.loss), case.rule, 0.95, x.astype(dtype), y.astype(dtype), noise)

    flat = (N_MEMBERS, shape.n_weights)
    rates = Rates(
        momentum=np.array([0.9, 0.0, 0.5]),
        decay=np.array([0.1, 0.3, 0.0]) * ("decay" in extras),
        dropout=np.array([0.3, 0.1, 0.0]) * ("dropout" in extras),
        clip=np.array([0.5, np.inf, 0.1]) if "clip" in extras else np.full(N_MEMBERS, np.inf),
        penalty=random.uniform(0, 0.1, flat) if "penalty" in extras else None,
    )
    weights = (random.normal(size=flat) / math.sqrt(max(shape.widths))).astype(dtype)
    if "zeros" in extras:
        weights[...] = 0
    state = State(weights, np.zeros_like(weights), np.zeros_like(weights), np.zeros(N_MEMBERS, np.int64))

    steps = (N_EPOCHS, N_MEMBERS, case.n_slots)
    batches = (1 if "repeated" in extras else N_EPOCHS, *steps[1:], case.batch_size)
    row_weights = random.uniform(0.5, 1, batches)
    row_weights[:, :, -1, -3:] = 0
    n_steps = random.integers(case.n_slots + 1, size=steps[:2])
    n_steps[:, 0] = case.n_slots
    n_steps[:3, 1] = 0, case.n_slots, case.n_slots - 1
    plan = Plan(
        rows=random.integers(N_ROWS, size=batches, dtype=np.int32),
        row_weights=(row_weights / row_weights.sum(axis=-1, keepdims=True)).astype(dtype),
        rates=random.uniform(0.005, 0.03, steps),
        n_steps=n_steps,
        noise_starts=random.integers(101, size=steps),
    )
    for record in (job, rates, state, plan):
        for value in vars(record).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
    return job, rates, state, plan


def arrays_of(record):
    return {name: value for name, value in vars(record).items() if isinstance(value, np.ndarray)}


def members(record, chosen):
    """The rates, state or plan of some members."""
    by_epoch = isinstance(record, Plan)
    return replace(
        record,
        **{name: value[:, chosen] if by_epoch else value[chosen] for name, value in arrays_of(record).items()},
    )


def inputs(case, chosen=slice(None), dtype=np.float64):
    """The rates, state and plan of some members."""
    return [members(record, chosen) for record in draw(case, dtype)[1:]]


def epochs(plan, start, stop):
    names = [name for name, value in vars(plan).items() if len(value) == N_EPOCHS]
    return replace(plan, **{name: getattr(plan, name)[start:stop] for name in names})


def train(engine, rates, state, plan):
    """Everything that the contract defines about a run, by name."""
    engine.load(rates, state)
    return results(plan, engine.run(plan), engine.state())


def results(plan, trace, state):
    taken = np.arange(plan.rates.shape[2]) < plan.n_steps[..., None]
    by_member = {"losses": np.where(taken, trace.losses, 0), "trace": trace.weights}
    return {name: value.swapaxes(0, 1) for name, value in by_member.items()} | arrays_of(state)


def assert_agree(actual, expected, tolerance, chosen=slice(None)):
    for name, value in expected.items():
        assert actual[name].shape == value[chosen].shape
        assert_allclose(actual[name], value[chosen], rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name)


def tolerance_of(case):
    return 1e-9 if case.shape.hidden else 1e-12


def reference_loss(job, weights, rows, row_weights, dropout, noise_start):
    shape = job.shape
    pieces = weights.split([math.prod(size) for size in shape.parts.values()])
    parts = {name: piece.view(size) for (name, size), piece in zip(shape.parts.items(), pieces, strict=True)}
    x, y = torch.tensor(job.x[rows]), torch.tensor(job.y[rows])
    if shape.n_embedded:
        angles = 2 * math.pi * parts["frequency"] * x[:, -shape.n_embedded :, None] + parts["phase"]
        x = torch.cat([x[:, : -shape.n_embedded], (parts["amplitude"] * angles.cos()).flatten(1)], dim=1)
    activations = {"relu": torch.relu, "tanh": torch.tanh, "gelu": lambda z: functional.gelu(z, approximate="tanh")}
    for layer, width in enumerate(shape.hidden):
        x = activations[shape.activation](x @ parts[f"weight{layer}"] + parts[f"bias{layer}"])
        if job.noise is not None:
            noise = job.noise[noise_start:][: len(rows) * sum(shape.hidden)].reshape(len(rows), -1)
            kept = noise[:, sum(shape.hidden[:layer]) :][:, :width] >= dropout * NOISE_RANGE
            x = x * torch.tensor(kept) / (1 - dropout)
    x = x @ parts[f"weight{len(shape.hidden)}"] + parts.get(f"bias{len(shape.hidden)}", 0)
    if job.loss.name == "softmax":
        return functional.cross_entropy(x, y.long(), reduction="none") @ torch.tensor(row_weights)
    name = {"mae": "l1_loss", "logistic": "binary_cross_entropy_with_logits"}.get(
        job.loss.name, f"{job.loss.name}_loss"
    )
    return getattr(functional, name)(x[:, 0], y, reduction="none") @ torch.tensor(row_weights)


@cache
def reference(case):
    """One member and one step at a time, as the contract's docstring has it."""
    job, rates, state, plan = draw(case)
    w, m, v, t = (array.copy() for array in arrays_of(state).values())
    trace = Trace(np.zeros(plan.rates.shape), np.zeros((N_EPOCHS, *w.shape)))
    for epoch, k in np.ndindex(plan.n_steps.shape):
        for slot in range(plan.n_steps[epoch, k]):
            batch, rate, momentum = (epoch % len(plan.rows), k, slot), plan.rates[epoch, k, slot], rates.momentum[k]
            weights = torch.tensor(w[k], requires_grad=True)
            start = plan.noise_starts[epoch, k, slot]
            loss = reference_loss(job, weights, plan.rows[batch], plan.row_weights[batch], rates.dropout[k], start)
            trace.losses[epoch, k, slot] = loss.item()
            g = torch.autograd.grad(loss, weights)[0].numpy()
            if rates.penalty is not None:
                g = g + 2 * rates.penalty[k] * w[k]
            g = g * min(1, rates.clip[k] / (np.linalg.norm(g) + 1e-6))
            w[k] *= 1 - rate * rates.decay[k] * job.shape.matrix_mask()
            t[k] += 1
            if job.rule == "sgd":
                m[k] = momentum * m[k] + g
                w[k] -= rate * m[k]
            else:
                m[k] = momentum * m[k] + (1 - momentum) * g
                v[k] = job.beta2 * v[k] + (1 - job.beta2) * g**2
                w[k] -= rate * m[k] / (1 - momentum ** t[k]) / (np.sqrt(v[k] / (1 - job.beta2 ** t[k])) + 1e-8)
        trace.weights[epoch, k] = w[k]
    return results(plan, trace, State(w, m, v, t))


def new_engine(backend, case, dtype=np.float64, device=None):
    return load_backend(backend).create_engine(draw(case, dtype)[0], device or DEVICES[backend])


@cache
def engine_for(backend, case, dtype=np.float64):
    """Tests share engines, to compile less and to show that `load` leaves nothing of earlier members."""
    return new_engine(backend, case, dtype)


every_backend = pytest.mark.parametrize("backend", BACKENDS)
single_and_stack = pytest.mark.parametrize("chosen", [[0], [1], [0, 1, 2]], ids=["first", "second", "stack"])


def cases(*names):
    return pytest.mark.parametrize("case", [pytest.param(CASES[name], id=name) for name in names or CASES])
