"""A profile describes one operator. Nothing outside this package knows any."""
