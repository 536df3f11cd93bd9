"""Prepare data, then train, predict, calibrate, freeze and test one floor model."""
