"""Suggests labels: by a language model, by rules, or from a file."""
