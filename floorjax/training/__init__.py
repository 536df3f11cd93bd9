"""The one trainer: a pmap step, its loop and its checkpoints."""
