"""Makes a cluster and installs an operator on it."""
