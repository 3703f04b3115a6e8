"""Scripts that run inside the cluster, on the standard library alone."""
