"""Imports TensorFlow and Keras with the settings that they read only then."""

import os
import sys

from tercet.errors import ConfigError
from tercet.process import hidden_from_keras
from tercet.trainers.frameworks import quieten_tensorflow

quieten_tensorflow()
_users_backend = os.environ.get("KERAS_BACKEND")
os.environ["KERAS_BACKEND"] = "tensorflow"
_hidden = [name for name in hidden_from_keras if name not in sys.modules]
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    import keras
    import tensorflow as tf
finally:
    for _name in _hidden:
        del sys.modules[_name]
    if _users_backend is None:
        del os.environ["KERAS_BACKEND"]
    else:
        os.environ["KERAS_BACKEND"] = _users_backend

if keras.backend.backend() != "tensorflow":
    raise ConfigError(
        f"backend=tensorflow: this process has already loaded Keras for {keras.backend.backend()}. "
        "Set KERAS_BACKEND=tensorflow before importing Keras, or use another backend."
    )

__all__ = ["keras", "tf"]
