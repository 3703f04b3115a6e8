"""Clients that write and read from inside the cluster, the history that they record, and the checks on it."""
