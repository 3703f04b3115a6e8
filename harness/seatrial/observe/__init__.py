"""Watches a cluster, waits on it and records it."""
