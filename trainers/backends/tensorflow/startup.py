"""Imports TensorFlow and Keras with the settings that they read only then."""

import os

from tercet.errors import ConfigError
from tercet.trainers.frameworks import quieten_tensorflow

quieten_tensorflow()
_users_backend = os.environ.get("KERAS_BACKEND")
os.environ["KERAS_BACKEND"] = "tensorflow"
try:
    import keras
    import tensorflow as tf
finally:
    if _users_backend is None:
        del os.environ["KERAS_BACKEND"]
    else:
        os.environ["KERAS_BACKEND"] = _users_backend

if keras.backend.backend() != "tensorflow":
    raise ConfigError(
        f"backend=tensorflow: this process has already loaded Keras for {keras.backend.backend()}. "
        "Set KERAS_BACKEND=tensorflow before importing Keras, or use another backend."
    )

__all__ = ["keras", "tf", "use_device"]


def use_device(device: str) -> str:
    """Prepares for work on the device, and gives TensorFlow's name for it."""
    if device == "cpu":
        return "/CPU:0"
    # By default TensorFlow rounds the factors of float32 products to ten bits.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    return device.replace("cuda", "/GPU")
