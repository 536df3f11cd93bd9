"""Average precision, operating points and the cluster bootstrap."""
