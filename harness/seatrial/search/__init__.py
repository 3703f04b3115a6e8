"""The searches for bugs that no scenario was written for. Each has a package, and `kernel/` runs them all."""
