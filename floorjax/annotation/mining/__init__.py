"""Finds the speech boundaries that may be floor events."""
