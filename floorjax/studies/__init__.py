"""Which runs a study needs, and what it compares."""
