"""The searches for bugs that no scenario was written for: random faults, and generated changes."""
