from dataclasses import replace

import numpy as np
import pytest

from tercet.trainers.predictor import Networks
from tercet.trainers.shape import Shape


@pytest.mark.parametrize(
    "shape",
    [
        Shape(21, (64, 64), 1, "gelu", n_embedded=5, n_frequencies=10),
        Shape(3, (7,), 3, "relu"),
        Shape(6, (5, 9, 2), 4, "tanh", n_embedded=6, n_frequencies=3),
    ],
)
def test_float32_gives_each_row_its_own_outputs_and_those_of_float64(shape):
    random = np.random.default_rng(0)
    networks = Networks(shape, random.normal(0, 0.2, (2, shape.n_weights)).astype(np.float32))
    x = random.normal(size=(700, shape.d_in))
    x[5] = np.nan
    outputs = networks.outputs(x)
    exact = replace(networks, weights=networks.weights.astype(np.float64)).outputs(x)
    np.testing.assert_allclose(outputs, exact, atol=1e-5)
    for rows in ([0], [261], [699], np.arange(9, 400), random.permutation(700)):
        np.testing.assert_array_equal(networks.outputs(x[rows]), outputs[:, rows])
