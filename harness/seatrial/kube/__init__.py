"""Talking to the API server: one-shot operations, streams, and a watched copy of its objects."""
