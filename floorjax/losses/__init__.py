"""Objectives, as pure functions on arrays."""
