"""What a short run on PyTorch does not pay for."""

import subprocess
import sys


def test_a_network_trains_without_importing_the_compiler(tmp_path):
    script = """
import sys
from tercet.cli import main

status = main(["train", "model=mlp", "backend=torch", "model.loss=huber", "trainer.epochs=1", "report=false"])
print(status, sorted({"torch._dynamo", "sympy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).splitlines()[-1] == "0 []"
