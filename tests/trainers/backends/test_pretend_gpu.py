"""The contract on a second device, which `pretend_gpu` gives to a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

from support import ROOT


@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"), reason="this PyTorch is too old"
)
def test_everything_holds_on_a_pretend_gpu(tmp_path):
    # TensorFlow compiles for each case, so it gets only a few.
    contract = "torch or (tensorflow and no_intercept and (stack or outputs))"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pretend_gpu", "-p", "no:cacheprovider", "--tb=short"]
    command += [f"--basetemp={tmp_path}", "-k", f"on_pretend_gpu or (({contract}) and not accelerators)"]
    paths = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = subprocess.run(
        [*command, "test_contract.py", "on_pretend_gpu.py"],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
