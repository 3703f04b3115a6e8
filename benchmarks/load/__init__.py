"""Each of these runs at the usual size and at ten times it."""
