"""What only the NumPy backend has: compiled kernels, threads and approximations."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from engine_cases import Case, assert_agree, inputs, new_engine, reference, train
from tercet.trainers.backends.numpy import functions
from tercet.trainers.backends.numpy.compiling import kernel
from tercet.trainers.losses import create_loss
from tercet.trainers.shape import Shape

# Its batches take several tiles, and a lone member's are shared between two threads.
LARGE = Case(
    Shape(6, (96, 80), n_embedded=2, n_frequencies=5), "huber", "adam", "dropout clip", n_slots=4, batch_size=1101
)


@pytest.mark.parametrize("chosen", [[1], [0, 1, 2]], ids=["single", "stack"])
def test_large_batches_give_the_same_bits_on_any_number_of_cores(chosen):
    new_engine("numpy", LARGE)  # loads the BLAS that is to be limited
    runs = []
    for n_threads in (1, 2, 5):
        with threadpool_limits(n_threads, "blas"):
            runs.append(train(new_engine("numpy", LARGE), *inputs(LARGE, chosen)))
            assert {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"} <= {n_threads}
        assert_agree(runs[-1], runs[0], 0)
    assert_agree(runs[0], reference(LARGE), 1e-9, chosen)


def test_float32_approximations_are_right_to_rounding():
    x = np.concatenate([np.linspace(-12, 12, 4001), [1e-20, 9, 50, np.nan]]).astype(np.float32)
    exact = x.astype(np.float64)
    assert_allclose([functions.tanh(value) for value in x], np.tanh(exact), rtol=5e-7)
    pairs = [functions.sine_and_cosine(value) for value in x]
    assert_allclose(pairs, np.stack([np.sin(exact), np.cos(exact)], axis=1), atol=3e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("loss", "outputs"), [("logistic", [[1e4], [-1e4]]), ("softmax", [[0, 1e4], [1e4, 0]])])
def test_losses_of_huge_logits_are_finite(loss, outputs):
    y = np.array([[0.0, 1.0], [1.0, 0.0]])
    outputs = [outputs, outputs]
    assert create_loss(loss).values(np.array(outputs), y).tolist() == [[1e4, 1e4], [0, 0]]
    assert create_loss(loss).first_derivatives(np.array(outputs), y)[..., -1].tolist() == [[1, -1], [0, 0]]


def test_a_kernel_works_without_a_place_for_its_cache():
    assert kernel(eval("lambda x: x + 1"))(1) == 2


def test_linear_models_load_neither_numba_nor_scipy():
    script = """
import sys, numpy as np
from tercet.trainers.backends.numpy import create_engine
from tercet.trainers.contract import Job
from tercet.trainers.losses import SquaredError
from tercet.trainers.shape import Shape
create_engine(Job(Shape(1), SquaredError(), "sgd", 0.9, np.ones((2, 1)), np.ones(2), None), "cpu")
print(sorted({"numba", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_cache_file_is_written_again(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def new_kernel():
        def successor(x):
            return x + 1

        return kernel(successor)

    assert new_kernel()(1) == 2
    (path,) = tmp_path.rglob(f"*.{suffix}")
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: int(kept * size)])
    assert new_kernel()(1) == 2
    assert path.stat().st_size > 0.9 * size
