"""Shared by tests/, proofs/ and suites/. The fixtures come from the installed plugin, as they do for any user."""

pytest_plugins = ["pytester"]
