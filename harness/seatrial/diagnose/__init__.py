"""Pure functions from a snapshot to ranked findings."""
