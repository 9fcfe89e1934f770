"""How the TensorFlow backend starts and compiles."""

import os
import subprocess
import sys

from engine_cases import CASES, epochs, inputs, new_engine


def test_plans_of_any_length_share_one_program(monkeypatch):
    engine = new_engine("tensorflow", CASES["linear_softmax"])
    rates, state, plan = inputs(CASES["linear_softmax"])
    engine.load(rates, state)
    engine.run(epochs(plan, 0, 1))
    monkeypatch.delattr("tensorflow.function")
    engine.load(rates, state)
    assert [len(engine.run(epochs(plan, 0, stop)).losses) for stop in (2, 5)] == [2, 5]


def test_it_starts_quietly_whatever_keras_is_set_to():
    script = """
import os
from tercet.trainers.backends.tensorflow import devices, startup
devices()
print(startup.keras.backend.backend(), os.environ["KERAS_BACKEND"])
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    environment["KERAS_BACKEND"] = "torch"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("tensorflow torch\n", "")
