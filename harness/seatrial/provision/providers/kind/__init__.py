"""Clusters whose nodes are Docker containers, made by the real `kind`."""
