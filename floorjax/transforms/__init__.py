"""Normalisation and input changes, as pure functions on arrays."""
