"""Imports TensorFlow late, quietly, and with no claim on a GPU."""

import functools
import os
from types import ModuleType


@functools.cache
def tensorflow() -> ModuleType:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"  # importing JAX has set it to 1, which lets warnings through
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # no TensorFlow op does arithmetic here; this stops a banner
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    return tf


@functools.cache
def tensorflow_datasets() -> ModuleType:
    tensorflow()
    import tensorflow_datasets as tfds

    return tfds
