"""Scores runs and saved predictions, through the gate to the test split."""
