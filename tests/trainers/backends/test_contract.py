"""The contract, on every backend."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from engine_cases import (
    CASES,
    N_EPOCHS,
    N_ROWS,
    arrays_of,
    assert_agree,
    cases,
    draw,
    engine_for,
    epochs,
    every_backend,
    inputs,
    members,
    new_engine,
    reference,
    results,
    single_and_stack,
    tolerance_of,
    train,
)
from support import BACKENDS
from tercet.trainers.contract import Trace
from tercet.trainers.frameworks import load_backend
from tercet.trainers.shape import forward


@every_backend
@cases()
@single_and_stack
def test_members_match_autograd_alone_and_in_a_stack(backend, case, chosen):
    actual = train(engine_for(backend, case), *inputs(case, chosen))
    assert_agree(actual, reference(case), tolerance_of(case), chosen)


@every_backend
@cases("line", "relu")
def test_a_stack_goes_on_with_fewer_members(backend, case):
    engine, (_, rates, state, plan) = engine_for(backend, case), draw(case)
    train(engine, rates, state, epochs(plan, 0, 2))
    rest = train(engine, *(members(record, [2, 0]) for record in (rates, engine.state(), epochs(plan, 2, None))))
    assert_agree(rest, {name: reference(case)[name] for name in arrays_of(state)}, tolerance_of(case), [2, 0])


@every_backend
@cases()
@single_and_stack
def test_cutting_the_plan_and_reloading_change_no_bit(backend, case, chosen):
    engine = engine_for(backend, case)
    rates, state, plan = inputs(case, chosen)
    whole = train(engine, rates, state, plan)
    engine.load(rates, state)
    traces = [engine.run(epochs(plan, 0, 1)), engine.run(epochs(plan, 1, 3))]
    engine.load(rates, engine.state())
    traces.append(engine.run(epochs(plan, 3, None)))
    joined = Trace(*(np.concatenate([getattr(trace, name) for trace in traces]) for name in ("losses", "weights")))
    assert_agree(results(plan, joined, engine.state()), whole, 0)


@cases("linear_softmax", "gelu")
@single_and_stack
def test_state_moves_between_backends(case, chosen):
    rates, state, plan = inputs(case, chosen)
    for epoch in range(N_EPOCHS):
        engine = engine_for(BACKENDS[epoch % len(BACKENDS)], case)
        train(engine, rates, state, epochs(plan, epoch, epoch + 1))
        state = engine.state()
    assert_agree(
        arrays_of(state), {name: reference(case)[name] for name in arrays_of(state)}, tolerance_of(case), chosen
    )


@every_backend
@cases("line", "relu", "gelu")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_diverging_member_shows_and_disturbs_no_other(backend, case):
    engine, (_, rates, state, plan) = engine_for(backend, case), draw(case)
    calm = train(engine, rates, state, plan)
    wild = train(engine, rates, state, replace(plan, rates=plan.rates * np.array([1e200, 1, 1])[:, None]))
    assert not np.isfinite(wild["losses"][0, -1]).any()
    assert_agree({name: value[1:] for name, value in wild.items()}, calm, 0, slice(1, None))


@every_backend
@cases("no_intercept", "relu", "gelu")
def test_outputs_are_those_of_the_shape(backend, case):
    engine, (job, rates, state, plan) = engine_for(backend, case), draw(case)
    train(engine, rates, state, plan)
    before = engine.state()
    for n_models, n_rows in [(2, 0), (1, 7), (2, 70_001)]:
        rows = np.random.default_rng(0).integers(N_ROWS, size=(n_models, n_rows))
        expected = np.take_along_axis(forward(job.shape, state.weights[:n_models], job.x), rows[..., None], axis=1)
        assert_agree({"outputs": engine.outputs(state.weights[:n_models], rows)}, {"outputs": expected}, 1e-12)
    assert_array_equal(engine.state().weights, before.weights)


@every_backend
@cases("line", "tanh", "gelu")
@single_and_stack
def test_float32_is_close_to_float64(backend, case, chosen):
    rounded = train(engine_for(backend, case, np.float32), *inputs(case, chosen, np.float32))
    assert {value.dtype.name for name, value in rounded.items() if name != "steps"} == {"float32"}
    assert_agree(rounded, reference(case), 2e-5, chosen)


@pytest.mark.parametrize(
    ("backend", "size"),
    [("numpy", "linear.BLOCK_SIZE"), ("torch", "feed.CPU_CHUNK"), ("tensorflow", "engine.PIECE_SIZE")],
)
@cases("no_intercept", "linear_softmax")
def test_working_in_small_pieces_changes_no_bit(monkeypatch, backend, size, case):
    whole = train(engine_for(backend, case), *inputs(case))
    monkeypatch.setattr(f"tercet.trainers.backends.{backend}.{size}", 300)
    assert_agree(train(new_engine(backend, case), *inputs(case)), whole, 0)


@every_backend
def test_global_random_states_are_left_alone(backend):
    def states():
        return (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            torch.get_rng_state().tolist(),
        )

    load_backend(backend)
    before = states()
    train(new_engine(backend, CASES["tanh"]), *inputs(CASES["tanh"], [0]))
    assert states() == before


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
@cases()
@single_and_stack
def test_accelerators_match_autograd(backend, case, chosen):
    devices = load_backend(backend).devices()
    if not devices:
        pytest.skip("there is no GPU")
    for dtype, tolerance in [(np.float32, 1e-4), (np.float64, tolerance_of(case))][: 1 if devices[0] == "mps" else 2]:
        actual = train(new_engine(backend, case, dtype, devices[0]), *inputs(case, chosen, dtype))
        assert_agree(actual, reference(case), tolerance, chosen)
