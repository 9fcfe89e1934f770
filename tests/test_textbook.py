"""Each script in examples/textbook has the losses of its backend."""

import runpy

import pytest
from numpy.testing import assert_allclose

from support import ROOT


@pytest.mark.parametrize(("script", "backend"), [("numpy", "numpy"), ("torch", "torch"), ("keras", "tensorflow")])
def test_a_script_has_the_losses_of_its_backend(train, script, backend):
    run = train("experiment=textbook", f"backend={backend}")
    losses = runpy.run_path(f"{ROOT}/examples/textbook/with_{script}.py")["losses"]
    assert_allclose(run.history["train_loss"], losses, rtol=1e-9)
