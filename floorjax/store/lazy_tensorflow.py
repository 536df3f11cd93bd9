"""Imports TensorFlow late and quietly."""

import functools
import importlib.util
import os
import threading
from types import ModuleType
from unittest import mock

# Read once, as it loads. No TensorFlow op does arithmetic here, so oneDNN would only print its banner.
_QUIET = {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": "0"}
_IMPORTING = threading.Lock()  # or a second thread would restore the first one's environment


def has_tensorflow() -> bool:
    """Whether TensorFlow is installed."""
    return importlib.util.find_spec("tensorflow") is not None


@functools.cache
def tensorflow() -> ModuleType:
    """The `tensorflow` module. The environment is left as it was."""
    with _IMPORTING, mock.patch.dict(os.environ, _QUIET):
        import tensorflow as tf

        tf.config.list_physical_devices()
    return tf
