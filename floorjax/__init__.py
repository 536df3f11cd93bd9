"""A workbench for anticipating who takes the floor in group conversation."""
