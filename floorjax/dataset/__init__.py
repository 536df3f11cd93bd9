"""Streams as TFDS datasets, and the tf.data pipeline."""
