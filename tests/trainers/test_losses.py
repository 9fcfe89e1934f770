"""Every loss's derivatives and best constant follow from its values, and every backend computes the same loss."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine_cases import Case, draw, every_backend, inputs, train
from tercet.errors import ConfigError
from tercet.trainers.frameworks import load_backend
from tercet.trainers.losses import LOSSES, create_loss
from tercet.trainers.shape import Shape, forward


def draw_targets(loss, n_rows):
    """With the number of outputs."""
    random = np.random.default_rng(1)
    d_out = 3 if loss.link == "softmax" else 1
    y = random.integers(max(d_out, 2), size=n_rows) if loss.for_classes else random.gamma(2, size=n_rows)
    return y.astype(float), d_out


@pytest.fixture(params=LOSSES)
def loss(request):
    return create_loss(request.param, power=1.3, quantile=0.8)


def test_derivatives_are_those_of_the_values(loss):
    y, d_out = draw_targets(loss, 50)
    outputs = np.random.default_rng(2).normal(size=(50, d_out))
    for index, shift in enumerate(1e-6 * np.eye(d_out)):
        first = (loss.values(outputs + shift, y) - loss.values(outputs - shift, y)) / 2e-6
        second = (loss.first_derivatives(outputs + shift, y) - loss.first_derivatives(outputs - shift, y)) / 2e-6
        assert_allclose(loss.first_derivatives(outputs, y)[:, index], first, atol=1e-7)
        assert_allclose(loss.second_derivatives(outputs, y)[:, index], second[:, index], atol=1e-7)
    values, derivatives = loss.values_and_derivatives(outputs, y)
    assert_allclose(values, loss.values(outputs, y))
    assert_allclose(derivatives, loss.first_derivatives(outputs, y))
    assert (loss.curvatures(outputs, y) > 0).all()


def test_no_constant_beats_the_best(loss):
    y, d_out = draw_targets(loss, 51)
    random = np.random.default_rng(2)
    weight = random.uniform(0.1, 2, 51)
    best = loss.best_constant(y, weight, d_out)
    constants = np.vstack([best, best + random.normal(0, 1e-3, (20, d_out))])
    assert np.argmin(loss.values(constants[:, None].repeat(51, axis=1), y) @ weight) == 0


@every_backend
def test_a_backend_descends_the_loss(backend, loss):
    y, d_out = draw_targets(loss, 90)
    case = Case(Shape(3, (4,), d_out, "tanh"), "mse", "sgd", n_slots=1)
    job = replace(draw(case)[0], loss=loss, y=y)
    rates, state, plan = inputs(case, [0])
    trained = train(load_backend(backend).create_engine(job, "cpu"), rates, state, plan)

    rows, row_weights, start = plan.rows[0, 0, 0], plan.row_weights[0, 0, 0], state.weights[0]

    def batch_loss(weights):
        return loss.values(forward(job.shape, weights, job.x[rows]), y[rows]) @ row_weights

    shifts = 1e-6 * np.eye(len(start))
    gradient = (batch_loss(start + shifts) - batch_loss(start - shifts)) / 2e-6
    assert_allclose(trained["losses"][0, 0, 0], batch_loss(start), rtol=1e-12)
    assert_allclose(trained["trace"][0, 0], start - plan.rates[0, 0, 0] * gradient, atol=1e-9)


@every_backend
@pytest.mark.parametrize("hidden", [(), (4,)])
def test_an_unknown_loss_is_an_error(backend, hidden):
    case = Case(Shape(3, hidden), "mse", "sgd")
    job = replace(draw(case)[0], loss="hinge")
    with pytest.raises((NotImplementedError, AttributeError)):
        train(load_backend(backend).create_engine(job, "cpu"), *inputs(case))


def test_an_unknown_name_is_an_error():
    with pytest.raises(ConfigError, match="no loss 'hinge'"):
        create_loss("hinge")
