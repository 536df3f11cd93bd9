"""From stored streams to batches, through tf.data."""
