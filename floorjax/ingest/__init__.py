"""Builds prepared datasets: from a corpus, from precomputed features, and from media."""
