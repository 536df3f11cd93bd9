"""Causal features from audio and video: decoding, extractors and the leak check."""
