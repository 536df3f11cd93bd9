"""Clip-level sentiment under missing modalities."""
