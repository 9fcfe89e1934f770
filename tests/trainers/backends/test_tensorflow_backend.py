"""How the TensorFlow backend starts and compiles."""

import os
import subprocess
import sys
from unittest.mock import patch

from engine_cases import CASES, engine_for, epochs, inputs, train
from tercet.trainers.backends.tensorflow.stack import DeviceStack
from tercet.trainers.backends.tensorflow.startup import tf


def test_plans_of_any_length_share_one_program():
    rates, state, plan = inputs(CASES["tanh"], [0])
    engine = engine_for("tensorflow", CASES["tanh"])
    with patch.object(DeviceStack, "train", autospec=True, side_effect=DeviceStack.train) as calls:
        train(engine, rates, state, epochs(plan, 0, 1))
        train(engine, rates, state, epochs(plan, 1, None))
    first, second = ([leaf for leaf in tf.nest.flatten(call.args[1:]) if leaf is not None] for call in calls.mock_calls)
    assert [leaf.shape for leaf in first] == [leaf.shape for leaf in second]

    # XLA takes some inputs, such as where a slice starts, for constants, and compiles again for each of their values.
    stack, *arguments = calls.call_args.args
    arguments = tf.nest.map_structure(lambda leaf: None if leaf is None else tf.identity(leaf), arguments)
    code = tf.function(stack._train, jit_compile=True, autograph=False).experimental_get_compiler_ir(*arguments)()
    assert code.partition("ENTRY")[2].count(" parameter(") == len(second)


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
