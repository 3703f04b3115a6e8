"""Writes from inside the cluster, and the proof that none of them was lost."""
