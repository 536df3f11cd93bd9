"""The 5 Hz clock, interval arithmetic and the Recording type."""
