"""Runs in the writer's pod, on the standard library and pure-Python drivers."""
