"""Small text that defines the task."""
