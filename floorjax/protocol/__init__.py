"""Dense targets, floor events and splits."""
