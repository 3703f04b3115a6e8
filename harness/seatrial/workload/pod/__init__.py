"""Runs in the client's pod, on the standard library and pure-Python drivers."""
