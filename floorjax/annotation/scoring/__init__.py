"""Scores forecasts against the events that people confirmed."""
