"""floorjax timed beside its peers, in one run."""
