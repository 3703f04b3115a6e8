"""A run: its cluster, who may disturb it, each test's namespace, and the clean-up."""
