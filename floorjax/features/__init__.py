"""Named, causal 5 Hz streams with masks."""
